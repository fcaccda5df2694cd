"""All that a predictor knows at one moment, and which of it each kind of question may see."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from torch_nary.context.context import Context, Trained
from torch_nary.data import KnowledgeBase, align
from torch_nary.data.splits import shares_rows
from torch_nary.evidence import FactLookup


class HeldOut(NamedTuple):
    """A ``context`` that lacks ``facts`` and the predictor's valid and test facts.

    Attributes:
        valid: The predictor's valid facts. Like the next two, they have the context's vocabulary.
        true: All facts that are known to be true, ``facts`` included.
        others: Whatever else was asked for on that vocabulary.
        trained_on: A mask of the ``facts`` that are training facts.
    """

    context: Context
    facts: KnowledgeBase
    valid: KnowledgeBase
    true: KnowledgeBase
    others: list[KnowledgeBase]
    trained_on: np.ndarray


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A predictor's model and facts. Adding or removing facts makes another snapshot.

    Attributes:
        test: The facts that are kept for evaluation.
        added: The facts that came after training. Their vocabulary has all known labels.
        removed: What was taken away from train, valid and test.
    """

    trained: Trained
    test: KnowledgeBase
    added: KnowledgeBase
    removed: KnowledgeBase

    @cached_property
    def context(self) -> Context:
        """For predicting: train and the added facts, and valid and test if they are absorbed."""
        if not len(self._held):
            return self.unabsorbed
        if not self.trained.record.get("absorb"):
            return self._without(self.removed) if len(self.removed) else self.unabsorbed
        return self._absorbed

    @cached_property
    def unabsorbed(self) -> Context:
        """Train and the added facts. A row that is removed is a held-out one, if one equals it."""
        gone = self.removed
        return self._without(
            gone.with_counts(self._left(gone, self._held)) if gone.is_table else gone
        )

    @cached_property
    def known(self) -> FactLookup:
        """All facts, held-out ones too, for telling known answers from new ones."""
        return (self._absorbed if len(self._held) else self.context).indexes.lookup

    def held_out(self, facts: KnowledgeBase, *others: KnowledgeBase) -> HeldOut:
        """The one way to a context for figures about ``facts``, whatever was added or removed.

        A graph's fact is hidden wherever it stands. So is a table's row among the added ones. A
        training row that equals it is another row, and stays, unless ``facts`` are rows of train.
        If they are most of train, too little would be left to count, and they stay as well.
        """
        context, (facts, valid, *rest) = self._without_held.align(
            facts, self.trained.valid, *others
        )
        train, extra, count = self.trained.train, context.extra_facts, context.train_count
        trained_on = facts.among(train)
        if self.trained.by_rows and trained_on.any() and not self._are_training_rows(facts):
            trained_on[:] = False
        if trained_on.any():
            left = self._left(train, facts).clip(min=0)
            if not self.trained.by_rows or 2 * left.sum() >= train.num_rows:
                count = left if count is None else np.minimum(count, left)
        if trained_on.any() or extra.among(facts).any():
            context = Context(self.trained, extra.select(~extra.among(facts)), count)
        own = self.unabsorbed.train_count
        true = (train if own is None else train.with_counts(own)).joined(self._held, extra, facts)
        return HeldOut(context, facts, valid, true, rest, trained_on)

    def with_facts(self, facts: KnowledgeBase) -> Self:
        """More facts. A table's rows add up, and a graph's known facts stay as they are."""
        facts = align(facts, self.added.vocabulary).unique()
        removed = self.removed.with_counts(self._left(self.removed, facts))
        if facts.is_table:
            facts = facts.with_counts(self._left(facts, self.removed))
        else:
            facts = facts.select(~facts.among(self.trained.train))
        return replace(self, added=self.added.joined(facts).unique(), removed=removed)

    def without_facts(self, facts: KnowledgeBase) -> Self:
        """Fewer facts. Those that are not known are passed over."""
        facts = align(facts, self.added.vocabulary).unique()
        fitted = self.trained.train.joined(self._held)
        added = self.added.with_counts(self._left(self.added, facts))
        if facts.is_table:
            facts = facts.with_counts(self._left(facts, self.added))
        facts = facts.select(facts.among(fitted)).with_vocabulary(fitted.vocabulary)
        gone = self.removed.joined(facts).unique()
        return replace(
            self,
            added=self._in_use(added),
            removed=gone.with_counts(np.minimum(gone.count, gone.counts_in(fitted))),
        )

    @cached_property
    def _held(self) -> KnowledgeBase:
        return self.trained.valid.joined(self.test).unique()

    @cached_property
    def _absorbed(self) -> Context:
        held = self._held.with_counts(self._left(self._held, self.removed))
        return replace(self.unabsorbed, extra_facts=held.joined(self.added))

    @cached_property
    def _without_held(self) -> Context:
        """Where rows recur, no added one can be told from a held-out one, so none is used."""
        hidden = self.added.among(self._held) | self.trained.train.rows_recur
        if not hidden.any():
            return self.unabsorbed
        return replace(self.unabsorbed, extra_facts=self._in_use(self.added.select(~hidden)))

    def _without(self, gone: KnowledgeBase) -> Context:
        train = self.trained.train
        count = self._left(train, gone) if gone.among(train).any() else None
        return Context(self.trained, self.added, count)

    def _in_use(self, added: KnowledgeBase) -> KnowledgeBase:
        """The facts on a vocabulary with no new entity that they do not name."""
        return align(added, self.trained.train.vocabulary)

    def _are_training_rows(self, facts: KnowledgeBase) -> bool:
        """Where rows recur, they must also be a part of train, or have all of it."""
        train, facts = self.trained.train.unique(), facts.unique()
        nested = (self._left(facts, train) <= 0).all() or (self._left(train, facts) <= 0).all()
        return bool(nested or not train.rows_recur) and shares_rows(facts, train)

    @staticmethod
    def _left(kb: KnowledgeBase, taken: KnowledgeBase) -> np.ndarray:
        """The counts of ``kb`` without ``taken``: fewer of a table's rows, or a fact gone."""
        if not len(taken) or not len(kb):
            return kb.count
        return (
            (kb.count - kb.counts_in(taken)).round(9)
            if kb.is_table
            else kb.count * ~kb.among(taken)
        )
