"""From a table's cells to labels: several values, whole numbers and bins."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_nary.data import clean
from torch_nary.data.ragged import expand, pointers
from torch_nary.data.schema import WHOLE, Schema, number_in
from torch_nary.errors import InputError, quoted
from torch_nary.io.formats.rows import LIST, number
from torch_nary.io.formats.table import Table


class Column(NamedTuple):
    """A column's values: the ``row`` of each, and its index in ``labels``, which may repeat."""

    name: str
    row: np.ndarray
    value: np.ndarray
    labels: Sequence[str]
    notes: tuple[str, ...] = ()


def read_column(table: Table, name: str, schema: Schema) -> Column:
    """The labels in one column."""
    code = table.code[:, table.columns.index(name)]
    row = np.flatnonzero(code)
    value, labels = number(code[row], table.labels)
    if name in schema.multi or LIST in "".join(labels):
        mark = schema.multi.get(name, LIST)
        split = (map(clean, label.replace(mark, LIST).split(LIST)) for label in labels)
        lists = [[part for part in dict.fromkeys(parts) if part] for parts in split]
        count = np.array([len(parts) for parts in lists], np.int64)
        cell, value = expand(pointers(count)[value], count[value])
        row, labels = row[cell], tuple(part for parts in lists for part in parts)

    notes = []
    if all(map(WHOLE.fullmatch, labels)):
        whole = tuple(WHOLE.sub(r"\1", x) if "." in x or "," in x else x for x in labels)
        if whole != labels:
            notes.append(f"Read the column {name} as whole numbers, without their '.0'.")
        labels = whole
    return Column(name, row, value, schema.binned(name, labels), tuple(notes))


def by_row(columns: Sequence[tuple[Any, np.ndarray, np.ndarray]], rows: int) -> list[np.ndarray]:
    """Each row's arity, and the slots' roles and entities, from columns of (role, row, entity)."""
    if all((row[1:] > row[:-1]).all() for _, row, _ in columns):  # No cell has several values.
        roles, entities = np.full((2, len(columns), rows), -1)
        for j, (role, row, entity) in enumerate(columns):
            at = row if len(row) < rows else slice(None)
            roles[j, at], entities[j, at] = role, entity
        used = np.ascontiguousarray((entities >= 0).T)
        return [np.count_nonzero(used, axis=1), roles.T[used], entities.T[used]]
    counts = [np.bincount(row, minlength=rows) for _, row, _ in columns]
    arity = reduce(np.add, counts)
    start, slots = pointers(arity)[:-1], np.empty((2, arity.sum()), np.int64)
    for (role, _, entity), count in zip(columns, counts, strict=True):
        places = expand(start, count)[1] if count.max() > 1 else start[count > 0]
        slots[0, places], slots[1, places] = role, entity
        start += count
    return [arity, *slots]


def lookalikes(name: str, labels: list[str]) -> str | None:
    """A note on a column's labels that may be one value typed in two ways."""
    keys = pc.utf8_lower(pc.utf8_normalize(pa.array(labels, pa.large_string()), "NFKC"))
    keys = pc.dictionary_encode(pc.replace_substring_regex(keys, r"\s+", " ")).indices.to_numpy()
    if not (alike := np.bincount(keys)[keys] > 1).any():
        return None
    example = min(compress(labels, alike))
    return (
        f"Values under {name!r} that differ from another only in case or spacing, and stay apart: "
        f"{alike.sum():,}, such as {quoted(example)}."
    )


def with_bins(
    schema: Schema, wanted: Mapping[str, int | Sequence[float]], tables: Sequence[Table]
) -> Schema:
    """The schema with edges for these columns. A count makes bins that are about equally full."""
    bins = dict(schema.bins)
    for name, given in wanted.items():
        if isinstance(given, int | np.integer):
            if given < 2:
                raise InputError(f"The column {name!r} needs 2 bins or more, not {given}.")
            plain = replace(schema, bins={})
            columns = [(read_column(t, name, plain), t.count) for t in tables if name in t.columns]
            values = [np.array([number_in(name, x) for x in c.labels])[c.value] for c, _ in columns]
            counts = [count[column.row] for column, count in columns]
            given = _edges(np.concatenate([[], *values]), np.concatenate([[], *counts]), given)
        if not len(given) or not np.isfinite(given).all():
            raise InputError(f"The bins of {name!r} need finite edges, or numbers to make them of.")
        bins[name] = np.unique(np.array(given, float)).tolist()
    return replace(schema, bins=bins)


def _edges(values: np.ndarray, count: np.ndarray, bins: int) -> list[float]:
    """NumPy's ``higher`` quantiles of the values, as if each were repeated ``count`` times."""
    if not len(values):
        return []
    order = values.argsort()
    ends = (count[order] / min(count.min(), 1)).cumsum()
    bins = int(min(bins, ends[-1]))
    places = np.ceil(np.arange(1, bins) * (ends[-1] - 1) / bins)
    return values[order][ends.searchsorted(places, "right")].tolist()
