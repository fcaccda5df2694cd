"""Further scorers, whose scores are weighed in with the head's before a reranker sees them.

To add one, subclass :class:`FactScorer` in a file of its own, and name it in ``SCORERS``.
"""

from collections.abc import Iterable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Buffer, Module, ModuleDict

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.errors import InputError
from torch_nary.evaluate import Scorer
from torch_nary.evaluate.calibration import sample_slots
from torch_nary.evidence.fact_scorer import FactScorer
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.reranker import minimize
from torch_nary.evidence.values.names import SimilarNames, UsualNames

_QUERIES, _SCORES = 1000, 1 << 24  # The most that the weights are fitted on.
_SIGNIFICANT = 4.0  # The least gain in nats for which they are not left at 0.


SCORERS: dict[str, type[FactScorer]] = {"similar-names": SimilarNames, "usual-names": UsualNames}
"""The scorers by the keys that saved models hold."""


class Panel(Module):
    """The scorers of these ``names``, or else all that suit ``kb``, with a weight for each."""

    def __init__(self, kb: KnowledgeBase, names: Iterable[str] | None = None) -> None:
        super().__init__()
        names = (
            [name for name, kind in SCORERS.items() if kind.suits(kb)] if names is None else names
        )
        if lacking := set(names) - SCORERS.keys():
            raise InputError(f"This model uses the scorer {lacking.pop()!r}. Upgrade torch-nary.")
        self.members = ModuleDict({name: SCORERS[name](kb) for name in names})
        self.weight = Buffer(torch.zeros(len(self.members)))

    def fit(self, facts: Indexes, rng: np.random.Generator) -> None:
        """Fits each scorer, and leaves the weights as they are."""
        for member in self.members.children():
            assert isinstance(member, FactScorer)
            member.fit(facts, rng)
        self.eval()

    def weigh(self, model: Scorer, facts: Indexes, held: KnowledgeBase) -> None:
        """Sets the weights, relative to the model's own scores, that best predict ``held``."""
        if not self.members:
            return
        slots, parts = sample_slots(held, min(_QUERIES, _SCORES // held.num_entities + 1)), []
        for _, queries, scores in model.of_slots(held, slots):
            stacked = torch.stack([scores.cpu().float(), *self.opinions(facts, queries)], 2)
            parts.append((stacked, model.columns(queries, None)[0].cpu()))

        def loss(weights: Tensor) -> Tensor:
            each = [
                F.cross_entropy(scores @ weights, answer, reduction="sum")
                for scores, answer in parts
            ]
            return (torch.stack(each).sum() + weights.square().sum()) / len(slots)

        weights = minimize(loss, torch.eye(1 + len(self.weight))[0])
        alone = minimize(lambda own: loss(F.pad(own, (0, len(self.weight)))), torch.ones(1))
        gain = (loss(F.pad(alone, (0, len(self.weight)))) - loss(weights)) * len(slots)
        self.weight[:] = weights[1:] / weights[0].clamp(min=0.05) * (gain > _SIGNIFICANT)

    @torch.no_grad()
    def opinions(self, facts: Indexes, queries: QueryBatch) -> list[Tensor]:
        """Each scorer's scores."""
        return [member(facts, queries).float() for member in self.members.values()]

    def scorer(self, model: Scorer, facts: Indexes) -> Scorer:
        """The model's scores plus the weighted ones of the panel."""
        return _Weighed(self, model, facts) if self.weight.any() else model


class _Weighed(Scorer):
    def __init__(self, panel: Panel, model: Scorer, facts: Indexes) -> None:
        self._panel = panel
        self._model = model
        self._facts = facts
        self.vocabulary = model.vocabulary

    def scores(self, queries: QueryBatch) -> Tensor:
        others = torch.stack(self._panel.opinions(self._facts, queries), 2)
        return self._model.scores(queries).cpu() + others @ self._panel.weight
