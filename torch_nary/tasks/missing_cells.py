"""A table's empty cells, as queries to a model."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from torch_nary.context import Context
from torch_nary.data import KnowledgeBase, QueryBatch, Vocabulary
from torch_nary.data.align import matching_table
from torch_nary.data.limits import check_limits
from torch_nary.data.ragged import expand, pointers
from torch_nary.data.roles import count_missing, filled_share
from torch_nary.errors import InputError, quoted, unknown
from torch_nary.io.formats.rows import EMPTY
from torch_nary.io.formats.table import Table
from torch_nary.io.layouts.columns import by_row, read_column
from torch_nary.io.layouts.missing import without_missing

_OPTIONAL = 0.5  # A column that fewer of the fitted rows have than this is optional.


class MissingCells(NamedTuple):
    """A query for each cell, with the cell's ``row`` and column ``place`` in its sheet's body."""

    queries: QueryBatch
    row: np.ndarray
    place: np.ndarray

    def select(self, cells: np.ndarray) -> "MissingCells":
        return MissingCells(self.queries.select(cells), self.row[cells], self.place[cells])


def find_missing_cells(
    table: Table, context: Context, fill: Collection[str] | None, beside: Collection[str]
) -> tuple[MissingCells, list[str]]:
    """The cells that a model should fill, and notes on the others.

    Args:
        table: Its columns choose the relation, unless one of them names it.
        context: The model and its rows.
        fill: The columns to fill. By default, all but the optional ones.
        beside: The names of the tables that came with this one.
    """
    vocabulary, needed = context.vocabulary, context.trained.needed_roles
    table, column = without_missing(table, vocabulary.schema), vocabulary.schema.relation_column
    names = {role.name for role in vocabulary.roles[: len(needed)]}
    relations = {name: i for i, name in enumerate(vocabulary.relations)}
    notes, found = list(table.notes), []
    if unused := [
        name
        for name in table.columns
        if name not in {*names, column, vocabulary.schema.count_column}
    ]:
        notes.append(f"Copied, and not used: {', '.join(map(quoted, unused))}.")
    if column in table.columns:
        named = table.code[:, table.columns.index(column)] != EMPTY
        if bare := np.count_nonzero(table.code.any(1) & ~named):
            notes.append(f"Rows that stay as they are, with nothing under {column!r}: {bare:,}.")
        table = table.with_rows(named)
    for part in table.by_relation(column):
        known = [name for name in part.columns if name in names]
        if (name := part.relation) not in relations:
            name = matching_table(vocabulary, name, known or part.columns, beside)
        if (relation := relations.get(name)) is None:
            notes.append(
                f"{unknown('relation', name, vocabulary.relations)} Its rows stay as they are."
            )
            continue
        roles = {n: r for n, r in vocabulary.roles_of(relation).items() if r < len(needed)}
        if (part := part.with_columns(roles.__contains__)).columns:
            role = np.array([roles[name] for name in part.columns])
            found.append(_cells(part, context, relation, role, notes))
    if not found:
        raise InputError(" ".join([f"{table.origin.name} matches no known relation.", *notes]))
    queries, row, place = zip(*found, strict=True)
    cells = MissingCells(QueryBatch.joined(*queries), np.concatenate(row), np.concatenate(place))
    cells = cells.select(_wanted(cells.queries, context, fill, notes))

    if len(lost := np.unique(cells.row[blind := cells.queries.size == 0])):
        notes.append(
            f"Rows that stay as they are, since no other row has their values: {len(lost):,}."
        )
    needed = np.pad(needed, (0, len(vocabulary.roles) - len(needed)))
    if (partial := (count_missing(cells.queries, needed) > 0) & ~blind).any():
        notes.append(
            f"Cells that stay empty because this model needs all the rest of their row: "
            f"{partial.sum():,}. The default model does not."
        )
    return cells.select(~blind & ~partial), notes


def _wanted(
    queries: QueryBatch, context: Context, fill: Collection[str] | None, notes: list[str]
) -> np.ndarray:
    """A mask of the cells in the columns to fill."""
    roles = context.train.vocabulary.roles
    if fill is not None:
        return np.array([role.name in fill for role in roles])[queries.open_role]
    share = filled_share(context.train)
    optional = share[queries.open_role] < _OPTIONAL
    for name, cells in Counter(roles[role].name for role in queries.open_role[optional]).items():
        notes.append(
            f"The column {name!r} is empty in most of the fitted rows, so it counts as optional. "
            f"Cells that stay empty: {cells:,}. Name it with fill= (--fill) to fill them."
        )
    return ~optional


def _cells(
    table: Table, context: Context, relation: int, roles: np.ndarray, notes: list[str]
) -> MissingCells:
    """A row's values count as given if another row has them too. With none, it has no slots."""
    vocabulary, count = context.vocabulary, len(table.code)
    columns = [
        _given(table, name, vocabulary, r, notes)
        for name, r in zip(table.columns, roles, strict=True)
    ]
    arity, role, entity = by_row(
        [(r, row[ids >= 0], ids[ids >= 0]) for r, row, ids in columns], count
    )
    unseen = np.bincount(np.concatenate([row[ids < 0] for _, row, ids in columns]), minlength=count)
    ptr, some = pointers(arity), np.flatnonzero(arity)
    rows = KnowledgeBase(
        vocabulary, np.full(len(some), relation), pointers(arity[some]), role, entity
    )
    check_limits(rows)

    # The model may have been fitted on this very row, which says nothing about its empty cells.
    own, index = np.zeros(count), context.indexes.rows
    fact = index.lookup.find(rows.keys)
    own[some] = np.append(index.kb.count, 0)[fact] * (rows.arity > 1) * (unseen[some] == 0)
    alone = index.degree[entity] <= own.repeat(arity) * (1 + 1e-9)

    row, column = np.nonzero(table.fillable() & table.code.any(1, keepdims=True))
    visible = expand(ptr[row], arity[row])[1]
    slots = (pointers(arity[row]), role[visible], entity[visible])
    queries = QueryBatch.asking(vocabulary, np.full(len(row), relation), roles[column], *slots)
    queries, dropped = replace(queries, unseen=unseen[row]), alone[visible]
    if not context.trained.accepts_partial:  # Such a model keeps all of a row's values, or none.
        dropped = (np.bincount(queries.query, ~dropped, len(queries)) == 0)[queries.query]
    return MissingCells(queries.without_unseen(dropped), table.row[row], table.place[column])


def _given(
    table: Table, name: str, vocabulary: Vocabulary, role: int, notes: list[str]
) -> tuple[int, np.ndarray, np.ndarray]:
    """The role, and the row and entity of each of a column's values. An unknown entity is −1."""
    _, row, value, labels, _ = read_column(table, name, vocabulary.schema)
    kind = vocabulary.roles[role].type
    ids = [
        vocabulary.entity_ids.get((kind, vocabulary.spelling(kind, label)), -1) for label in labels
    ]
    entity = np.array(ids, np.int64)[value]
    if (new := entity < 0).any():
        notes.append(
            f"Values under {name!r} that the model does not know, and does without: "
            f"{new.sum():,}, such as {quoted(labels[value[new.argmax()]])}."
        )
    return role, row, entity
