"""Group-by counts: how often each value of a column occurs among rows that agree in others."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from torch_nary.data import QueryBatch, Vocabulary
from torch_nary.data.keys import RELATION, slot_keys
from torch_nary.data.ragged import equal_runs, pointers
from torch_nary.evidence.lookup import Answers, FactLookup

_MANY = 20_000  # Facts.


def role_columns(vocabulary: Vocabulary) -> np.ndarray:
    """Each role's column, from 0. The relations of one table share the columns of one name."""
    if not vocabulary.schema.relation_column:
        return np.arange(len(vocabulary.roles))
    ids: dict[str, int] = {}
    return np.array([ids.setdefault(role.name, len(ids)) for role in vocabulary.roles], np.int64)


class Groups(NamedTuple):
    """The result of one group-by: a row per group and value, in the rising order of ``key``."""

    key: np.ndarray
    entity: np.ndarray
    count: np.ndarray  # type: ignore[assignment]


class Frequencies(NamedTuple):
    """How often each of a role's candidates fills it, and the chances of those that never do.

    Attributes:
        count: The rows that have each candidate.
        extra: What is added to each count above 0. It is large if all values are equally common.
        per_row: The probability that each of those rows gives its value.
        elsewhere: That of each value that occurs only in other columns of the same type.
        unseen: That of all values that occur nowhere.
    """

    count: np.ndarray  # type: ignore[assignment]
    extra: float
    per_row: float
    elsewhere: float
    unseen: float


