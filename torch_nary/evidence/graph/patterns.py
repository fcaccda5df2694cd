"""How often each pattern is right, counted with each fact left out in turn."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numba
import numpy as np

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.data.keys import KeySet
from torch_nary.evidence.graph.fact_index import FactIndex, WalkGraph, WalkQueries
from torch_nary.evidence.graph.matches import MatchBuffer, new_buffer
from torch_nary.evidence.graph.walk import walk
from torch_nary.evidence.hashing import EMPTY, cell_of, cells_for, empty_cells
from torch_nary.ops import cpu

RIGHT, CASES, DISTINCT, QUERIES = range(4)
"""A pattern's counts: the suggestions that were the missing entity; all of its suggestions; the
same with the queries that differ only in their answer taken as one; the queries that it met."""

_PER_ROLE = 4096  # The most queries that are counted for one open role of one relation.
_TASK = 1024  # Queries of rare roles share a task up to about this many.
_PER_TASK = 1 << 18  # The most patterns that a task tracks.
_KEPT = 1 << 21  # The most patterns that a model keeps.


class Patterns(NamedTuple):
    """The patterns that were right at least once: ``keys[P]``, ``counts[P, 4]``, and cells.

    ``far`` says whether they were counted on far walks, which are then taken to find them.
    """

    keys: np.ndarray
    counts: np.ndarray
    cells: np.ndarray
    far: bool

    @classmethod
    def of(cls, keys: np.ndarray, counts: np.ndarray, far: bool) -> "Patterns":
        return cls(keys, counts, cells_for(keys), far)


@numba.njit(inline="always")
def precision(counts: np.ndarray) -> float:
    """The chance that a suggestion is the missing entity, shrunk where the cases are few."""
    return (counts[RIGHT] - 0.5) / (counts[CASES] + 3)


@cpu.kernel(nogil=True)
def rows_of(table: Patterns, keys: np.ndarray) -> np.ndarray:
    """Each key's row of ``table.counts``, or ``EMPTY``."""
    rows = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        rows[i] = table.cells[cell_of(table.cells, table.keys, keys[i])]
    return rows


def sample_slots(kb: KnowledgeBase, limit: int, rng: np.random.Generator) -> np.ndarray:
    """Up to ``limit`` slots, as evenly from each role of each relation as can be."""
    slots = rng.permutation(len(kb.role))
    slots = slots[_group(kb, slots).argsort(kind="stable")]
    turn = np.arange(len(slots)) - _run_starts(_group(kb, slots))
    order = turn.argsort(kind="stable")[:limit]
    return slots[order[turn[order] < _PER_ROLE]]


