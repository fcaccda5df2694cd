"""Finding the facts that have some given slots, and counting the answers that they give."""

from functools import cached_property
from typing import NamedTuple

import numba
import numpy as np

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.data.ragged import equal_runs
from torch_nary.data.roles import filled_share
from torch_nary.ops import cpu


class Answers(NamedTuple):
    """What the facts that have all visible slots of a query give in its open role.

    Attributes:
        ptr: ``[B + 1]``. Query ``q`` has the answers ``ptr[q]:ptr[q + 1]``.
        entity: The distinct answers.
        count: For each answer, the summed counts of the facts that give it.
        fact: For each answer, the first of those facts.
        total: ``[B]``, the summed counts of the facts that give any answer.
    """

    ptr: np.ndarray
    entity: np.ndarray
    count: np.ndarray  # type: ignore[assignment]
    fact: np.ndarray
    total: np.ndarray

    @property
    def query(self) -> np.ndarray:
        """Each answer's query."""
        return np.arange(len(self.total)).repeat(np.diff(self.ptr))

    def find(self, query: np.ndarray, entity: np.ndarray) -> np.ndarray:
        """The index of each (query, entity) among the answers, or −1."""
        pairs = self.query << 32 | self.entity
        order = pairs.argsort()
        start, stop = equal_runs(pairs[order], query << 32 | entity)
        return np.append(order, -1)[np.where(stop > start, start, -1)]

    def counts_of(self, query: np.ndarray, entity: np.ndarray) -> np.ndarray:
        """The count of each (query, entity), or 0."""
        return np.append(self.count, 0)[self.find(query, entity)]


class FactLookup:
    """An inverted index: for each role and entity, the facts that have that slot.

    Attributes:
        pairs: ``role << 32 | entity`` of every slot, in rising order.
        facts: The fact of each of those slots. It rises among equal ``pairs``.
    """

    def __init__(self, kb: KnowledgeBase) -> None:
        self.kb, pairs = kb, kb.role << 32 | kb.entity
        order = pairs.argsort(kind="stable")
        self.pairs, self.facts = pairs[order], kb.fact[order]
        self._count = np.array(kb.count)

    def runs(self, role: np.ndarray, entity: np.ndarray) -> np.ndarray:
        """``[slots, 2]``: where the facts with each of these slots start and stop."""
        return np.stack(equal_runs(self.pairs, role << 32 | entity), 1)

    def role_runs(self, role: np.ndarray) -> np.ndarray:
        """The same for the facts with any entity in each role."""
        return self.pairs.searchsorted(np.stack([role, role + 1], 1) << 32)

    def answers(self, queries: QueryBatch) -> Answers:
        """The answers of the facts that have a query's relation, and at least its visible slots."""
        kb, runs = self.kb, self.runs(queries.role, queries.entity)
        runs = runs[np.lexsort((runs[:, 0], runs[:, 1] - runs[:, 0], queries.query))]
        asked = (queries.relation, queries.open_role, queries.ptr, runs)
        facts = (kb.relation, kb.ptr, kb.role, kb.entity, self._count, kb.num_entities)
        index = (self.pairs, self.facts, self.role_runs(queries.open_role))
        return Answers(*_answers(*map(np.array, asked), *index, *facts))

    def find(self, keys: np.ndarray) -> np.ndarray:
        """The fact that has each key, or −1."""
        ordered, order = self._by_key
        start, stop = equal_runs(ordered, keys)
        return order[np.where(stop > start, start, -1)]

    @cached_property
    def has_gaps(self) -> list[bool]:
        """For each role, whether some facts of its relation lack it."""
        return (filled_share(self.kb) < 1 - 1e-12).tolist()

    @cached_property
    def _by_key(self) -> tuple[np.ndarray, np.ndarray]:
        order = self.kb.keys.argsort()
        return self.kb.keys[order], np.append(order, -1)


@cpu.kernel(nogil=True)
def _answers(
    wanted: np.ndarray,
    open_role: np.ndarray,
    run_ptr: np.ndarray,
    runs: np.ndarray,
    pairs: np.ndarray,
    facts: np.ndarray,
    role_runs: np.ndarray,
    relation: np.ndarray,
    ptr: np.ndarray,
    role: np.ndarray,
    entity: np.ndarray,
    count: np.ndarray,
    num_entities: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Goes through each query's shortest run of facts, and looks for each of them in the others."""
    ends, total = np.zeros(len(wanted) + 1, np.int64), np.zeros(len(wanted))
    found, weight, example = [0][:0], [0.0][:0], [0][:0]
    place = np.zeros(num_entities, np.int64)  # In `found`, from 1.
    for q in range(len(wanted)):
        own = runs[run_ptr[q] : run_ptr[q + 1]]
        cursor = own[:, 0].copy()
        first, last = own[0] if len(own) else role_runs[q]
        for i in range(first, last):
            fact = facts[i]
            fits = relation[fact] == wanted[q]
            for v in range(len(own)):
                if not fits:
                    break
                # A slot that is given twice must be in the fact twice.
                again = v > 0 and own[v, 0] == own[v - 1, 0]
                at = cursor[v - 1] + 1 if again else _gallop(facts, cursor[v], own[v, 1], fact)
                cursor[v], fits = at, at < own[v, 1] and facts[at] == fact and (v > 0 or at == i)
            if not fits:
                continue
            answered = False
            for s in range(ptr[fact], ptr[fact + 1]):
                if role[s] != open_role[q]:
                    continue
                pair, earlier, given = role[s] << 32 | entity[s], 0, 0
                for t in range(ptr[fact], s):
                    earlier += role[t] == role[s] and entity[t] == entity[s]
                for v in range(len(own)):
                    given += pairs[own[v, 0]] == pair
                # A slot cannot be both a given one and the answer, and an answer counts once.
                if earlier != given:
                    continue
                # With nothing given, a fact comes up once per slot, and counts at its first.
                first_time = i == first or pairs[i - 1] != pair or facts[i - 1] != fact
                if not (len(own) or answered or (pairs[i] == pair and first_time)):
                    break
                if place[entity[s]] <= ends[q]:
                    found.append(entity[s])
                    weight.append(0.0)
                    example.append(fact)
                    place[entity[s]] = len(found)
                weight[place[entity[s]] - 1] += count[fact]
                answered = True
            total[q] += answered * count[fact]
        ends[q + 1] = len(found)
    return ends, np.array(found), np.array(weight), np.array(example), total


@numba.njit(inline="always")
def _gallop(values: np.ndarray, low: int, high: int, wanted: int) -> int:
    """The first place in ``low:high`` whose value is not below ``wanted``, likely near ``low``."""
    step = 1
    while low + step < high and values[low + step] < wanted:
        low, step = low + step, 2 * step
    high = min(low + step, high)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < wanted else (low, middle)
    return low
