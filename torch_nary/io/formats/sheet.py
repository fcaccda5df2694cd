"""A table as it was saved, and filling its cells, so that it is written with no other change."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from torch_nary.data import clean
from torch_nary.data.schema import as_number
from torch_nary.io.formats.delimited import Delimited
from torch_nary.io.formats.values import as_text

_ISO = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True)
class Sheet:
    """Every cell of a table, used or not.

    Attributes:
        name: The sheet's name, or the file's stem.
        body: The rows below the header, empty ones too, with the header's cells as its columns.
        above: The rows above the header.
        source: What the format's reader kept of the file, for its writer to copy.
        index: The columns that were a DataFrame's index.
        changed: The cells that are not the source's, as rows of ``body`` by column position. Row -1
            is the header, which only an added column has.
        doubted: The rows and positions of other cells that a workbook is to highlight.
    """

    name: str
    body: pd.DataFrame
    above: list[list[Any]] = field(default_factory=list)
    source: object = None
    index: list[Any] = field(default_factory=list)
    changed: dict[int, list[int]] = field(default_factory=dict)
    doubted: list[tuple[int, int]] = field(default_factory=list)

    @classmethod
    def of(cls, name: str, above: list[list[Any]], cells: np.ndarray, source: object) -> Self:
        """From ``[rows, columns]`` objects, whose first row is the header."""
        return cls(name, pd.DataFrame(cells[1:], columns=[*cells[0]], dtype=object), above, source)

    def named_body(self) -> pd.DataFrame:
        """A copy of the body in which every column has a name."""
        names = [str(name) or f"column {j + 1}" for j, name in enumerate(self.body)]
        return self.body.set_axis(names, axis=1).copy()

    def records(self) -> Iterator[tuple[Any, ...]]:
        """The rows of the body."""
        return zip(*(column.array for _, column in self.body.items()), strict=True)

    def rows(self) -> Iterator[Sequence[Any]]:
        """All rows, from the title on."""
        return chain(self.above, [list(self.body.columns)], self.records())

    def changes(self) -> Iterator[tuple[int, int, Any]]:
        """The place among :meth:`rows`, the column and the value of each ``changed`` cell."""
        for j, rows in self.changed.items():
            values = [self.body.columns[j], *self.body.iloc[:, j].array]
            yield from ((len(self.above) + 1 + i, j, values[i + 1]) for i in map(int, rows))


class Cell(NamedTuple):
    """A filled cell, by its position in a sheet's body. A number or a date has an interval."""

    row: int
    label: str
    probability: float
    evidence: str
    low: str = ""
    high: str = ""


def with_cells(sheet: Sheet, cells: Mapping[int, list[Cell]]) -> Sheet:
    """The sheet with these cells, by column. Each such column gains more, at the right."""
    body, changed = sheet.body.copy(), dict(sheet.changed)
    for place in sorted(map(int, cells)):
        rows, labels, chances, evidence, *ends = map(list, zip(*cells[place], strict=True))
        column = body.iloc[:, place]
        typed = not isinstance(sheet.source, Delimited)
        # In a column with nothing to go by, a value with an interval is a date or a number.
        usual = str if not ends[0][0] else datetime if _ISO.match(ends[0][0]) else int
        body.isetitem(place, _filled(column, rows, labels, typed, usual if typed else str))  # type: ignore[arg-type]
        changed[place] = [*changed.get(place, ()), *rows]
        rounded = [round(p, 4) or float(f"{p:.1g}") for p in map(float, chances)]
        added = {"probability": rounded, "evidence": evidence}
        if any(ends[0]):
            low, high = (
                _filled(column, rows, end, typed, usual if typed else str).array[rows]
                for end in ends
            )
            added = {"low": low, "high": high} | added
        for what, values in added.items():
            name = f"{clean(column.name)} {what}"
            while name in body.columns:
                name += "'"
            changed[body.shape[1]] = [-1, *rows]
            body[name] = pd.Series(values, rows).reindex(range(len(body))).array
    return replace(sheet, body=body, changed=changed)


def with_mends(sheet: Sheet, labels: Mapping[tuple[int, int], str]) -> Sheet:
    """The sheet with these labels in place of what stood in their rows and positions."""
    body, changed = sheet.body.copy(), dict[int, list[int]]()
    for row, place in labels:
        changed.setdefault(place, []).append(row)
    for place, rows in changed.items():
        own, typed = [labels[row, place] for row in rows], not isinstance(sheet.source, Delimited)
        body.isetitem(place, _filled(body.iloc[:, place], rows, own, typed))  # type: ignore[arg-type]
    return replace(sheet, body=body, changed=changed)


def _filled(
    column: pd.Series, rows: list[int], labels: Sequence[str], typed: bool, usual: type = str
) -> pd.Series:
    """The column with these labels, as values of the kind that it mostly holds."""
    values = column.to_numpy(object, copy=True)
    held = {clean(as_text(value)): value for value in np.delete(values, rows)} if typed else {}
    held.pop("", None)
    kinds = Counter(int if type(value) is float else type(value) for value in held.values())
    kind = max(kinds, key=lambda kind: (kinds[kind], kind is not str), default=usual)
    for row, label in zip(rows, labels, strict=True):
        values[row] = _typed(label, kind) if label not in held else held[label]
    result = pd.Series(values, column.index, dtype=object)
    try:
        kept = result.astype(column.dtype)
    except (TypeError, ValueError, OverflowError):
        return result
    if column.dtype.kind == "f" and usual is int and all(type(x) is not str for x in values[rows]):
        return kept  # An estimate needs no more digits than its column has.
    # A cast may also round a value, or lose one that is not among a column's categories.
    return kept if (kept.iloc[rows].astype(object) == result.iloc[rows]).all() else result


def _typed(label: str, kind: type) -> Any:
    """The value of this kind that a label spells, or else the label."""
    if kind in (list, np.ndarray):
        return [label]
    with suppress(ValueError, ArithmeticError):
        if kind is Decimal and format(Decimal(label), "f") == label:
            return Decimal(label)
        if kind is int and (number := as_number(label)) is not None:
            whole = label.removeprefix("-").isdigit()
            return number if not whole else int(label) if str(int(label)) == label else label
        if kind is time:
            return time.fromisoformat(label)
        if issubclass(kind, date) and as_text(
            moment := datetime.fromisoformat(label)
        ) == label.removesuffix(" 00:00:00"):
            return moment.date() if kind is date and " " not in label else moment
    return label