class RowIndex:
    """A table's rows by column. Each group-by is worked out on first use.

    Weights are scaled to a mean of 1, so that a group's count says how many rows it rests on.

    Attributes:
        column: Each role's column.
        degree: For each entity, the rows that have it beside another value.
        unit: For each fact, what one of its rows adds to a count: 1, unless counts are weights.
    """

    def __init__(self, lookup: FactLookup) -> None:
        if (kb := lookup.kb).rows is not None:
            lookup = FactLookup(kb := replace(kb, count=kb.count / kb.row_weight))
        self.lookup, self.kb = lookup, kb
        self.column, self.unit = role_columns(kb.vocabulary), kb.count / kb.whole_rows
        self.degree = np.bincount(kb.entity, (kb.count * (kb.arity > 1))[kb.fact], kb.num_entities)
        self.occurs = np.bincount(kb.entity, kb.count[kb.fact], kb.num_entities)
        self._cells: dict[int, np.ndarray] = {}
        self._groups: dict[tuple[int, bytes], tuple[list[np.ndarray], Groups]] = {}
        self._frequencies: dict[int, Frequencies] = {}

    def slots(self, column: int) -> np.ndarray:
        """The slots of a column."""
        order, ptr = self._by_column
        return order[ptr[column] : ptr[column + 1]]

    def cells(self, column: int) -> np.ndarray:
        """``[facts]``, a hash of each fact's values in a column, or 0 where it has none."""
        if column not in self._cells:
            kb, slots, cells = self.kb, self.slots(column), np.zeros(len(self.kb), np.uint64)
            np.add.at(cells, kb.fact[slots], slot_keys(kb.role[slots], kb.entity[slots]))
            self._cells[column] = cells
        return self._cells[column]

    def matching(
        self, queries: QueryBatch, target: int, groupings: np.ndarray
    ) -> tuple[np.ndarray, Groups]:
        """Each query's group under each of a column's ``groupings``, which list columns or −1.

        It gives ``[queries, groupings, 2]``, the starts and stops in the second result. A query
        that lacks one of a grouping's columns has an empty group.
        """
        keys, groups = self._grouped(target, groupings)
        used, place = np.unique(groupings, return_inverse=True)
        at = used.searchsorted(column := self.column[queries.role]).clip(max=len(used) - 1)
        cells, seen = np.zeros((len(queries), len(used)), np.uint64), used[at] == column
        np.add.at(
            cells, (queries.query[seen], at[seen]), slot_keys(queries.role, queries.entity)[seen]
        )
        cells = cells[:, place.reshape(groupings.shape)]
        key = slot_keys(queries.relation, RELATION)[:, None] + cells.sum(2, dtype=np.uint64)
        runs, first = np.zeros((len(queries), len(groupings), 2), np.int64), 0
        for g, ordered in enumerate(keys):
            runs[:, g] = np.stack(equal_runs(ordered, key[:, g]), 1) + first
            first = first + len(ordered)
        return runs * ((cells != 0) | (groupings < 0)).all(2, keepdims=True), groups

    def matching_all(self, queries: QueryBatch) -> tuple[np.ndarray, Answers]:
        """Each query's start and stop among the answers of the rows that have all of its slots.

        It is empty for a query of one slot or none that very many facts have. Counting those would
        take long, and say no more than a grouping or the column's frequencies.
        """
        lookup = self.lookup
        facts = np.diff(lookup.role_runs(queries.open_role))[:, 0]
        facts[queries.query] = np.diff(lookup.runs(queries.role, queries.entity))[:, 0]
        asked = np.flatnonzero((queries.size > 1) | (facts <= _MANY))
        _, first, same = np.unique(queries.key[asked], return_index=True, return_inverse=True)
        found, runs = lookup.answers(queries.select(asked[first])), np.zeros((len(queries), 2), int)
        runs[asked] = np.stack([found.ptr[same], found.ptr[same + 1]], 1)
        return runs, found

    def frequencies(self, role: int) -> Frequencies:
        """As many of a role's values are new as have been seen once (Good and Turing)."""
        if role not in self._frequencies:
            vocabulary, lookup = self.kb.vocabulary, self.lookup
            candidates = vocabulary.candidates[vocabulary.role_type[role]]
            run = slice(*lookup.role_runs(np.array([role]))[0])
            column, fact = vocabulary.column[lookup.pairs[run] & 0xFFFFFFFF], lookup.facts[run]
            count = np.bincount(column, self.kb.count[fact], len(candidates)).astype(float)
            rows = np.bincount(column, self.kb.whole_rows[fact], len(candidates))
            new = (np.count_nonzero(rows == 1) + 1) / (rows.sum() + 2)
            others = self.occurs[candidates] > count * (1 + 1e-9)
            known = (np.count_nonzero(others & (rows == 1)) + 0.5) / ((rows == 1).sum() + 1)
            known *= (vocabulary.role_type == vocabulary.role_type[role]).sum() > 1
            each = new * known / max(np.count_nonzero(others & (rows <= 1)), 1)
            extra = _smoothing(rows[rows > 0]) * count.sum() / max(rows.sum(), 1)
            per_row = (1 - new) / (count + extra)[rows > 0].sum() if len(fact) else 0.0
            self._frequencies[role] = Frequencies(count, extra, per_row, each, new * (1 - known))
        return self._frequencies[role]

    def _grouped(self, target: int, groupings: np.ndarray) -> tuple[list[np.ndarray], Groups]:
        """The keys of each grouping, and the rows of all of them, one grouping after another."""
        if (name := (target, groupings.tobytes())) not in self._groups:
            parts = [self._group_by(target, columns[columns >= 0]) for columns in groupings]
            groups = Groups(*map(np.concatenate, zip(*parts, strict=True)))
            ends = np.cumsum([len(part.key) for part in parts])
            self._groups[name] = np.split(groups.key, ends[:-1]), groups
        return self._groups[name]

    def _group_by(self, target: int, columns: np.ndarray) -> Groups:
        kb, slots = self.kb, self.slots(target)[: None if len(columns) else 0]
        for column in columns.tolist():
            slots = slots[self.cells(column)[kb.fact[slots]] != 0]
        fact, entity = kb.fact[slots], kb.entity[slots]
        key = slot_keys(kb.relation[fact], RELATION)
        for column in columns.tolist():
            key += self.cells(column)[fact]
        _, first, same = np.unique(key + entity.view(np.uint64), True, True)
        order = key[first].argsort(kind="stable")
        count = np.bincount(same, kb.count[fact], len(first))[order].astype(np.float32)
        return Groups(key[first[order]], entity[first[order]].astype(np.int32), count)

    @cached_property
    def _by_column(self) -> tuple[np.ndarray, np.ndarray]:
        column = self.column[self.kb.role]
        sizes = np.bincount(column, minlength=self.column.max() + 1)
        return column.argsort(kind="stable"), pointers(sizes)


def _smoothing(count: np.ndarray) -> float:
    """What to add to these counts so that they best predict each row from the others."""
    extra, (value, times) = np.array([[0], [1], [3], [10], [30], [100]]), np.unique_counts(count)
    rows, value = (value * times)[value > 1], value[value > 1]
    chance = (value - 1 + extra) / (count.sum() - 1 + extra * len(count))
    return float(extra[(np.log(chance) @ rows).argmax(), 0])
