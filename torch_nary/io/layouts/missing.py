"""Markers such as ``N/A`` that stand for an empty cell, and telling them from values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from torch_nary.data.schema import Schema
from torch_nary.io.formats.rows import EMPTY, number
from torch_nary.io.formats.table import Table

_CERTAIN = frozenset(
    "".join(letters)
    for marker in ("n/a", "#n/a", "null", "nan")
    for letters in product(*zip(marker, marker.upper(), strict=True))
)
# Each may be a value, as it is among labels of this form: `NA` beside `EU`, and `-` beside `+`.
_DOUBTFUL = {"NA": re.compile("[A-Z]{2}"), "None": None, "-": re.compile(r"\W{1,3}")}
MARKERS = _CERTAIN.union(_DOUBTFUL)
"""The labels that may be taken for an empty cell without being named."""

_NUMERIC = re.compile(r"\W*+\d[\d\W]*+(?:[eET][\d\W]++Z?)?")  # Amounts, dates and times too.
_SAMPLE = 200  # The labels of a column that are looked at.


def with_markers(schema: Schema, tables: Sequence[Table]) -> Schema:
    """The schema, with what these tables show about the markers that it has not settled.

    One that stands among numbers is an empty cell throughout, except in a column of labels like
    it. Wherever else it occurs, it is a value.
    """
    if schema.markers_as_values is None:
        return schema
    kept = {name: set(markers) for name, markers in schema.markers_as_values.items()}
    unsettled = _DOUBTFUL.keys() - {*schema.missing, *schema.not_missing}
    if not (wanted := [m for m in unsettled if any((t.labels == m).any() for t in tables)]):
        return schema
    columns = [column for table in tables for column in _columns(table, schema)]
    missing = set(schema.missing)
    for marker in wanted:
        shown = any(
            marker in held and marker not in kept.get(name, ()) and _mostly(_NUMERIC, others)
            for name, held, others in columns
        )
        missing |= {marker} if shown else set()
        for name, held, others in columns:
            if _mostly(_DOUBTFUL[marker], others) if shown else marker in held:
                kept.setdefault(name, set()).add(marker)
    values = {name: sorted(markers) for name, markers in kept.items()}
    return replace(schema, missing=sorted(missing), markers_as_values=values)


def empty_labels(schema: Schema, column: str = "") -> set[str]:
    """The labels that stand for an empty cell, in this column if one is named."""
    if schema.markers_as_values is None:
        return set(schema.missing) - set(schema.not_missing)
    values = {*schema.not_missing, *schema.markers_as_values.get(column, ())}
    return {*schema.missing, *_CERTAIN} - values


def without_missing(table: Table, schema: Schema) -> Table:
    """The table with its markers made empty, and with notes on them."""
    schema = with_markers(schema, [table])
    empty, as_values = empty_labels(schema), schema.markers_as_values or {}
    if not (markers := _codes(table, empty.union(*as_values.values()))):
        return table
    code, notes = table.code.copy(), []
    for marker, marker_code in sorted(markers.items()):
        cells = code == marker_code
        is_value = np.array([marker in as_values.get(name, ()) for name in table.columns])
        if names := [table.columns[j] for j in np.flatnonzero(cells.any(0) & is_value)]:
            notes.append(
                f"Read {marker!r} as a value under {', '.join(map(repr, names))}. If it stands "
                "for an empty cell, name it with missing= (--missing)."
            )
        if marker in empty and (cells := cells & ~is_value).any():
            code[cells] = EMPTY
            notes.append(
                f"Cells of {table.origin.name} with {marker!r}, read as empty: {cells.sum():,}. "
                "If it is a value, name it with not_missing= (--not-missing)."
            )
    return replace(table, code=code, notes=(*table.notes, *notes))


def _codes(table: Table, labels: set[str]) -> dict[str, int]:
    """The codes of those labels that the table has."""
    found = np.fromiter(map(labels.__contains__, table.labels), bool, len(table.labels))
    return {table.labels[code]: code for code in np.flatnonzero(found).tolist() if code != EMPTY}


def _columns(table: Table, schema: Schema) -> Iterator[tuple[str, set[str], list[str]]]:
    """Each column's name, its markers, and a sample of its other labels."""
    markers = {"", *MARKERS, *schema.missing}
    for name, code in zip(table.columns, table.code.T, strict=True):
        labels = set(number(code, table.labels)[1])
        others = sorted(labels - markers)
        yield name, labels & markers, others[:: len(others) // _SAMPLE + 1]


def _mostly(form: re.Pattern[str] | None, labels: Sequence[str]) -> bool:
    return bool(form and labels and np.mean([bool(form.fullmatch(x)) for x in labels]) >= 0.9)
