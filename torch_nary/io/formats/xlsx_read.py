"""Reading a workbook's sheets as tables.

Only the cells that hold something are kept, so a stray one far from the table costs nothing.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from openpyxl.utils.datetime import from_ISO8601
from openpyxl.utils.escape import unescape

from torch_nary.data import clean
from torch_nary.data.limits import CELL_BYTES, check_unpacked
from torch_nary.errors import InputError, unknown
from torch_nary.io.formats.rows import EMPTY, Matrix, as_array, encode
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.table import NoTableError, Table
from torch_nary.io.formats.text import Origin, read_bytes
from torch_nary.io.formats.values import as_text
from torch_nary.io.formats.xlsx_cells import Content, Worksheet
from torch_nary.io.formats.xlsx_package import Package, reporting_damage
from torch_nary.io.options import Options


def read_workbook(path: Path, options: Options) -> list[Table]:
    """The sheets that ``options`` names, or else the visible ones that hold a table."""
    tables, notes, names, data = [], [], options.sheets, read_bytes(path)
    with reporting_damage(str(path)):
        package = Package(str(path), data)
        sheets = {clean(entry.name): entry for entry in package.sheets}
        part = package.parts.get("sharedStrings", "")
        items = package.stream(package.read(part), "si") if part in package.members else ()
        strings = [package.text_of(item) for item in items]
    for name in names or sheets:
        if name not in sheets:
            raise unknown("sheet", name, sheets)
        if not names and not sheets[name].visible:
            notes.append(f"Skipped the hidden sheet {name!r} of {path}.")
            continue
        try:
            with reporting_damage(str(path)):
                sheet = Worksheet.read(package, sheets[name])
                values = [_value(content, package, strings) for content in sheet.contents]
            table = _as_table(sheet, values, options)
            if len(sheets) > 1 and not names:
                table.check_width()
            tables.append(table)
        except NoTableError:
            if names or len(sheets) == 1:
                raise
            notes.append(f"Skipped the sheet {name!r} of {path}, which holds no table.")
        except InputError as error:
            hint = " To do without this sheet, name the others with sheets= (--sheet)."
            raise InputError(f"{error}{hint if len(sheets) > 1 else ''}") from None
    if not tables:
        raise InputError(f"{path} has no visible sheet with two columns and a row of facts.")
    return [replace(tables[0], notes=(*notes, *tables[0].notes)), *tables[1:]]


def _as_table(sheet: Worksheet, values: list[Any], options: Options) -> Table:
    name = sheet.entry.name
    origin = Origin(f"{sheet.package.name} (sheet {name!r})")
    values = [*values, ""]  # Index -1 is an empty cell.
    code, labels = encode(as_array([as_text(value) for value in values], origin))
    if not (used := code[sheet.content] != EMPTY).any():
        raise NoTableError(f"{origin.name} is empty.")
    rows, width = np.unique(sheet.row[used]), sheet.column[used].max() + 1

    def cells(rows: np.ndarray) -> np.ndarray:
        """``[rows, width]`` indices in ``values``."""
        hint = "Remove the cells that lie far from its table."
        check_unpacked(origin.name, sheet.package.size, CELL_BYTES * len(rows) * width, hint)
        index = np.full((len(rows), width), -1, order="F")
        at = np.isin(sheet.row, rows) & (sheet.column < width)
        index[rows.searchsorted(sheet.row[at]), sheet.column[at]] = sheet.content[at]
        for top, left, bottom, _ in sheet.merges:  # A cell that spans rows is in each of them.
            start, stop = rows.searchsorted([top, bottom + 1])
            if left < width and start < stop and rows[start] == top:
                index[start:stop, left] = index[start, left]
        return index

    def whole(top: int) -> Sheet:
        saved = np.array(values, object)[cells(np.arange(rows[-1] + 1))]
        return Sheet.of(name, saved[:top].tolist(), saved[top:], sheet)

    matrix = Matrix.of(origin, rows, rows + 1, code[cells(rows)], labels)
    table = Table.from_matrix(matrix, clean(name), options, whole)
    first = int(table.line[0] - 1 - table.row[0])  # The sheet's row at which the body starts.
    unsaved = sheet.where([c.formula and not c.text and c.kind != "str" for c in sheet.contents])
    notes = []
    if count := np.count_nonzero(unsaved & (sheet.row >= first)):
        notes.append(
            f"Formulas in {origin.name} with no saved value, which are read as empty and never "
            f"filled: {count:,}. A spreadsheet gives them values when it saves the file."
        )
    return replace(table, notes=(*table.notes, *notes), locked=partial(_locked, sheet, first))


def _locked(sheet: Worksheet, first: int, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return sheet.locked(rows + first, columns)


def _value(content: Content, package: Package, strings: list[str]) -> Any:
    """A cell's value. An error, such as ``#N/A``, is its text."""
    kind, style, text, _ = content
    if not text:
        return ""
    if kind in ("s", "str", "inlineStr", "e"):
        text = strings[int(text)] if kind == "s" else text
        if "_x" in text:  # The escapes are UTF-16 code units, so two may make one character.
            return (
                unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            )
        return text
    if kind == "b":
        return text.strip() in ("1", "true")
    if kind == "d":
        return from_ISO8601(text)
    number = int(text) if text.isdecimal() else float(text)
    whole = isinstance(number, float) and number.is_integer()
    return package.shown(int(number) if whole else number, package.format_of(style))
