"""Which slots of a training fact are opened, and how much the fact counts."""

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.data.keys import slot_keys
from torch_nary.data.roles import fillers

OPENINGS = ("all", "in-turn", "uniform", "bernoulli")


class Opener:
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
    _, group, count = np.unique(
        slot_keys(kb.role, kb.entity), return_inverse=True, return_counts=True
    )
    return (np.add.reduceat(count[group] + 4, kb.ptr[:-1]) ** -0.5).astype(np.float32)
