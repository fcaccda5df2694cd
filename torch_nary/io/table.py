"""The ``table`` layout: a header of roles, and a fact per row."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa

from torch_nary.data import KnowledgeBase, Role, Vocabulary, clean
from torch_nary.data.ragged import pointers
from torch_nary.errors import InputError
from torch_nary.io.rows import EMPTY, Rows, encode
from torch_nary.io.types import assign_types
from torch_nary.io.untyped import number

if TYPE_CHECKING:
    import pandas as pd

_WHOLE = re.compile(r"-?\d+\.0")


@dataclass(frozen=True)
class Table:
    """One relation's rows."""

    relation: str
    columns: list[str]
    code: np.ndarray  # [rows, columns]
    labels: np.ndarray  # [codes]
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.columns) < 2:
            raise InputError(
                f"The table {self.relation!r} needs at least two columns, and has {self.columns}."
            )
        for name in self.columns:
            if self.columns.count(name) > 1:
                raise InputError(f"The table {self.relation!r} has two columns named {name!r}.")
        if not self.code.any():
            raise InputError(f"The table {self.relation!r} has a header but no rows.")

    @classmethod
    def from_rows(cls, rows: Rows, relation: str) -> Self:
        """The header is the first row with two cells or more. What stands above is a title."""
        filled = np.add.reduceat(rows.code != EMPTY, rows.start, dtype=np.int64)
        top = int((filled > 1).argmax())
        header = rows.code[rows.row == top]
        named = np.zeros(rows.length.max(), bool)
        named[: len(header)] = header != EMPTY
        cells = (rows.row > top) & (rows.code != EMPTY)
        notes = [f"Skipped the title above the header, line {rows.line[top]} of {rows.text.path}."]
        notes = notes if top else []
        first = cells & (rows.column == 0)
        if not named[0] and first.any() and all(map(str.isdigit, rows.labels[rows.code[first]])):
            cells &= ~first
            notes.append(f"Skipped the unnamed row numbers of {rows.text.path}.")
        stray = np.bincount(rows.row[cells & ~named[rows.column]], minlength=len(rows)) > 0
        rows.refuse(stray, f"a cell stands under no name of the header, line {rows.line[top]}")

        code = np.full((len(rows) - top - 1, named.sum()), EMPTY)
        code[rows.row[cells] - top - 1, (named.cumsum() - 1)[rows.column[cells]]] = rows.code[cells]
        names = list(rows.labels[header[header != EMPTY]])
        return cls(relation, names, code, rows.labels, tuple(notes))

    @classmethod
    def from_frame(cls, frame: "pd.DataFrame", relation: str) -> Self:
        """A missing value is an empty cell, and a named index is a column."""
        frame = frame.reset_index([n for n in frame.index.names if n and n not in frame.columns])
        text = frame.convert_dtypes().astype("string").fillna("")
        for name in frame.select_dtypes("datetime"):
            # pandas prints a midnight only if some other value has a time of day.
            text[name] = text[name].replace(" 00:00:00$", "", regex=True)
        code, labels = encode(pa.array(text.to_numpy().ravel(), pa.large_string()))
        return cls(relation, [clean(name) for name in frame], code.reshape(frame.shape), labels)


def read_tables(tables: Sequence[Table], types: Mapping[str, str]) -> KnowledgeBase:
    """A role is a relation's column. An empty cell is an absent slot."""
    relations = list(dict.fromkeys(table.relation for table in tables))
    values: dict[str, set[str]] = {}  # By column name.
    cells: list[list[tuple[np.ndarray, tuple[str, ...]]]] = []  # By table and column.
    notes: list[str] = []
    for table in tables:
        cells.append([])
        notes += table.notes
        for name, code in zip(table.columns, table.code.T, strict=True):
            local, labels = number(code[code != EMPTY], table.labels)
            if labels and all(map(_WHOLE.fullmatch, labels)):
                labels = tuple(label.removesuffix(".0") for label in labels)
                notes.append(f"Read the column {name} as whole numbers, without their '.0'.")
            cells[-1].append((local, labels))
            values.setdefault(name, set()).update(labels)
    type_of, joined = assign_types(values, types)
    kinds = list(dict.fromkeys(type_of.values()))

    roles: dict[Role, int] = {}
    entities: dict[tuple[int, str], int] = {}
    parts = []
    for table, columns in zip(tables, cells, strict=True):
        relation, filled = relations.index(table.relation), table.code != EMPTY
        role, entity = np.empty_like(table.code), np.empty_like(table.code)
        for j, (name, (local, labels)) in enumerate(zip(table.columns, columns, strict=True)):
            kind = kinds.index(type_of[name])
            ids = [entities.setdefault((kind, label), len(entities)) for label in labels]
            role[:, j] = roles.setdefault(Role(name, relation, kind), len(roles))
            entity[filled[:, j], j] = np.array(ids, np.int64)[local]
        arity = filled.sum(1)[filled.any(1)]
        parts.append((np.full(len(arity), relation), arity, role[filled], entity[filled]))

    entity_types, entity_labels = zip(*entities, strict=True)
    words = Vocabulary(
        "table", tuple(relations), tuple(roles), tuple(kinds), entity_labels, entity_types
    )
    fact_relation, arity, role, entity = map(np.concatenate, zip(*parts, strict=True))
    if alone := np.count_nonzero(arity == 1):
        notes.append(f"Rows with a single cell, each read as a fact of one slot: {alone:,}.")
    return KnowledgeBase(words, fact_relation, pointers(arity), role, entity, (*notes, *joined))
