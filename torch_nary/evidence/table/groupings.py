"""Choosing, for each column of a table, the sets of other columns to group its rows by.

A grouping predicts a row's value as ``(k + α p) / (n + α)``, where ``k`` of the ``n`` other rows of
its group have that value, and ``p`` is what was expected without the grouping. Its *gain* is what
that adds to the log-likelihood of the rows. The search starts from single columns, and adds one at
a time to those that gain most.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from torch_nary.data.keys import RELATION, slot_keys
from torch_nary.evidence.hashing import EMPTY, cell_of, empty_cells, mix
from torch_nary.evidence.table.groups import RowIndex
from torch_nary.ops import cpu

_KEPT = (7, 3, 2, 1, 1)  # The most groupings of one column, of two, and so on.
GROUPINGS, DEPTH = sum(_KEPT), len(_KEPT)
_EXTENDED = 3  # Of each size, how many are tried with one more column.
_SIGNIFICANT = 4.0  # The least gain of a further column, in nats. Chance seldom gives as much.
_WORK = 8_000_000  # Rows times columns squared. A larger table is sampled for the search.
_ALPHAS = np.array([0.1, 0.7, 4.0, 25.0, 150.0])


class Groupings(NamedTuple):
    """Up to ``GROUPINGS`` for each column.

    Attributes:
        columns: ``[columns, GROUPINGS, DEPTH]``, the columns of each grouping, padded with −1.
        alpha: ``[columns, GROUPINGS]``, each one's best ``α``.
        gain: Likewise, its gain over the values' plain frequencies, per row that has a group.
    """

    columns: np.ndarray
    alpha: np.ndarray
    gain: np.ndarray


class _Tried(NamedTuple):
    gain: float
    columns: tuple[int, ...]
    parent: np.ndarray  # Each row's probability before the last column was added.


def choose_groupings(
    rows: RowIndex,
    continuous: np.ndarray,
    rng: np.random.Generator,
    seconds: float | None,
    depth: int = DEPTH,
) -> Groupings:
    """The groupings of every column but those of ``continuous`` roles.

    Short of ``seconds``, the search keeps to single columns.
    """
    count, start = rows.column.max() + 1, time.monotonic()
    chosen = Groupings(
        np.full((count, GROUPINGS, DEPTH), -1), *np.ones((2, count, GROUPINGS), np.float32)
    )
    relation = rows.kb.vocabulary.role_relation
    for target in np.unique(rows.column[~continuous]).tolist():
        beside = np.isin(relation, relation[rows.column == target]) & (rows.column != target)
        if len(others := np.unique(rows.column[beside])) and len(rows.slots(target)):
            late = time.monotonic() - start > (seconds or math.inf) * (target + 1) / count
            search = _Search(rows, target, others, rng)
            for g, columns in enumerate(search.best(1 if late else depth)):
                gain, alpha, grouped, _ = search.score(columns[:-1], [columns[-1]], search.plain)
                chosen.columns[target, g, : len(columns)] = others[list(columns)]
                chosen.alpha[target, g], chosen.gain[target, g] = alpha[0], gain[0] / grouped[0]
    return chosen


class _Search:
    """The search for one ``target`` column, on a sample of the rows that have a value in it."""

    def __init__(self, rows: RowIndex, target: int, others: np.ndarray, rng: np.random.Generator):
        kb, slots = rows.kb, rows.slots(target)
        if len(slots) > (most := max(_WORK // len(others) ** 2, 1000)):
            slots = np.sort(rng.choice(slots, most, replace=False))
        fact, self._value = kb.fact[slots], kb.entity[slots]
        self._cells = np.stack([rows.cells(c)[fact] for c in others.tolist()]).view(np.int64)
        self._relation = slot_keys(kb.relation[fact], RELATION).view(np.int64)
        self._count, self._unit = kb.count[fact], rows.unit[fact]
        _, role = np.unique(kb.role[slots], return_inverse=True)
        _, value = np.unique(kb.role[slots] << 32 | self._value, return_inverse=True)
        alike = np.bincount(value, self._count)[value] - self._unit / 2
        self.plain = alike / np.bincount(role, self._count)[role]
        """Each row's probability by the frequency of its value."""

    def best(self, depth: int) -> list[tuple[int, ...]]:
        """The groupings of up to ``depth`` columns, as indices into the other columns."""
        found: list[tuple[int, ...]] = []
        parents: list[tuple[tuple[int, ...], np.ndarray]] = [((), self.plain)]
        for size, kept in enumerate(_KEPT[:depth], 1):
            tried: dict[frozenset[int], _Tried] = {}
            for columns, chance in parents:
                more = [c for c in range(len(self._cells)) if c not in columns]
                gains = self.score(columns, more, chance)[0]
                for column, gain in zip(more, gains.tolist(), strict=True):
                    new = _Tried(gain, (*columns, column), chance)
                    # A set must gain over each of its subsets that were tried.
                    key = frozenset(new.columns)
                    tried[key] = min(new, tried.get(key, new), key=_gain)
            best = sorted(tried.values(), key=_gain, reverse=True)
            best = [one for one in best if size == 1 or one.gain > _SIGNIFICANT][:kept]
            found += [one.columns for one in best]
            # In a narrow table, two columns may tell together what neither does alone.
            extended = best if len(self._cells) <= _KEPT[0] else best[:_EXTENDED]
            parents = [
                (columns, self.score(columns[:-1], [columns[-1]], chance)[3])
                for _, columns, chance in (extended if size < depth else [])
            ]
        return found

    def score(
        self, columns: tuple[int, ...], more: list[int], chance: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """What :func:`_score` gives for ``columns`` with each of ``more`` in turn."""
        cells = self._cells[list(columns)]
        key = np.where(cells.all(0), self._relation + cells.sum(0), 0)
        rows = (self._value, self._count, self._unit, chance)
        return _score(key, self._cells, np.array(more, np.int64), *rows)


def _gain(tried: _Tried) -> float:
    return tried.gain


@cpu.kernel(nogil=True)
def _score(
    key: np.ndarray,
    cells: np.ndarray,
    columns: np.ndarray,
    value: np.ndarray,
    count: np.ndarray,
    unit: np.ndarray,
    chance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Groups by ``key`` and each of ``columns`` in turn, with each row left out of its group.

    Gives each one's gain, its ``α`` and the rows that have a group, and the last one's chances.
    """
    gain, alpha, grouped = np.zeros(len(columns)), np.ones(len(columns)), np.ones(len(columns))
    table, keys = empty_cells(2 * len(key)), np.empty(2 * len(key), np.int64)
    sums, at, after = np.empty(2 * len(key)), np.empty((len(key), 2), np.int64), chance.copy()
    for c, column in enumerate(columns):
        rows, used = np.flatnonzero((key != 0) & (cells[column] != 0)), 0
        table[:] = EMPTY
        for i in rows:
            for j in range(2):  # The row's group, and its value there.
                wanted = mix(key[i] + cells[column, i], (value[i] + 1) * j)
                cell = cell_of(table, keys, wanted)
                if table[cell] == EMPTY:
                    table[cell], keys[used], sums[used] = used, wanted, 0
                    used += 1
                at[i, j] = table[cell]
                sums[at[i, j]] += count[i]
        gains = np.zeros(len(_ALPHAS))
        for i in rows:
            n, k = sums[at[i, 0]] - unit[i], max(sums[at[i, 1]] - unit[i], 0)
            if n > 1e-9:
                grouped[c] += count[i] / unit[i]
                for a in range(len(_ALPHAS)):
                    odds = (k / chance[i] + _ALPHAS[a]) / (n + _ALPHAS[a])
                    gains[a] += count[i] / unit[i] * np.log(np.float32(odds))
        gain[c], alpha[c] = gains.max(), _ALPHAS[gains.argmax()]
        for i in rows if c == len(columns) - 1 else rows[:0]:
            n, k = sums[at[i, 0]] - unit[i], max(sums[at[i, 1]] - unit[i], 0)
            after[i] = (k + alpha[c] * chance[i]) / (n + alpha[c])
    return gain, alpha, grouped, after
