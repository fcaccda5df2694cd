"""Spreadsheets: each sheet is a table."""

import io
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from torch_nary.data import clean
from torch_nary.errors import InputError, unknown
from torch_nary.io.formats.frames import as_text
from torch_nary.io.formats.rows import Grid, Rows
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.table import NoTableError, Table
from torch_nary.io.formats.text import Origin, read_bytes
from torch_nary.io.options import Options


def read_workbook(path: Path, options: Options) -> list[Table]:
    """The sheets that ``options`` names, or else the visible ones that hold a table."""
    tables, notes = [], []
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(read_bytes(path)))
        sheets = {
            clean(s.name): s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet
        }
        for name in options.sheets or sheets:
            if name not in sheets:
                raise unknown("sheet", name, sheets)
            if not options.sheets and sheets[name].visible != SheetVisibleEnum.Visible:
                notes.append(f"Skipped the hidden sheet {name!r} of {path}.")
                continue
            try:
                sheet = book.get_sheet_by_name(sheets[name].name, load_merged_cells=True)
                tables.append(_read_sheet(path, sheet, options))
            except NoTableError:
                if options.sheets or len(sheets) == 1:
                    raise
                notes.append(f"Skipped the sheet {name!r} of {path}, which holds no table.")
            except InputError as error:
                hint = " To do without this sheet, name the others with sheets= (--sheet)."
                raise InputError(f"{error}{hint if len(sheets) > 1 else ''}") from None
    except CalamineError as error:
        raise InputError(f"{path} is damaged, locked or not a workbook: {error}") from None
    if not tables:
        raise InputError(f"{path} has no visible sheet with two columns and a row of facts.")
    return [replace(tables[0], notes=(*notes, *tables[0].notes)), *tables[1:]]


def _read_sheet(path: Path, sheet: CalamineSheet, options: Options) -> Table:
    origin = Origin(f"{path} (sheet {sheet.name!r})")
    saved = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    values = [[_as_shown(cell) for cell in row] for row in saved]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in values[top + 1 : bottom + 1]:  # A cell that spans rows is in each of them.
            row[left : left + 1] = values[top][left : left + 1]
    texts = [[as_text(value) for value in row] for row in values]
    if not any(text.strip() for row in texts for text in row):
        raise NoTableError(f"{origin.name} is empty.")
    rows = Rows.of(Grid.of(origin, texts, range(1, len(texts) + 1)))
    whole = partial(Sheet.of, sheet.name, values, source=path)
    return Table.from_rows(rows, clean(sheet.name), options, whole)


def _as_shown(cell: Any) -> Any:
    """A workbook keeps every number as a float."""
    if isinstance(cell, CellError):
        return cell.value
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
