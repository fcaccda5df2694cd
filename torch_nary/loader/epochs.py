"""Which facts an epoch trains on, which of their slots are opened, and how much each counts."""

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.data.keys import slot_keys
from torch_nary.data.roles import fillers

OPENINGS = ("all", "in-turn", "uniform", "bernoulli")

_FEW_ROWS = 20_000  # An epoch has all rows up to this many, however few of them are distinct.


def epoch_size(kb: KnowledgeBase) -> int:
    """How many facts an epoch draws: one per row, unless that is far more than are distinct."""
    return max(len(kb), int(min(kb.whole_rows.sum(), max(_FEW_ROWS, 2 * len(kb)))))


def epoch_order(kb: KnowledgeBase, rng: np.random.Generator) -> np.ndarray:
    """The facts of an epoch, shuffled. Each comes up in proportion to its count."""
    if not kb.weighted:
        return rng.permutation(len(kb))
    size, ends = epoch_size(kb), kb.count.cumsum()
    marks = (np.arange(size) + rng.random()) * (ends[-1] / size)  # Systematic sampling.
    return rng.permutation(ends.searchsorted(marks).clip(max=len(kb) - 1))


class OpenSlotSampler:
    """Opens all slots of a fact, or one: the next in each step, any, or one by Bernoulli's rule.

    That rule, from TransH, picks a role in proportion to its mean number of facts per entity.
    """

    def __init__(self, kb: KnowledgeBase, rule: str, rng: np.random.Generator) -> None:
        self._kb, self._rule, self._rng = kb, rule, rng
        if rule == "bernoulli":
            self._odds = np.bincount(kb.role, minlength=kb.num_roles) / fillers(kb)[1].clip(min=1)

    def __call__(self, facts: np.ndarray, step: int) -> np.ndarray:
        kb = self._kb
        if self._rule == "all":
            return kb.slots_of(facts)
        start, arity = kb.ptr[facts], kb.arity[facts]
        if self._rule == "in-turn":
            return start + step % arity
        if self._rule == "uniform":
            return start + self._rng.integers(arity)
        slots = kb.slots_of(facts)
        wait = self._rng.exponential(1 / self._odds[kb.role[slots]])  # The shortest one wins.
        return slots[wait == np.minimum.reduceat(wait, arity.cumsum() - arity).repeat(arity)]


def fact_weights(kb: KnowledgeBase) -> np.ndarray:
    """``1 / √Σ (4 + n)`` over a fact's slots, where ``n`` counts the slots of that role and entity.

    On triples this is the ``1 / √(8 + n(h, r) + n(r, t))`` of OGB's baselines.
    """
    _, group = np.unique(slot_keys(kb.role, kb.entity), return_inverse=True)
    count = np.bincount(group, kb.count[kb.fact])
    return (np.add.reduceat(count[group] + 4, kb.ptr[:-1]) ** -0.5).astype(np.float32)
