"""A table's empty cells, as queries to a model."""

from collections import Counter
from collections.abc import Collection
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

    blind, shown = cells.queries.size == 0, cells.queries.with_nearest_values()
    for query, given, _ in cells.queries.novel_slots():
        blind[query] &= vocabulary.roles[given].type not in vocabulary.forms
    if len(lost := np.unique(cells.row[blind])):
        notes.append(
            f"Rows that stay as they are, since no other row has their values: {len(lost):,}."
        )
    needed = np.pad(needed, (0, len(vocabulary.roles) - len(needed)))
    if (partial := (count_missing(shown, needed) > 0) & ~blind).any():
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
    vocabulary, share = context.train.vocabulary, filled_share(context.train)
    text = np.isin(vocabulary.role_type, list(vocabulary.forms)) & ~vocabulary.measured
    optional = ((share < _OPTIONAL) & ~text)[queries.open_role]
    for name, cells in Counter(roles[role].name for role in queries.open_role[optional]).items():
        notes.append(
            f"The column {name!r} is empty in most of the fitted rows, so it counts as optional. "
            f"Cells that stay empty: {cells:,}. Name it with fill= (--fill) to fill them."
        )
    return ~optional & ~text[queries.open_role]


def _cells(
    table: Table, context: Context, relation: int, roles: np.ndarray, notes: list[str]
) -> MissingCells:
    """A row's labels are visible if another row has them too, and are otherwise novel."""
    vocabulary, count, labels = context.vocabulary, len(table.code), list[str]()
    columns = [
        _given(table, name, vocabulary, r, labels, notes)
        for name, r in zip(table.columns, roles, strict=True)
    ]
    arity, role, entity = by_row(columns, count)
    ptr, owner, known = (
        pointers(arity),
        np.arange(count).repeat(arity),
        entity < len(vocabulary.entities),
    )
    size = np.bincount(owner[known], minlength=count)
    some = np.flatnonzero(size)
    arrays = (np.full(len(some), relation), pointers(size[some]), role[known], entity[known])
    check_limits(rows := KnowledgeBase(vocabulary, *arrays))

    # The model may have been fitted on this very row, which says nothing about its empty cells.
    own, index = np.zeros(count), context.indexes.rows
    fact = index.lookup.find(rows.keys)
    own[some] = np.append(index.kb.count, 0)[fact] * (rows.arity > 1) * (size == arity)[some]
    alone = ~known | (index.degree[entity * known] <= own[owner] * (1 + 1e-9))
    if not context.trained.accepts_partial:  # Such a model keeps all of a row's labels, or none.
        usable = np.bincount(owner, ~alone | vocabulary.measured[role], count) > 0
        alone = ~known | ~usable[owner]

    row, column = np.nonzero(table.fillable() & table.code.any(1, keepdims=True))
    query, slot = expand(ptr[row], arity[row])
    slots = (pointers(arity[row]), role[slot], entity[slot])
    queries = QueryBatch.asking(vocabulary, np.full(len(row), relation), roles[column], *slots)
    queries = queries.without_unseen(alone[slot])
    experts = context.evidence and context.evidence.values
    novel = (alone & (vocabulary.measured[role] | bool(experts)))[slot]
    spelt = np.array([*vocabulary.entities, *labels], object)[entity[slot[novel]]]
    named = zip(query[novel].tolist(), role[slot[novel]].tolist(), spelt, strict=True)
    return MissingCells(queries.with_novel(list(named)), table.row[row], table.place[column])


def _given(
    table: Table, name: str, vocabulary: Vocabulary, role: int, new: list[str], notes: list[str]
) -> tuple[int, np.ndarray, np.ndarray]:
    """The role, and the row and entity of each of a column's values.

    An unknown label joins the ``new`` ones, whose ids follow those of the vocabulary.
    """
    _, row, value, labels, _ = read_column(table, name, vocabulary.schema)
    kind = vocabulary.roles[role].type
    spelt, first = vocabulary.spellings(kind, labels), len(vocabulary.entities)
    ids = np.array([vocabulary.entity_ids.get((kind, label), -1) for label in spelt], np.int64)
    unknown_ = np.flatnonzero(unused := ids < 0)
    ids[unknown_] = first + len(new) + np.arange(len(unknown_))
    new += [spelt[i] for i in unknown_]
    if form := vocabulary.forms.get(kind):
        unused &= np.isnan(form.read(spelt)) & bool(form.style)
    if (unused := unused[value]).any():
        notes.append(
            f"Values under {name!r} that the model does not know, and does without: "
            f"{unused.sum():,}, such as {quoted(labels[value[unused.argmax()]])}."
        )
    return role, row, ids[value]
