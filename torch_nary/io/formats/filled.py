"""A sheet with answers in its empty cells, and with columns for their probability and evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from torch_nary.data import clean
from torch_nary.data.schema import as_number
from torch_nary.io.formats.frames import as_text
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.text import Text


class Cell(NamedTuple):
    """A filled cell, by its position in a sheet's body."""

    row: int
    label: str
    probability: float
    evidence: str


def with_cells(sheet: Sheet, cells: Mapping[int, list[Cell]]) -> Sheet:
    """Each column that has filled cells gains two more, at the table's right."""
    body, changed = sheet.body.copy(), {}
    for place in sorted(cells):
        rows, labels, chances, evidence = map(list, zip(*cells[place], strict=True))
        column = body.iloc[:, place]
        typed = not isinstance(sheet.source, Text)
        body.isetitem(place, _filled(column, rows, labels, typed))  # type: ignore[arg-type]
        changed[place] = rows
        for what, values in (("probability", np.round(chances, 4)), ("evidence", evidence)):
            name = f"{clean(column.name)} {what}"
            while name in body.columns:
                name += "'"
            changed[body.shape[1]] = [-1, *rows]
            body[name] = pd.Series(values, rows).reindex(range(len(body))).array
    return replace(sheet, body=body, changed=changed)


def _filled(column: pd.Series, rows: list[int], labels: Sequence[str], typed: bool) -> pd.Series:
    """The column with these labels, as values of the kind that it already holds."""
    values = column.to_numpy(object, copy=True)
    held = {clean(as_text(value)): value for value in values} if typed else {}
    held.pop("", None)
    kinds = {type(value) for value in held.values()}
    for row, label in zip(rows, labels, strict=True):
        value = held.get(label, held.get(f"{label}.0", label))
        if value is label and kinds and kinds <= {int, float} and as_number(label) is not None:
            value = int(label) if label.removeprefix("-").isdigit() else as_number(label)
        values[row] = [label] if kinds and kinds <= {list, np.ndarray} else value
    result = pd.Series(values, column.index, dtype=object)
    try:
        kept = result.astype(column.dtype)
    except (TypeError, ValueError):
        return result
    # A cast may also round a value, or lose one that is not among a column's categories.
    return kept if (kept.iloc[rows].astype(object) == result.iloc[rows]).all() else result