def count_patterns(
    index: FactIndex,
    samples: Iterable[tuple[KnowledgeBase, np.ndarray]],
    far: bool = False,
    elsewhere: Patterns | None = None,
) -> Patterns:
    """Counts on each sample: the indexed facts, whole or with slots dropped, and slots to open.

    A query counts by its fact's count, relative to the mean. Counts from ``elsewhere`` are added.
    """
    weight = _weights(index)
    old = elsewhere or Patterns.of(np.arange(0), np.zeros((0, 4), np.float32), far)

    def count(task: tuple[KnowledgeBase, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        asked = QueryBatch.of_slots(*task)
        queries, buffer = index.queries(asked, leave_one_out=True), new_buffer(index.graph)
        keys, counts = _count(index.graph, queries, weight[asked.fact], buffer, far)
        kept = (counts[:, RIGHT] >= 1) | (rows_of(old, keys) != EMPTY)
        return keys[kept], counts[kept]

    # A pattern belongs to one role of one relation, so a task that has all of that role's queries
    # can drop the patterns that were never right.
    tasks = []
    for kb, slots in samples:
        slots = slots[_group(kb, slots).argsort(kind="stable")]
        cuts = np.flatnonzero(np.diff(_run_starts(_group(kb, slots)) // _TASK)) + 1
        tasks += [(kb, part) for part in np.split(slots, cuts)]
    keys, counts = map(np.concatenate, zip(*cpu.in_threads(count, tasks), strict=True))
    keys, first = np.unique(keys, return_index=True)  # A pattern keeps its first sample's counts.
    keys, row = np.unique(np.r_[keys, old.keys], return_inverse=True)
    total = np.zeros((len(keys), 4), np.float32)
    total[row[: len(first)]] = counts[first]
    total[row[len(first) :]] += old.counts
    kept = (-total[:, RIGHT]).argsort(kind="stable")[:_KEPT]
    return Patterns.of(keys[kept], total[kept], far)


class Counted:
    """The ``patterns`` of some samples, and their queries, so that one can be left out again."""

    def __init__(
        self,
        index: FactIndex,
        samples: Sequence[tuple[KnowledgeBase, np.ndarray]],
        far: bool,
        elsewhere: Patterns | None,
    ) -> None:
        self.patterns, self._weight = (
            count_patterns(index, samples, far, elsewhere),
            _weights(index),
        )
        keys = [kb.query_keys(slots) + kb.entity[slots].view(np.uint64) for kb, slots in samples]
        self._asked = KeySet(np.concatenate(keys))

    def weight(self, queries: QueryBatch) -> np.ndarray:
        """The weight that each query of the indexed facts has in the counts, which may be 0."""
        asked = self._asked.has(queries.key + queries.answer.view(np.uint64))
        return self._weight[queries.fact] * asked


def _weights(index: FactIndex) -> np.ndarray:
    return (index.kb.count / index.kb.count.mean()).astype(np.float32)


def best_precisions(index: FactIndex, patterns: Patterns, queries: QueryBatch) -> np.ndarray:
    """For each query, the highest precision of a pattern that suggests a new answer."""

    def best(part: np.ndarray) -> np.ndarray:
        asked = index.queries(queries.select(part))
        return _best(index.graph, patterns, asked, new_buffer(index.graph))

    parts = np.array_split(np.arange(len(queries)), len(queries) // (4 * _TASK) + 1)
    return np.concatenate(cpu.in_threads(best, parts))


@cpu.kernel(nogil=True)
def _best(
    graph: WalkGraph, table: Patterns, queries: WalkQueries, buffer: MatchBuffer
) -> np.ndarray:
    best = np.zeros(len(queries.relation))
    for q in range(len(best)):
        patterns, _ = walk(graph, queries, q, buffer, table.far)
        for p, row in enumerate(rows_of(table, buffer.pattern_keys[: len(patterns)])):
            if row != EMPTY and patterns[p].offers:
                best[q] = max(best[q], precision(table.counts[row]))
    return best


def _group(kb: KnowledgeBase, slots: np.ndarray) -> np.ndarray:
    return kb.relation[kb.fact[slots]] * kb.num_roles + kb.role[slots]


def _run_starts(ordered: np.ndarray) -> np.ndarray:
    return np.searchsorted(ordered, ordered)


@cpu.kernel()
def own_counts(
    queries: WalkQueries, q: int, patterns: np.ndarray, matches: np.ndarray
) -> np.ndarray:
    """``[patterns, 4]``: what one query adds to the counts of the patterns that its walk found."""
    counts = np.zeros((len(patterns), 4), np.float32)
    for match in matches:
        counts[match.pattern, RIGHT] += match.entity == queries.answer[q]
    answers = queries.known_ptr[q + 1] - queries.known_ptr[q] + 1
    for p in range(len(patterns)):
        right, offers = counts[p, RIGHT], patterns[p].offers
        counts[p, CASES], counts[p, QUERIES] = offers, offers > 0
        counts[p, DISTINCT] = right + (offers - right) / answers
    return counts


@cpu.kernel(nogil=True)
def _count(
    graph: WalkGraph, queries: WalkQueries, weight: np.ndarray, buffer: MatchBuffer, far: bool
) -> tuple[np.ndarray, np.ndarray]:
    cells, size = empty_cells(_PER_TASK), 0
    keys, counts = np.empty(_PER_TASK, np.int64), np.empty((_PER_TASK, 4), np.float32)
    for q in range(len(weight)):
        patterns, matches = walk(graph, queries, q, buffer, far)
        own = own_counts(queries, q, patterns, matches)
        for p in range(len(patterns)):
            if not patterns[p].offers:
                continue
            key = buffer.pattern_keys[p]
            cell = cell_of(cells, keys, key)
            if cells[cell] == EMPTY:
                if size == _PER_TASK:
                    continue
                cells[cell], keys[size], counts[size] = size, key, 0
                size += 1
            for i in range(4):
                counts[cells[cell], i] += weight[q] * own[p, i]
    return keys[:size], counts[:size]
