"""A model together with the facts that its answers draw on."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, share_vocabulary
from torch_nary.data.fact_nodes import group_keys
from torch_nary.errors import InputError
from torch_nary.evaluate import Scorer
from torch_nary.evidence import Evidence, FactIndex, Patterns, in_words
from torch_nary.evidence.plausibility import fit_judge
from torch_nary.nn import GmTransH, NodePiece
from torch_nary.predictor.newcomers import with_newcomers
from torch_nary.predictor.trained import Trained


@dataclass(frozen=True, eq=False)
class Basis:
    """What is derived from them is built on first use.

    Attributes:
        more: Facts to draw on beside the training ones, whose vocabulary they share or extend.
        hidden: A mask of the training facts not to draw on.
    """

    trained: Trained
    more: KnowledgeBase
    hidden: np.ndarray | None = None

    @property
    def train(self) -> KnowledgeBase:
        return self.trained.train

    @property
    def evidence(self) -> Evidence | None:
        return self.trained.evidence

    @cached_property
    def facts(self) -> KnowledgeBase:
        """All that are drawn on."""
        shown = self.train if self.hidden is None else self.train.select(~self.hidden)
        return shown.joined(self.more).unique()

    @cached_property
    @torch.no_grad()
    def vectors(self) -> Tensor:
        """One for each entity of the facts' vocabulary."""
        model = self.trained.model
        if self.hidden is not None and model.encoder.uses_graph:
            x = model.vectors(self.train.to_hetero_data, torch.tensor(self.hidden).nonzero()[:, 0])
        else:
            x = self.trained.vectors
        x = with_newcomers(x, self.trained, self.more)
        if isinstance(model.encoder, NodePiece) and len(self.more):
            x = x.index_copy(0, *model.encoder.unseen(self.facts.to_hetero_data()))
        return x

    @cached_property
    def index(self) -> FactIndex:
        return FactIndex(self.facts, self.train)

    @cached_property
    def scorer(self) -> Scorer:
        rescore = partial(self.evidence.rescore, self.index) if self.evidence else None
        return Scorer(self.trained.model.head, self.vectors, self.more.vocabulary, rescore)

    @cached_property
    def judge(self) -> Evidence:
        """The evidence that an audit uses."""
        return fit_judge(self.index, self.evidence.patterns if self.evidence else None)

    def meeting(
        self, *parts: KnowledgeBase, hide: bool = False
    ) -> tuple[Self, list[KnowledgeBase]]:
        """This basis and ``parts`` on one vocabulary. With ``hide``, it lacks the first part."""
        more, *shared = share_vocabulary(self.more, *parts)
        basis = self if more.vocabulary == self.more.vocabulary else replace(self, more=more)
        return basis.without(shared[0]) if hide else basis, shared

    def without(self, facts: KnowledgeBase) -> Self:
        """The basis that does not draw on ``facts``, which have its ids."""
        hidden, shown = self.train.among(facts), ~self.more.among(facts)
        if not hidden.any() and shown.all():
            return self
        return replace(self, more=self.more.select(shown), hidden=hidden if hidden.any() else None)

    def checked(self, facts: KnowledgeBase) -> KnowledgeBase:
        """The ``facts``, unless the model has no weights for one."""
        if not (known := facts.expressible_in(self.train.vocabulary)).all():
            fact = in_words(facts.labels(int(known.argmin())))
            raise InputError(f"The model was not trained on the relation or a role of {fact}.")
        return facts

    def oracle(self, kb: KnowledgeBase) -> Scorer:
        """A scorer that is told the group of each fact of ``kb``, which its answer decides."""
        if not isinstance(self.trained.model.head, GmTransH) or self.evidence:
            raise InputError("oracle=True is for m-transh-id and Gm-TransH, without evidence.")
        keys = group_keys(kb, among=self.train)[kb.fact]
        return Scorer(self.trained.model.head, self.vectors, self.more.vocabulary, keys=keys)

    @property
    def scale(self) -> float:
        """The factor of the scorer's scores whose softmax is a probability."""
        return 1.0 if self.evidence else self.trained.scale

    @property
    def reasoning(self) -> tuple[FactIndex, Patterns] | None:
        """What reasons are found with, if the model has evidence."""
        return (self.index, self.evidence.patterns) if self.evidence else None
