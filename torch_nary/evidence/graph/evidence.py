"""The evidence of a graph: patterns of facts, and the network that reranks with them."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Buffer, Parameter

from torch_nary.data import QueryBatch
from torch_nary.evaluate import Scorer
from torch_nary.evidence.graph.fact_index import FactIndex
from torch_nary.evidence.graph.patterns import Patterns
from torch_nary.evidence.graph.shortlist import FEATURES, Shortlists, shortlist
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.reasons import Reason, meeting_reasons, pattern_reasons
from torch_nary.evidence.reranker import ListRanker, linear, under

_WIDTH = 48


class GraphReranker(ListRanker):
    """Gives log-probabilities ``[B, K + 1]``: of each listed candidate, and of all the others.

    It starts out as the priors, and learns a correction from each candidate's features and from a
    summary of its list. ``blend`` weighs that against the model alone, and against being linked.
    Each of the first ``roles`` has a few weights of its own, for which any other has zeros.
    """

    def __init__(
        self, random: torch.Generator | None = None, features: int = FEATURES, roles: int = 0
    ) -> None:
        super().__init__()
        width = _WIDTH
        self.mean, self.std = Buffer(torch.zeros(features)), Buffer(torch.ones(features))
        self.blend = Buffer(torch.tensor([1.0, 0.0, 0.0]))
        self.first, self.second = linear(features, width, random), linear(width, width, random)
        self.context = linear(width, width, random)
        self.listed, self.others = linear(width, 1, random, 0), linear(width, 1, random, 0)
        self.by_role = Parameter(torch.zeros(roles, 2 * width))
        self.float()  # As the features are, whatever PyTorch's default.

    @property
    def is_trained(self) -> bool:
        """Whether it has moved from its start. It then keeps the scales of its features."""
        return bool(self.listed.weight.any())

    def prepare(self, lists: Shortlists) -> None:
        sample = lists.features[:4096][lists.column[:4096] >= 0].float()
        if len(sample) > 1 and not self.is_trained:
            self.mean[:], self.std[:] = sample.mean(0), sample.std(0).clamp(min=0.1)

    def opinions(self, lists: Shortlists) -> Tensor:
        scaled = self.first.weight / self.std  # Cheaper than standardising the features.
        features = lists.features.float()
        if lacking := len(self.mean) - features.size(2):  # Only one of two graphs has values.
            features = F.pad(features, (0, lacking))
        h = F.linear(features, scaled, self.first.bias - scaled @ self.mean)
        own = F.embedding(
            lists.role.clamp(max=len(self.by_role)), F.pad(self.by_role, (0, 0, 0, 1))
        )
        shift, weight = own[:, None].chunk(2, -1)
        h = h.add_(shift).relu_()
        context = self.context(lists.prior[:, None, :-1].softmax(-1) @ h)
        h = self.second(h).add_(context).relu_()
        listed = h @ (self.listed.weight + 0.3 * weight).mT + self.listed.bias
        correction = torch.cat([listed, self.others(context.relu())], 1)[..., 0]
        return torch.stack([lists.prior + correction, lists.model, lists.linked], -1)

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor]) -> "GraphReranker":
        """The inverse of ``state_dict``. Format 1 had no weights by role."""
        state = {"by_role": torch.zeros(0, 2 * _WIDTH)} | state
        reranker = cls(torch.Generator(), len(state["mean"]), len(state["by_role"]))
        reranker.load_state_dict(state)
        return reranker


@dataclass(frozen=True)
class GraphEvidence:
    """What was learnt about patterns.

    Attributes:
        patterns: How often each pattern was right.
        reranker: Weighs the patterns against the model.
        scale: The factor of the head's scores whose softmax the reranker was fitted on.
    """

    patterns: Patterns
    reranker: GraphReranker
    scale: float

    def scorer(self, model: Scorer, facts: Indexes) -> Scorer:
        """The log-probabilities of new answers, from a model's scores. A known answer gets 0."""
        return _Reranked(self, model, facts)

    def reasons(
        self, facts: Indexes, queries: QueryBatch, answers: np.ndarray, most: int
    ) -> list[list[Reason]]:
        """The best reasons for each of ``answers``, ``[queries, k]``, in one list."""
        found = pattern_reasons(facts, self.patterns, queries, answers, most)
        if queries.vocabulary.measured.any():
            for own, near in zip(found, meeting_reasons(facts, queries, answers), strict=True):
                own[:] = (near + own)[:most]
        return found

    @torch.no_grad()
    def rescore(
        self,
        index: FactIndex,
        queries: QueryBatch,
        scores: Tensor,
        leave_one_out: bool = False,
        counted: np.ndarray | None = None,
    ) -> Tensor:
        """The scorer's work on one batch, which uses up the model's ``scores``."""
        job = (index, self.patterns, queries, scores, self.scale, leave_one_out, counted)
        lists, others = shortlist(*job)
        chances = self.reranker(lists)
        scores = others.log_().add_(chances[:, -1:] - lists.prior[:, -1:]).clamp_(max=0)
        row, place = (lists.column >= 0).nonzero(as_tuple=True)
        return scores.index_put_((row, lists.column[row, place]), chances[row, place])

    def state_dict(self) -> dict[str, Tensor]:
        """Everything, as tensors."""
        keys, counts, *_ = self.patterns
        arrays = {"keys": keys, "counts": counts, "scale": np.float64(self.scale)}
        tensors = {name: torch.tensor(array) for name, array in arrays.items()}
        return self.reranker.state_dict(prefix="reranker.") | tensors

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor]) -> "GraphEvidence":
        """The inverse of :meth:`state_dict`."""
        reranker = GraphReranker.from_state_dict(under("reranker.", state))
        keys, counts = state["keys"].long(), state["counts"].float().view(len(state["keys"]), 4)
        patterns = Patterns.of(keys.numpy(), counts.numpy(), far=len(reranker.mean) > FEATURES)
        return cls(patterns, reranker, state["scale"].item())


class _Reranked(Scorer):
    def __init__(self, evidence: GraphEvidence, model: Scorer, facts: Indexes) -> None:
        self._evidence, self._model, self._facts = evidence, model, facts
        self.vocabulary = model.vocabulary

    def scores(self, queries: QueryBatch) -> Tensor:
        return self._evidence.rescore(self._facts.graph, queries, self._model.scores(queries))
