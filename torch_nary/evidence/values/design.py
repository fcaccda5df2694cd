"""``Design``: how the rows of a table, or the facts of a relation, become a matrix of features."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from torch_nary.data import KnowledgeBase, QueryBatch, Vocabulary
from torch_nary.data.ragged import pointers
from torch_nary.data.values import Form
from torch_nary.data.values.form import calendar, sampled
from torch_nary.data.values.numbers import NumberStyle
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.table.groups import role_columns
from torch_nary.evidence.values.linked import linked_sources, linked_values
from torch_nary.evidence.values.text_features import TextFeatures

_KNOTS, _GRID = 20, 48  # For a column of values. A wide table has fewer.
_INPUTS, _OUTPUTS = 4096, 128  # The most labels of a column that the network knows, and answers.
_COLUMNS = 12  # The most roles of a graph's relation.
_PLAIN = Form(NumberStyle())


class Features(NamedTuple):
    """Rows: each cell's ``entity`` or −1, whether it is ``given``, and the ``numbers``."""

    entity: np.ndarray
    given: np.ndarray
    numbers: np.ndarray

    def select(self, rows: np.ndarray | slice) -> "Features":
        return Features(*(part[rows] for part in self))


def _none(*shape: int) -> np.ndarray:
    return np.zeros(shape or 0, np.int64)


