"""A table's empty cells, as queries to a model."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from torch_nary.data import KnowledgeBase, Vocabulary
from torch_nary.data.align import matching_table
from torch_nary.data.ragged import expand, pointers
from torch_nary.data.roles import count_missing
from torch_nary.errors import InputError, quoted, unknown
from torch_nary.io.formats.rows import EMPTY
from torch_nary.io.formats.table import Table
from torch_nary.io.layouts.columns import by_row, read_column
from torch_nary.io.layouts.missing import without_missing


class Blanks(NamedTuple):
    """A table's empty cells.

    Attributes:
        queries: A fact per cell, whose first slot is the open one.
        rows: What the model knows of each row that is not empty.
        row: Each cell's row in the body of the table's sheet.
        place: Each cell's column there.
    """

    queries: KnowledgeBase
    rows: KnowledgeBase
    row: np.ndarray
    place: np.ndarray


def find_blanks(
    table: Table, words: Vocabulary, needed: np.ndarray, beside: Collection[str]
) -> tuple[Blanks, list[str]]:
    """The cells that a model can fill, and notes on what it cannot use.

    Args:
        table: Its columns choose the relation, unless one of them names it.
        words: The model's vocabulary.
        needed: A mask of the roles that a query must have. It covers those trained on.
        beside: The names of the tables that came with this one.
    """
    table, column = without_missing(table, words.schema), words.schema.relation_column
    names = {role.name for role in words.roles[: len(needed)]}
    relations = {name: i for i, name in enumerate(words.relations)}
    notes, found = [], []
    if unused := [name for name in table.columns if name not in names and name != column]:
        notes.append(f"Copied, and not used: {', '.join(map(quoted, unused))}.")
    for part in table.by_relation(column):
        known = [name for name in part.columns if name in names]
        if (name := part.relation) not in relations:
            name = matching_table(words, name, known or part.columns, beside)
        if (relation := relations.get(name)) is None:
            notes.append(f"{unknown('relation', name, words.relations)} Its rows stay as they are.")
            continue
        roles = {n: r for n, r in words.roles_of(relation).items() if r < len(needed)}
        if (part := part.with_columns(roles.__contains__)).columns:
            role = np.array([roles[name] for name in part.columns])
            found.append(_blanks(part, words, relation, role, notes))
    if not found:
        raise InputError(" ".join([f"{table.origin.name} matches no known relation.", *notes]))
    parts = list(zip(*found, strict=True))
    queries, rows = (KnowledgeBase.joined(*facts) for facts in parts[:2])
    row, place = map(np.concatenate, parts[2:])
    needed = np.pad(needed, (0, len(words.roles) - len(needed)))
    if not (whole := count_missing(queries, np.arange(len(queries)), needed) == 0).all():
        notes.append(
            f"Cells that stay empty because this model needs all the rest of their row: "
            f"{np.count_nonzero(~whole):,}. The default model does not."
        )
    return Blanks(queries.select(whole), rows, row[whole], place[whole]), notes


def _blanks(
    table: Table, words: Vocabulary, relation: int, roles: np.ndarray, notes: list[str]
) -> Blanks:
    slots = [
        _given(table, name, words, r, notes) for name, r in zip(table.columns, roles, strict=True)
    ]
    arity, role, entity = by_row(slots, len(table.code))

    def facts(arity: np.ndarray, role: np.ndarray, entity: np.ndarray) -> KnowledgeBase:
        return KnowledgeBase(words, np.full(len(arity), relation), pointers(arity), role, entity)

    open_row, column = np.nonzero((table.code == EMPTY) & table.code.any(1, keepdims=True))
    visible = expand(pointers(arity)[open_row], arity[open_row])[1]
    at = pointers(arity[open_row])[:-1]
    anyone = np.array([words.candidates[kind][0] for kind in words.role_type[roles]])
    queries = facts(
        arity[open_row] + 1,
        np.insert(role[visible], at, roles[column]),
        np.insert(entity[visible], at, anyone[column]),
    )
    return Blanks(
        queries, facts(arity[arity > 0], role, entity), table.row[open_row], table.place[column]
    )


def _given(
    table: Table, name: str, words: Vocabulary, role: int, notes: list[str]
) -> tuple[int, np.ndarray, np.ndarray]:
    """The role, and the row and entity of each of a column's values that the model knows."""
    _, row, value, labels, _ = read_column(table, name, words.schema)
    kind = words.roles[role].type
    ids = [words.entity_ids.get((kind, words.spelling(kind, label)), -1) for label in labels]
    entity = np.array(ids, np.int64)[value]
    if (new := entity < 0).any():
        notes.append(
            f"Values under {name!r} that the model does not know, and does without: "
            f"{new.sum():,}, such as {quoted(labels[value[new.argmax()]])}."
        )
    return role, row[~new], entity[~new]
