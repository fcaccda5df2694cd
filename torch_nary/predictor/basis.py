"""A model together with the facts that its answers draw on."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase
from torch_nary.evaluate import Scorer
from torch_nary.evidence import Evidence, FactIndex, Patterns
from torch_nary.evidence.plausibility import fit_judge
from torch_nary.nn import Model
from torch_nary.predictor.vectors import with_newcomers


@dataclass(frozen=True, eq=False)
class Basis:
    """What is derived from them is built on first use.

    Attributes:
        train: The facts that the model learnt from.
        more: Other facts to draw on, whose vocabulary is that of ``train`` or extends it.
        head_scale: The factor of the head's scores whose softmax is a probability.
        hidden: A mask of the training facts not to draw on.
    """

    model: Model
    evidence: Evidence | None
    train: KnowledgeBase
    more: KnowledgeBase
    head_scale: float
    hidden: np.ndarray | None = None

    @cached_property
    def facts(self) -> KnowledgeBase:
        """All that are drawn on."""
        shown = self.train if self.hidden is None else self.train.select(~self.hidden)
        return shown.joined(self.more).unique()

    @cached_property
    @torch.no_grad()
    def vectors(self) -> Tensor:
        """One for each entity of the facts' vocabulary."""
        hidden = None if self.hidden is None else torch.tensor(self.hidden).nonzero()[:, 0]
        x = self.model.vectors(self.train.to_hetero_data(), hidden)
        return with_newcomers(x, self.model.head, self.head_scale, self.train, self.more)

    @cached_property
    def index(self) -> FactIndex:
        return FactIndex(self.facts, self.train)

    @cached_property
    def scorer(self) -> Scorer:
        rescore = partial(self.evidence.rescore, self.index) if self.evidence else None
        return Scorer(self.model.head, self.vectors, self.more.vocabulary, rescore)

    @cached_property
    def judge(self) -> Evidence:
        """The evidence that an audit uses."""
        return fit_judge(self.index, self.evidence.patterns if self.evidence else None)

    @property
    def scale(self) -> float:
        """The factor of the scorer's scores whose softmax is a probability."""
        return 1.0 if self.evidence else self.head_scale

    @property
    def reasoning(self) -> tuple[FactIndex, Patterns] | None:
        """What reasons are found with, if the model has evidence."""
        return (self.index, self.evidence.patterns) if self.evidence else None
