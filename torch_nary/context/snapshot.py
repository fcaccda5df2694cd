"""All that a predictor knows at one moment, and which of it each kind of question may see."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from torch_nary.context.context import Context, Trained
from torch_nary.data import KnowledgeBase, align
from torch_nary.evidence import FactLookup

_SURPRISE = 7.0  # In nats. Chance is this surprising about once in a thousand times.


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
        if not self.trained.record.get("absorb") or not len(self._held):
            return self.unabsorbed
        held = self._held.with_counts(self._left(self._held, self.removed))
        return replace(self.unabsorbed, extra_facts=held.joined(self.added))

    @cached_property
    def unabsorbed(self) -> Context:
        """Train and the added facts."""
        train, gone = self.trained.train, self.removed
        if train.is_table:  # A row that is removed is a held-out one before it is a trained one.
            gone = gone.with_counts(self._left(gone, self._held))
        count = self._left(train, gone) if gone.among(train).any() else None
        return Context(self.trained, self.added, count)

    @cached_property
    def known(self) -> FactLookup:
        """All facts, held-out ones too, for telling known answers from new ones."""
        if self.trained.record.get("absorb") or not len(self._held):
            return self.context.indexes.lookup
        held = self._held.with_counts(self._left(self._held, self.removed))
        return FactLookup(self.unabsorbed.facts.joined(held.with_vocabulary(self.added.vocabulary)))

    def held_out(self, facts: KnowledgeBase, *others: KnowledgeBase) -> HeldOut:
        """The one way to a context for figures about ``facts``, whatever was added or removed.

        A graph's fact is hidden wherever it stands. So is a table's row among the added ones. A
        training row that equals it is another row, and stays, unless more are equal than chance
        explains: then ``facts`` are rows of train.
        """
        context, (facts, valid, *rest) = self._without_held.align(
            facts, self.trained.valid, *others
        )
        train, extra, count = self.trained.train, context.extra_facts, context.train_count
        trained_on = facts.among(train)
        if self.trained.by_rows and trained_on.any() and not self._are_training_rows(facts):
            trained_on[:] = False
        if trained_on.any():
            left = self._left(train, facts)
            count = left if count is None else np.minimum(count, left)
        if trained_on.any() or extra.among(facts).any():
            context = Context(self.trained, extra.select(~extra.among(facts)), count)
        own = self.unabsorbed.train_count
        true = (train if own is None else train.with_counts(own)).joined(
            self._held, self.added, facts
        )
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
        facts, fitted = (
            align(facts, self.added.vocabulary).unique(),
            self.trained.train.joined(self._held),
        )
        added = self.added.with_counts(self._left(self.added, facts))
        if facts.is_table:
            facts = facts.with_counts(self._left(facts, self.added))
        facts = facts.select(facts.among(fitted)).with_vocabulary(fitted.vocabulary)
        gone = self.removed.joined(facts).unique()
        return replace(
            self,
            added=added,
            removed=gone.with_counts(np.minimum(gone.count, gone.counts_in(fitted))),
        )

    @cached_property
    def _held(self) -> KnowledgeBase:
        return self.trained.valid.joined(self.test).unique()

    @cached_property
    def _without_held(self) -> Context:
        """Where rows recur, no added one can be told from a held-out one, so none is used."""
        added = self.added
        hidden = added.among(self._held) | self.trained.train.rows_recur
        return (
            replace(self.unabsorbed, extra_facts=added.select(~hidden))
            if hidden.any()
            else self.unabsorbed
        )

    def _are_training_rows(self, facts: KnowledgeBase) -> bool:
        facts, train, chance = facts.unique(), self.trained.train, self.trained.train.recurrence
        found = facts.counts_in(train)
        share = np.average(found > 0, weights=facts.count)
        if share <= chance or (self.trained.train.rows_recur and (found < facts.count).any()):
            return False
        surprise = share * np.log(share / chance)
        surprise += (1 - share) * np.log(max(1 - share, 1e-300) / (1 - chance))
        return bool(surprise / (1 / facts.num_rows + 1 / train.num_rows) > _SURPRISE)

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