@dataclass(frozen=True, eq=False)
class Design:
    """Each cell gives a block of numbers that depends on its label alone.

    A value gives its coordinate, and a date its place in the year, the week and the day too. A
    label gives the number that it spells, what its text says, and the values linked to it.

    Attributes:
        relations: Those whose facts are its rows. If there are several, a last column tells which.
        column: Each role's column, or −1.
        type: Each column's type of entity, or −1 for the relation.
        measured: A mask of the columns of values.
        numeric: Of those of labels that spell numbers.
        linked: Of those whose labels get the values of the ``sources``.
        owner: Each number's column.
        centre: What is taken from each number, so that a float32 holds the rest.
        knot_feature: For each of the network's inputs, the number that it codes,
        knots: and the start and the length of the stretch in which it rises.
        classes: The commonest labels of each column, cut into runs by ``class_ptr``.
        grid: The outputs of each column, cut by ``output_ptr``: a column of values has quantiles.
        texts: By column.
    """

    relations: np.ndarray
    column: np.ndarray
    type: np.ndarray
    measured: np.ndarray
    numeric: np.ndarray
    linked: np.ndarray
    sources: np.ndarray
    owner: np.ndarray = field(default_factory=_none)
    centre: np.ndarray = field(default_factory=_none)
    knot_feature: np.ndarray = field(default_factory=_none)
    knots: np.ndarray = field(default_factory=_none)
    classes: np.ndarray = field(default_factory=_none)
    class_ptr: np.ndarray = field(default_factory=_none)
    grid: np.ndarray = field(default_factory=_none)
    output_ptr: np.ndarray = field(default_factory=_none)
    texts: Mapping[int, TextFeatures] = field(default_factory=dict)

    @classmethod
    def fit(cls, facts: Indexes, relations: np.ndarray, most: int) -> Self:
        """For the facts of these relations, of which it looks at the ``most``."""
        kb, vocabulary = facts.kb, facts.kb.vocabulary
        rows = kb.select(sample_facts(kb, relations, most))
        key = role_columns(vocabulary) if kb.is_table else np.arange(kb.num_roles)
        keys, first, times = np.unique(key[rows.role], return_index=True, return_counts=True)
        kept = np.sort((-times).argsort(kind="stable")[: None if kb.is_table else _COLUMNS])
        keys, role = keys[kept], rows.role[first[kept]]
        column = np.where(np.isin(key, keys), keys.searchsorted(key), -1)
        kind = np.r_[vocabulary.role_type[role], [-1] * (len(relations) > 1)].astype(np.int64)
        measured, numeric, linked = np.zeros((3, len(kind)), bool)
        measured[: len(role)], texts = vocabulary.measured[role], {}
        elsewhere = np.bincount(kb.entity, ~np.isin(kb.relation, relations)[kb.fact]) > 0
        for c in np.flatnonzero(~measured[: len(role)]).tolist():
            slots = np.flatnonzero(column[rows.role] == c)
            entities, times = np.unique_counts(rows.entity[slots])
            labels = [vocabulary.entities[e] for e in sampled(entities)]
            numeric[c] = kb.is_table and len(labels) > 2 and np.isfinite(_PLAIN.read(labels)).all()
            linked[c] = elsewhere[entities].any() or not kb.is_table
            rare = kb.is_table and np.count_nonzero(times == 1) > 0.02 * len(slots)
            if rare and (text := TextFeatures.fit(rows, slots)):
                texts[c] = text
        sources = linked_sources(kb, relations) if linked.any() else _none(0, 3)
        design = cls(
            relations,
            column,
            kind,
            measured,
            numeric,
            linked & bool(len(sources)),
            sources,
            texts=texts,
        )
        return design._scaled(facts, rows)

    @cached_property
    def labelled(self) -> np.ndarray:
        """A mask of the columns of labels, of which some recur."""
        return np.diff(self.class_ptr) > 0

    @cached_property
    def first(self) -> np.ndarray:
        """Each column's first number, which for a value is its coordinate."""
        return self.owner.searchsorted(np.arange(len(self.type)))

    def of_facts(self, facts: Indexes, rows: KnowledgeBase) -> Features:
        """The features of some ``rows``, with linked values from ``facts``."""
        return self._features(facts, rows.vocabulary, self._cells(rows, rows.fact), {})

    def of_queries(self, facts: Indexes, queries: QueryBatch) -> Features:
        """Those of the visible slots, novel values included. The open column is never given."""
        cells, novel = self._cells(queries, queries.query), dict[int, list[tuple[int, str]]]()
        target = self._columns(queries.open_role)
        cells[np.flatnonzero(target >= 0), target[target >= 0]] = -1
        for q, role, label in queries.novel_slots():
            if role < len(self.column) and 0 <= self.column[role] != target[q]:
                novel.setdefault(self.column[role], []).append((q, label))
        return self._features(facts, queries.vocabulary, cells, novel)

    def classes_of(self, rows: Features) -> np.ndarray:
        """``[rows, columns]``: each label's place among the ``classes``, or −1."""
        column = np.arange(len(self.type))
        keys = column.repeat(np.diff(self.class_ptr)) << 32 | self.classes
        order = np.append(keys.argsort(), -1)
        at = order[keys[order[:-1]].searchsorted(wanted := column << 32 | rows.entity & 0xFFFFFFFF)]
        return np.where(np.append(keys, -1)[at] == wanted, at, -1)

    def output_places(self, rows: Features) -> np.ndarray:
        """``[rows, columns]``: each cell's place among its column's outputs, or NaN.

        That of a value is a fraction, and the last one stands for all rarer labels.
        """
        sizes, label = np.diff(self.output_ptr), self.classes_of(rows)
        place = np.minimum(np.where(label >= 0, label - self.class_ptr[:-1], sizes), sizes - 1)
        place = np.where(rows.given, place, np.nan)
        for c in np.flatnonzero(self.measured & (sizes > 0)).tolist():
            place[:, c] = np.interp(
                rows.numbers[:, self.first[c]], self.grid_of(c), np.arange(sizes[c])
            )
        return np.where(sizes > 0, place, np.nan)

    def grid_of(self, column: int) -> np.ndarray:
        """A column's outputs: rising values, or its commonest labels and then −1."""
        return self.grid[self.output_ptr[column] : self.output_ptr[column + 1]]

    def arrays(self) -> dict[str, np.ndarray]:
        """Everything, by name."""
        own = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "texts"}
        texts = ((c, text._asdict()) for c, text in self.texts.items())
        return own | {f"texts.{c}.{name}": a for c, text in texts for name, a in text.items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        """The inverse of :meth:`arrays`."""
        columns = sorted({int(name.split(".")[1]) for name in arrays if name.startswith("texts.")})
        texts = {
            c: TextFeatures(*(arrays[f"texts.{c}.{name}"] for name in TextFeatures._fields))
            for c in columns
        }
        return cls(**{name: a for name, a in arrays.items() if "." not in name}, texts=texts)

    def _columns(self, role: np.ndarray) -> np.ndarray:
        return np.append(self.column, -1).take(role, mode="clip")

    def _cells(self, rows: KnowledgeBase | QueryBatch, row: np.ndarray) -> np.ndarray:
        """``[rows, columns]``. Of a cell's several values, the one with the least id stands."""
        cells, column = np.full((len(rows), len(self.type) + 1), 1 << 62), self._columns(rows.role)
        np.minimum.at(
            cells.reshape(-1), row * cells.shape[1] + column % cells.shape[1], rows.entity
        )
        cells[:, :-1][:, self.type < 0] = rows.relation[:, None]
        return np.where(cells == 1 << 62, -1, cells)[:, :-1]

    def _features(
        self,
        facts: Indexes,
        vocabulary: Vocabulary,
        cells: np.ndarray,
        novel: Mapping[int, list[tuple[int, str]]],
    ) -> Features:
        given, blocks = cells >= 0, []
        for c in range(len(self.type)):
            rows, labels = zip(*novel[c], strict=True) if c in novel else ((), ())
            blocks.append(self._block(facts, vocabulary, c, cells[:, c], list(rows), list(labels)))
            given[list(rows), c] = True
            given[:, c] &= np.isfinite(blocks[-1][:, 0]) if self.measured[c] else True
        return Features(cells, given, np.concatenate(blocks, 1))

    def _block(
        self,
        facts: Indexes,
        vocabulary: Vocabulary,
        c: int,
        entity: np.ndarray,
        rows: list[int],
        novel: list[str],
    ) -> np.ndarray:
        """The numbers of one column, whose ``rows`` have ``novel`` labels in place of an entity."""
        if self.measured[c]:
            form = vocabulary.forms[self.type[c]]
            values = np.where(entity >= 0, vocabulary.coordinates[entity], np.nan)
            values[rows] = form.read(novel)
            return np.stack([values, *calendar(values, form)], 1)
        parts = [np.zeros((len(entity), 0))]
        if self.numeric[c] or c in self.texts:
            used, index = np.unique(entity, return_inverse=True)
            labels = [vocabulary.entities[e] for e in used.tolist()] + novel
            index[rows] = len(used) + np.arange(len(rows))
            own = [_PLAIN.read(labels)[:, None]] if self.numeric[c] else []
            own += (
                [self.texts[c].of(labels, vocabulary.schema.text_model)] if c in self.texts else []
            )
            known = np.r_[used >= 0, np.ones(len(rows), bool)]
            parts.append(np.where(known[:, None], np.concatenate(own, 1), np.nan)[index])
        if self.linked[c]:
            key = ("linked", self.relations.tobytes(), self.sources.tobytes())
            table = facts.kept(key, lambda: linked_values(facts.kb, self.relations, self.sources))
            known = (entity >= 0) & (entity < len(table))
            parts.append(np.where(known[:, None], table[entity * known], np.nan))
        return np.concatenate(parts, 1)

    def _scaled(self, facts: Indexes, rows: KnowledgeBase) -> Self:
        """The design with what is measured on these rows: its knots, classes and grids."""
        cells, count = self._cells(rows, rows.fact), len(self.type)
        blocks = [self._block(facts, rows.vocabulary, c, cells[:, c], [], []) for c in range(count)]
        room = min(1, 24 / max(self.measured.sum(), 1)) ** 0.5
        centre, knots, classes, grids = [], [], [], []
        for c, block in enumerate(blocks):
            grids.append(np.zeros(0))
            for j, numbers in enumerate(block.T):
                known, main = numbers[np.isfinite(numbers)], self.measured[c] and not j
                edges = _quantiles(
                    known, int(min(_KNOTS * room, len(known) ** 0.5)) + 2 if main else 3
                )
                centre.append(edges[len(edges) // 2] if len(edges) else 0.0)
                # Beside its pieces, a value comes in whole, so that a line is easy to learn.
                ends = (
                    list(pairwise(edges)) + [(edges[0], edges[-1])] * bool(main)
                    if len(edges) > 2
                    else list(pairwise(edges))
                )
                knots += [(len(centre) - 1, low - centre[-1], high - low) for low, high in ends]
                if main:
                    grids[-1] = _quantiles(known, int(min(_GRID * room, 2 * len(known) ** 0.5)) + 1)
            labels, times = np.unique_counts(cells[cells[:, c] >= 0, c])
            order = (-times).argsort(kind="stable")[: min(np.count_nonzero(times > 1), _INPUTS)]
            classes.append(labels[order[: 0 if self.measured[c] else None]])
            if (
                len(classes[-1])
                and self.type[c] >= 0
                and 4 * times[order[:_OUTPUTS]].sum() > times.sum()
            ):
                grids[-1] = np.append(classes[-1][:_OUTPUTS], -1)
        table = np.array(knots).reshape(-1, 3)
        return replace(
            self,
            owner=np.arange(count).repeat([block.shape[1] for block in blocks]),
            centre=np.array(centre),
            knot_feature=table[:, 0].astype(np.int64),
            knots=table[:, 1:].copy(),
            classes=np.concatenate(classes),
            class_ptr=pointers(np.array([len(own) for own in classes])),
            grid=np.concatenate(grids),
            output_ptr=pointers(np.array([len(own) for own in grids])),
        )


def sample_facts(kb: KnowledgeBase, relations: np.ndarray, most: int) -> np.ndarray:
    """A fixed random sample of the facts of some relations, in an order that their ids decide."""
    own = np.flatnonzero(np.isin(kb.relation, relations))
    return own[kb.keys[own].argsort()[:most]]


def _quantiles(values: np.ndarray, count: int) -> np.ndarray:
    return (
        np.unique(np.quantile(values, np.linspace(0, 1, count), method="nearest"))
        if len(values)
        else values
    )
