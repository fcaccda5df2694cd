"""A user's questions, from labels to a batch of queries."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from torch_nary.context import Context
from torch_nary.data import QueryBatch, Vocabulary, clean
from torch_nary.data.ragged import pointers
from torch_nary.errors import InputError, quoted
from torch_nary.io import Options
from torch_nary.io.formats.table import Table
from torch_nary.io.formats.values import LISTS, as_text
from torch_nary.io.layouts.columns import read_column
from torch_nary.io.layouts.missing import empty_labels, without_missing
from torch_nary.io.sources import open_source

Given: TypeAlias = Mapping[str, Any] | Iterable[tuple[str, Any]]
"""One question's slots: a mapping from role to label or to a list of labels, or pairs."""


class Questions(NamedTuple):
    """What ``predict`` is asked.

    Attributes:
        queries: They open the first of the ``open_roles``.
        names: What the user calls each query, if they are many.
        among: The only entities to list, if not all.
    """

    queries: QueryBatch
    open_roles: list[int]
    names: np.ndarray | None
    among: np.ndarray | None


def read_questions(
    context: Context,
    relation: str,
    roles: Sequence[str],
    given: "Given | pd.DataFrame | Sequence[Given]",
    among: Iterable[str] | None,
) -> Questions:
    """Refuses unknown labels, and questions that the model cannot take.

    Cells are read as the model's were, and an empty one is an absent slot. Of many queries, the
    columns that are asked for are passed over, and so are those that ``fit`` left out.
    """
    vocabulary = context.vocabulary
    relation_id = vocabulary.relation_id(relation)
    role_id = cache(lambda name: vocabulary.role_id(relation_id, name))
    entity_id = cache(vocabulary.entity_id)
    if not (open_roles := [role_id(name) for name in roles]):
        raise InputError("Name at least one role to fill.")
    for role in open_roles:
        if not vocabulary.num_candidates[role]:
            raise InputError(
                f"No entity is known that could fill the role {vocabulary.roles[role].name!r}."
            )

    schema = vocabulary.schema
    unused = {*map(clean, roles), *schema.left_out, schema.relation_column, schema.count_column}
    if not isinstance(given, pd.DataFrame):  # A mapping's other values in the open role are given.
        repeated = np.flatnonzero(context.trained.repeated_roles) if not schema.multi else ()
        unused -= {vocabulary.roles[role].name for role in open_roles if role in repeated}
    names, rows = _as_rows(given, unused)
    empty, slots = cache(lambda name: empty_labels(schema, name)), list[list[tuple[int, int]]]()

    novel: list[tuple[int, int, str]] = []

    def entities(role: int, labels: list[str]) -> list[int]:
        name, _, kind = vocabulary.roles[role]
        if mark := schema.multi.get(name):
            labels = [part for label in labels for part in map(clean, label.split(mark)) if part]
        labels = [label for label in labels if label not in empty(name)]
        if form := vocabulary.forms.get(kind):
            labels = vocabulary.spellings(kind, [clean(label) for label in labels])
            new = [x for x in labels if (kind, x) not in vocabulary.entity_ids]
            new = list(compress(new, np.isfinite(form.read(new)) | (not form.style)))
            novel.extend((len(slots), role, label) for label in new)
            labels = [label for label in labels if label not in new]
        return [entity_id(role, label) for label in labels]

    for i, pairs in enumerate(rows):
        try:
            named = ((role_id(name), own) for name, held in pairs if (own := _labels(held)))
            slots.append(sorted((role, e) for role, own in named for e in entities(role, own)))
        except InputError as error:
            raise error if names is None else InputError(f"Query {names[i]}: {error}") from None
    ptr, count = pointers(np.array([len(own) for own in slots], np.int64)), len(slots)
    visible = np.array([slot for own in slots for slot in own], np.int64).reshape(-1, 2).T
    ids = (np.full(count, relation_id), np.full(count, open_roles[0]))
    queries = QueryBatch.asking(vocabulary, *ids, ptr, *visible)
    shapes = [[role for role, _ in own] for own in slots]
    for query, role, _ in novel:
        shapes[query].append(role)
        queries.unseen[query] += 1
    queries = queries.with_novel(novel)
    for shape in set(map(tuple, shapes)):
        _check(context, relation_id, [*open_roles, *shape])
    if among is None:
        return Questions(queries, open_roles, names, None)
    if open_roles[1:]:
        raise InputError("among= goes with one open role.")
    labels = _labels(among if isinstance(among, str) else list(among))
    return Questions(
        queries, open_roles, names, np.array([entity_id(open_roles[0], x) for x in labels])
    )


