"""Each entity's slots, indexed so that drawing some costs the same for a hub as for a leaf."""

import numba
import numpy as np

from torch_nary.ops import cpu
from torch_nary.ops.cpu.indexing import counting_sort


class Incidence:
    """The slots in order of entity, and within an entity in runs of one ``group`` each."""

    def __init__(self, entity: np.ndarray, num_entities: int, group: np.ndarray | None) -> None:
        if group is None:
            self._slot, ptr = counting_sort(entity, num_entities)
        else:
            by_group, _ = counting_sort(group, group.max(initial=0) + 1)
            order, ptr = counting_sort(entity[by_group], num_entities)
            self._slot = by_group[order]
        starts = np.zeros(len(entity) + 1, bool)
        starts[ptr] = True
        if group is not None:
            starts[1:-1] |= np.diff(group[self._slot]) != 0
        self._run = np.flatnonzero(starts)  # Where each run starts, and where the last one ends.
        self._first_run = np.searchsorted(self._run, ptr)
        self._place = np.empty_like(self._slot)
        self._place[self._slot] = np.arange(len(entity))

    def places(self, slots: np.ndarray) -> np.ndarray:
        """Distinct slots, in the form in which :meth:`draw` skips them."""
        return np.sort(self._place[slots])

    def draw(
        self, entities: np.ndarray, cap: int, skip: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Up to ``cap`` slots of each entity, or all with -1, shared evenly among its runs.

        Returns, for each: its entity's index in ``entities``; the slot; and two factors, the
        entity's runs per run drawn from, and the run's slots per slot drawn.
        """
        cap = len(self._slot) if cap < 0 else cap
        owner, place, factors = _draw(entities, self._first_run, self._run, skip, cap, rng)
        return owner, self._slot[place], factors


@cpu.kernel(nogil=True)
def _draw(
    entities: np.ndarray,
    first_run: np.ndarray,
    run: np.ndarray,
    skip: np.ndarray,
    cap: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    room = most_runs = 0
    for entity in entities:
        room += min(cap, run[first_run[entity + 1]] - run[first_run[entity]])
        most_runs = max(most_runs, first_run[entity + 1] - first_run[entity])
    owner, place = np.empty(room, np.int64), np.empty(room, np.int64)
    factors = np.empty((room, 2), np.float32)
    start, size, share = np.empty((3, most_runs), np.int64)
    # Slots are counted as if the skipped ones were gone. This many come before each of those.
    kept_before = skip - np.arange(len(skip))
    count = 0
    for index, entity in enumerate(entities):
        runs = 0
        low = high = np.searchsorted(skip, run[first_run[entity]])
        for r in range(first_run[entity], first_run[entity + 1]):
            start[runs] = run[r] - high
            while high < len(skip) and skip[high] < run[r + 1]:
                high += 1
            size[runs] = run[r + 1] - high - start[runs]
            runs += size[runs] > 0
        _share_out(size[:runs], cap, rng, share[:runs])
        for r in range(runs):
            offset = int(rng.random() * size[r]) if 0 < share[r] < size[r] else 0
            for i in range(share[r]):
                kept = start[r] + _spaced(i, share[r], size[r], offset)
                place[count] = kept + low + np.searchsorted(kept_before[low:high], kept + 1)
                owner[count] = index
                factors[count, 0], factors[count, 1] = max(1, runs / cap), size[r] / share[r]
                count += 1
    return owner[:count], place[:count], factors[:count]


@cpu.kernel()
def _share_out(size: np.ndarray, cap: int, rng: np.random.Generator, share: np.ndarray) -> None:
    """Deals ``cap`` draws to the runs in turn, or to random ones if they do not go round."""
    everything = size.sum() <= cap
    for r in range(len(size)):
        share[r] = size[r] if everything else 0
    if len(size) > cap:
        offset = int(rng.random() * len(size))
        for i in range(cap):
            share[_spaced(i, cap, len(size), offset)] = 1
    elif not everything:
        r = 0
        while cap:
            if share[r] < size[r]:
                share[r], cap = share[r] + 1, cap - 1
            r = r + 1 if r + 1 < len(size) else 0


@numba.njit(inline="always")
def _spaced(i: int, count: int, size: int, offset: int) -> int:
    """The ``i``-th of ``count`` evenly spaced ids. A uniform ``offset`` gives all equal odds."""
    return (offset + i * size) // count


@cpu.kernel(nogil=True)
def renumber(known: np.ndarray, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """``known`` followed by the new ones among ``ids``, and where each of ``ids`` first is."""
    bits = 1
    while 1 << bits < 2 * (len(known) + len(ids)):
        bits += 1
    table = np.full(1 << bits, -1)  # A hash table, so that nothing has the size of the graph.
    nodes, index = np.empty(len(known) + len(ids), np.int64), np.empty(len(ids), np.int64)
    count = 0
    for i in range(-len(known), len(ids)):
        node = known[i] if i < 0 else ids[i]
        at = (node * 0x1E3779B97F4A7C15 >> 64 - bits) & len(table) - 1
        while table[at] >= 0 and nodes[table[at]] != node:
            at = at + 1 & len(table) - 1
        if table[at] < 0:
            table[at] = count
        if i < 0 or table[at] == count:
            nodes[count], count = node, count + 1
        if i >= 0:
            index[i] = table[at]
    return nodes[:count], index
