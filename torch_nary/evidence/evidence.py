"""What is learnt about evidence, and its use on top of a model's scores."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase
from torch_nary.evidence.index import FactIndex
from torch_nary.evidence.patterns import Patterns
from torch_nary.evidence.reranker import Reranker
from torch_nary.evidence.shortlist import shortlist


@dataclass(frozen=True)
class Evidence:
    """Holds no facts, so any can serve it: those trained on, fewer, or more.

    Attributes:
        patterns: How often each pattern was right.
        reranker: Weighs the patterns against the model.
        scale: The factor of the head's scores whose softmax the reranker was fitted on.
    """

    patterns: Patterns
    reranker: Reranker
    scale: float

    @torch.no_grad()
    def rescore(
        self,
        index: FactIndex,
        kb: KnowledgeBase,
        slots: np.ndarray,
        scores: Tensor,
        own: bool = False,
    ) -> Tensor:
        """Turns a head's scores into log-probabilities. An answer that ``index`` has gets 0.

        With ``own``, ``kb`` is the indexed facts, and no fact is evidence for itself.
        """
        lists, others = shortlist(index, self.patterns, kb, slots, scores, self.scale, own)
        chances = self.reranker(lists)
        scores = others.log_().add_(chances[:, -1:] - lists.prior[:, -1:]).clamp_(max=0)
        row, place = (lists.column >= 0).nonzero(as_tuple=True)
        return scores.index_put_((row, lists.column[row, place]), chances[row, place])

    def state_dict(self) -> dict[str, Tensor]:
        """Everything, as tensors."""
        keys, counts, _ = self.patterns
        weights = {f"reranker.{name}": value for name, value in self.reranker.state_dict().items()}
        arrays = {"keys": keys, "counts": counts, "scale": np.float64(self.scale)}
        return weights | {name: torch.tensor(array) for name, array in arrays.items()}

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor]) -> "Evidence":
        """The inverse of :meth:`state_dict`."""
        reranker = Reranker()
        reranker.load_state_dict(
            {name: state[f"reranker.{name}"] for name in reranker.state_dict()}
        )
        keys, counts = state["keys"].long(), state["counts"].float().view(len(state["keys"]), 4)
        return cls(Patterns.of(keys.numpy(), counts.numpy()), reranker, state["scale"].item())