def _as_rows(given: Any, unused: Collection[str | None]) -> tuple[np.ndarray | None, list[Any]]:
    """The names of the queries, if they are many, and each one's (role, value) pairs."""
    if isinstance(given, pd.DataFrame):
        columns = [name for name in given if clean(name) not in unused]
        cells = given[columns].to_numpy(object).tolist()
        return given.index.to_numpy(), [zip(columns, row, strict=True) for row in cells]
    if isinstance(given, Mapping | pd.Series):
        return None, [given.items()]
    rows = list(given) if isinstance(given, Iterable) else [given]
    if all(isinstance(row, tuple | list) and len(row) == 2 and np.isscalar(row[0]) for row in rows):
        return None, [rows]
    if all(isinstance(row, Mapping | pd.Series) for row in rows):
        used = cache(lambda name: clean(name) not in unused)
        return np.arange(len(rows)), [[pair for pair in r.items() if used(pair[0])] for r in rows]
    raise InputError(
        "given must be a mapping from role to label, (role, label) pairs, a list of mappings "
        f"or a DataFrame, not {quoted(repr(given))}."
    )


def read_queries(path: Path, vocabulary: Vocabulary) -> pd.DataFrame:
    """A file's rows as questions, each named by its line. Cells are read as the model's were."""
    table, *more = open_source(path, Options(layout="table"))
    if more or not isinstance(table, Table):
        raise InputError(f"{path} must hold one table, whose columns are roles.")
    table, cells = without_missing(table, vocabulary.schema), {}
    for name in table.columns:
        _, row, value, labels, _ = read_column(table, name, vocabulary.schema)
        cells[name] = (
            pd.Series(np.array(labels, object)[value], table.line[row]).groupby(level=0).agg(list)
        )
    return pd.DataFrame(cells, table.line)


def free_name(role: str, taken: Collection[str]) -> str:
    """A role's name as that of a result's column. An apostrophe sets it apart from the others."""
    while role in taken or role in ("relation", "score", "probability", "rows", "evidence"):
        role += "'"
    return role


def _labels(held: Any) -> list[str]:
    if isinstance(held, str):
        return [held] if held else []
    return [text for text in map(as_text, held if isinstance(held, LISTS) else [held]) if text]


def _check(context: Context, relation: int, roles: list[int]) -> None:
    """Refuses what the model has no weights for, and roles that repeat or are missing."""
    vocabulary, trained, model = context.vocabulary, context.train.vocabulary, context.trained
    if relation >= len(trained.relations) or max(roles) >= len(trained.roles):
        new = vocabulary.roles[max(roles)].name
        new = vocabulary.relations[relation] if relation >= len(trained.relations) else new
        raise InputError(f"{new!r} occurs only in added facts. Fit a new model to ask about it.")
    for role in roles:
        if roles.count(role) > 1 and not model.repeated_roles[role]:
            raise InputError(f"The role {vocabulary.roles[role].name!r} is named more than once.")
    needed = (role for role in trained.own_roles.get(relation, ()) if model.needed_roles[role])
    if missing := [vocabulary.roles[role].name for role in needed if role not in roles]:
        head = model.model.head
        remedy = "fit with partial_queries=0.1" if head.accepts_partial else "use the default model"
        raise InputError(
            f"{type(head).__name__} needs every role. "
            f"Give {', '.join(map(repr, missing))} too, or {remedy}."
        )
