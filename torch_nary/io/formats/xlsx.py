"""Sheets as an Excel workbook, in which no text is a formula."""

import io
import re
from collections.abc import Iterator, Sequence
from datetime import date, time, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from openpyxl import Workbook, load_workbook
from openpyxl.cell import MergedCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.workbook.child import INVALID_TITLE_REGEX

from torch_nary.errors import InputError
from torch_nary.io.formats.frames import as_text
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.table import LIST

_ROWS, _COLUMNS, _TITLE = 1_048_576, 16_384, 31  # Excel's limits.
_EXACT = 10**15  # It rounds larger whole numbers.


def as_workbook(sheets: Sequence[Sheet]) -> bytes:
    """Sheets from an ``.xlsx`` file go into a copy of it, with its styles and its other sheets."""
    source = sheets[0].source
    if isinstance(source, Path) and source.suffix.lower() == ".xlsx":
        # Formulas become their values: openpyxl keeps one or the other, and computes nothing.
        book, copied = load_workbook(source, data_only=True, rich_text=True), True
    else:
        book, copied = Workbook(), False
        book.remove(book.worksheets[0])
    for sheet in sheets:
        if len(sheet.above) + len(sheet.body) >= _ROWS or sheet.body.shape[1] > _COLUMNS:
            raise InputError(f"The table {sheet.name!r} is too large for Excel. Write a .csv file.")
        title = re.sub(INVALID_TITLE_REGEX, "_", sheet.name)[:_TITLE]
        page = book[sheet.name] if copied else book.create_sheet(title)
        for row, column, value in _changed(sheet) if copied else _all(sheet):
            _put(page, row + 1, column + 1, value)
    book.save(out := io.BytesIO())
    return out.getvalue()


def _all(sheet: Sheet) -> Iterator[tuple[int, int, Any]]:
    rows: list[Any] = [
        *sheet.above,
        sheet.body.columns,
        *sheet.body.itertuples(index=False, name=None),
    ]
    return ((i, j, value) for i, row in enumerate(rows) for j, value in enumerate(row))


def _changed(sheet: Sheet) -> Iterator[tuple[int, int, Any]]:
    for j, rows in sheet.changed.items():
        values = [*sheet.body.iloc[:, j], sheet.body.columns[j]]  # Row -1 is the header.
        yield from ((len(sheet.above) + 1 + i, j, values[i]) for i in rows)


def _put(page: Any, row: int, column: int, value: Any) -> None:
    if not (text := as_text(value).replace(LIST, "; ")):
        return
    if isinstance(cell := page.cell(row, column), MergedCell):
        page.unmerge_cells(str(next(r for r in page.merged_cells.ranges if cell.coordinate in r)))
        cell = page.cell(row, column)
    value = value.item() if isinstance(value, np.generic) else value
    is_number = isinstance(value, int | float) and abs(value) < _EXACT
    is_time = isinstance(value, date | time | timedelta) and not getattr(value, "tzinfo", None)
    if is_number or is_time:
        cell.value = value
    else:
        # The format's own escape for the control characters that XML cannot hold.
        cell.value = ILLEGAL_CHARACTERS_RE.sub(lambda c: f"_x{ord(c[0]):04X}_", text)
        cell.data_type = "s"  # openpyxl takes text that starts with = for a formula.
