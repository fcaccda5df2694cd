"""From a table's cells to labels: several values, whole numbers and bins."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from torch_nary.data import clean
from torch_nary.data.ragged import expand, pointers
from torch_nary.data.schema import WHOLE, Schema, number_in
from torch_nary.errors import InputError, quoted
from torch_nary.io.rows import EMPTY
from torch_nary.io.table import LIST, Table
from torch_nary.io.untyped import number


class Column(NamedTuple):
    """A column's values: the ``row`` of each, and its index in ``labels``, which may repeat."""

    name: str
    row: np.ndarray
    value: np.ndarray
    labels: Sequence[str]
    notes: tuple[str, ...] = ()


def without_missing(table: Table, schema: Schema) -> Table:
    """The table with the labels that stand for an empty cell made empty."""
    if not schema.missing:
        return table
    absent = np.array([label in schema.missing for label in table.labels])
    return replace(table, code=np.where(absent[table.code], EMPTY, table.code))


def read_column(table: Table, name: str, schema: Schema) -> Column:
    """The labels in one column."""
    code = table.code[:, table.columns.index(name)]
    row = np.flatnonzero(code)
    value, labels = number(code[row], table.labels)
    if name in schema.multi or any(LIST in label for label in labels):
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


def lookalikes(name: str, labels: Collection[str]) -> str | None:
    """A note on a column's labels that may be one value typed in two ways."""
    first: dict[str, str] = {}
    for label in labels:
        key = " ".join(normalize("NFKC", label).casefold().split())
        first[key] = min(first.get(key, label), label)
    if len(first) == len(labels):
        return None
    example = min(set(labels) - set(first.values()))
    return (
        f"Values under {name!r} that differ from another only in case or spacing, and stay apart: "
        f"{len(labels) - len(first):,}, such as {quoted(example)}."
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
            columns = [read_column(t, name, plain) for t in tables if name in t.columns]
            values = np.concatenate(
                [np.array([number_in(name, x) for x in c.labels])[c.value] for c in columns]
            )
            shares = np.linspace(0, 1, min(given, len(values)) + 1)[1:-1]
            given = np.quantile(values, shares, method="higher").tolist() if len(values) else []
        if not len(given) or not np.isfinite(given).all():
            raise InputError(f"The bins of {name!r} need finite edges, or numbers to make them of.")
        bins[name] = np.unique(np.array(given, float)).tolist()
    return replace(schema, bins=bins)
