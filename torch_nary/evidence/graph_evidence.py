"""The evidence of a graph: patterns of facts, and the network that reranks with them."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import QueryBatch
from torch_nary.evaluate import Scorer
from torch_nary.evidence.index import FactIndex
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.patterns import Patterns
from torch_nary.evidence.reasons import Reason, pattern_reasons
from torch_nary.evidence.reranker import Reranker
from torch_nary.evidence.shortlist import shortlist


@dataclass(frozen=True)
class GraphEvidence:
    """What was learnt about patterns. It holds no facts, so it serves any: fewer, or more.

    Attributes:
        patterns: How often each pattern was right.
        reranker: Weighs the patterns against the model.
        scale: The factor of the head's scores whose softmax the reranker was fitted on.
    """

    patterns: Patterns
    reranker: Reranker
    scale: float

    def scorer(self, model: Scorer, facts: Indexes) -> Scorer:
        """The log-probabilities of new answers, from a model's scores. A known answer gets 0."""
        return _Reranked(self, model, facts)

    def reasons(
        self, facts: Indexes, queries: QueryBatch, answers: np.ndarray, most: int
    ) -> list[list[Reason]]:
        """The best reasons for each of ``answers``, ``[queries, k]``, in one list."""
        return pattern_reasons(facts, self.patterns, queries, answers, most)

    @torch.no_grad()
    def rescore(
        self, index: FactIndex, queries: QueryBatch, scores: Tensor, leave_one_out: bool = False
    ) -> Tensor:
        """The scorer's work on one batch, which uses up the model's ``scores``."""
        lists, others = shortlist(index, self.patterns, queries, scores, self.scale, leave_one_out)
        chances = self.reranker(lists)
        scores = others.log_().add_(chances[:, -1:] - lists.prior[:, -1:]).clamp_(max=0)
        row, place = (lists.column >= 0).nonzero(as_tuple=True)
        return scores.index_put_((row, lists.column[row, place]), chances[row, place])

    def state_dict(self) -> dict[str, Tensor]:
        """Everything, as tensors."""
        keys, counts, _ = self.patterns
        arrays = {"keys": keys, "counts": counts, "scale": np.float64(self.scale)}
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        return self.reranker.state_dict(prefix="reranker.") | tensors

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor]) -> "GraphEvidence":
        """The inverse of :meth:`state_dict`."""
        reranker = Reranker(torch.Generator())
        reranker.load_state_dict({key: state[f"reranker.{key}"] for key in reranker.state_dict()})
        keys, counts = state["keys"].long(), state["counts"].float().view(len(state["keys"]), 4)
        return cls(Patterns.of(keys.numpy(), counts.numpy()), reranker, state["scale"].item())


class _Reranked(Scorer):
    def __init__(self, evidence: GraphEvidence, model: Scorer, facts: Indexes) -> None:
        self._evidence, self._model, self._facts = evidence, model, facts
        self.vocabulary = model.vocabulary

    def scores(self, queries: QueryBatch) -> Tensor:
        return self._evidence.rescore(self._facts.graph, queries, self._model.scores(queries))
