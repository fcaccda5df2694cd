"""Writing workbooks, in which no text is a formula.

New cells go into the XML of a copy of the source, and all else in its archive is copied. A library
that loads and saves a workbook drops what it does not know, such as charts and saved values.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from copy import copy, deepcopy
from datetime import date, datetime, time, timedelta
from functools import cache
from typing import Any
from zipfile import ZipFile

import numpy as np
from lxml import etree
from openpyxl import Workbook
from openpyxl.styles.numbers import BUILTIN_FORMATS_MAX_SIZE, BUILTIN_FORMATS_REVERSE
from openpyxl.utils import get_column_letter, range_boundaries
from openpyxl.utils.datetime import to_excel
from openpyxl.workbook.child import INVALID_TITLE_REGEX
from openpyxl.xml.constants import XLSM, XLSX, XML_NS

from torch_nary.data.limits import MAX_LABEL
from torch_nary.errors import InputError, quoted
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.values import as_one_text
from torch_nary.io.formats.xlsx_cells import Worksheet, numbered_cells, numbered_rows
from torch_nary.io.formats.xlsx_package import COLUMNS, ROWS, Element, Package, reporting_damage

_FILLED, _DOUBTED = "FFD9EAD3", "FFFCE5CD"  # Pale green and orange.
_TITLE = 31  # The most characters in a sheet's name.
_EXACT = 10**15  # Excel rounds larger whole numbers.
_FORMATS = ("General", "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "[h]:mm:ss")
_TYPES = "[content_types].xml"
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
# Characters that XML cannot hold have an escape, `_x001B_`, so text of that form needs one too.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f]|_(?=x[0-9A-Fa-f]{4}[_\x00-\x08\x0b-\x1f])")
_NO_TEXT = re.compile("[\ud800-\udfff\ufffe\uffff]")


def as_workbook(sheets: Sequence[Sheet], suffix: str) -> bytes:
    """Sheets as an ``.xlsx`` or ``.xlsm`` file: a copy of their own, if they came from one."""
    source = sheets[0].source
    package = source.package if isinstance(source, Worksheet) else _blank(sheets)
    if suffix == ".xlsx" and {"vbaProject", "xlMacrosheet"} & package.parts.keys():
        raise InputError(
            f"{package.name} has macros, which .xlsx cannot hold. Write an .xlsm file."
        )
    if any(part.startswith("_xmlsignatures/") for part in package.members):
        raise InputError(f"{package.name} is signed, and a new cell would void that. Unsign it.")
    with reporting_damage(package.name):
        editor = _Editor(package)
        for k, sheet in enumerate(sheets):
            if not isinstance(sheet.source, Worksheet):
                cells = ((i, j, x) for i, row in enumerate(sheet.rows()) for j, x in enumerate(row))
                editor.put(package.sheets[k].part, cells, {})
            elif sheet.changed:
                saved = sheet.source
                editor.put(saved.entry.part, _placed(sheet, saved), _usual_formats(sheet, saved))
            entry = sheet.source.entry if isinstance(sheet.source, Worksheet) else package.sheets[k]
            editor.highlight(entry.part, _highlighted(sheet))
        if isinstance(source, Worksheet) and editor.edited:
            editor.recalculate_on_load()
        editor.set_type(XLSX if suffix == ".xlsx" else XLSM)
        return editor.to_bytes()


def _blank(sheets: Sequence[Sheet]) -> Package:
    book = Workbook()
    book.remove(book.worksheets[0])
    for sheet in sheets:
        _check_size(sheet, len(sheet.above) + 1 + len(sheet.body), sheet.body.shape[1])
        book.create_sheet(re.sub(INVALID_TITLE_REGEX, "_", sheet.name)[:_TITLE].strip("'"))
    book.save(out := io.BytesIO())
    return Package("The new workbook", out.getvalue())


def _check_size(sheet: Sheet, rows: int, columns: int) -> None:
    if rows > ROWS or columns > COLUMNS:
        raise InputError(f"The table {sheet.name!r} is too large for Excel. Write a .csv file.")


def _placed(sheet: Sheet, saved: Worksheet) -> Iterator[tuple[int, int, Any]]:
    """The changed cells. Added columns go beyond all that the sheet has from its header down."""
    top, ranges = len(sheet.above), np.concatenate([saved.merges, saved.arrays])
    taken = np.r_[saved.column[saved.row >= top], ranges[ranges[:, 2] >= top, 3]].max() + 1
    added = sorted(j for j, rows in sheet.changed.items() if -1 in rows)
    column = {j: max(int(taken), added[0]) + k for k, j in enumerate(added)}
    _check_size(sheet, 0, max(column.values(), default=0) + 1)
    for j in sheet.changed.keys() - column.keys():
        rows = np.array(sheet.changed[j], np.int64) + top + 1
        if (locked := saved.locked(rows, np.array([j]))).any():
            raise InputError(
                f"The cell {_name(rows[locked.argmax()], j)} of the sheet {sheet.name!r} holds a "
                "formula or is part of a merged cell, so it cannot be filled."
            )
    return ((i, column.get(j, j), value) for i, j, value in sheet.changes())


def _highlighted(sheet: Sheet) -> dict[tuple[int, int], str]:
    """The colour of each cell that was filled or is doubted."""
    filled = [(i, j) for j, rows in sheet.changed.items() if -1 not in rows for i in rows]
    colours = dict.fromkeys(sheet.doubted, _DOUBTED) | dict.fromkeys(filled, _FILLED)
    return {(len(sheet.above) + 1 + int(i), j): colour for (i, j), colour in colours.items()}


def _usual_formats(sheet: Sheet, saved: Worksheet) -> dict[int, str]:
    """The commonest number format in each changed column that has numbers."""
    numbers = saved.where([c.kind in (None, "n") and bool(c.text) for c in saved.contents])
    styles = np.array([int(content.style or 0) for content in saved.contents])[saved.content]
    found = {j: np.unique_counts(styles[numbers & (saved.column == j)]) for j in sheet.changed}
    return {
        j: saved.package.format_of(str(style[count.argmax()]))
        for j, (style, count) in found.items()
        if len(style) and -1 not in sheet.changed[j]
    }


class _Editor:
    """A package, and the XML of those of its parts that have been changed."""

    def __init__(self, package: Package) -> None:
        self.package, self.ns = package, package.ns
        self.edited: dict[str, Element] = {}
        self._restyled, self._coloured = cache(self._add_format), cache(self._add_fill)

    def put(self, part: str, cells: Iterable[tuple[int, int, Any]], usual: dict[int, str]) -> None:
        """Sets a sheet's cells by row and column. ``usual`` has some columns' number formats."""
        root, find = self._edit(part), self.package.find
        new: dict[int, dict[int, Any]] = {}
        for i, j, value in cells:
            if as_one_text(value):
                new.setdefault(i, {})[j] = value
        data = find(root, "sheetData")[0]
        rows = dict(numbered_rows(find(data, "row")))
        column_styles = {
            j: column.get("style")
            for column in find(root, "cols", "col")
            for j in range(int(column.attrib["min"]) - 1, min(int(column.attrib["max"]), COLUMNS))
        }
        for i, values in new.items():
            row = rows[i] if i in rows else etree.SubElement(data, self.ns + "row", r=str(i + 1))
            row.attrib.pop("spans", "")  # An optional hint at the row's extent.
            own = dict(numbered_cells(row, self.ns))
            for j, value in values.items():
                if j not in own:
                    own[j] = etree.SubElement(row, self.ns + "c")
                    styled = row.get("customFormat") in ("1", "true")
                    if style := row.get("s") if styled else column_styles.get(j):
                        own[j].set("s", style)
                self._set(own[j], value, usual.get(j))
            for j, cell in own.items():
                cell.set("r", _name(i, j))
            row[:] = [*(own[j] for j in sorted(own)), *find(row, "extLst")]
        if rows and new.keys() - rows.keys():
            data[:] = [row for _, row in sorted(numbered_rows(data), key=lambda pair: pair[0])]
        for extent in find(root, "dimension") if new else ():
            left, top, right, bottom = (n or 1 for n in range_boundaries(extent.attrib["ref"]))
            last = _name(max(bottom - 1, *new), max(right - 1, *map(max, new.values())))
            extent.set("ref", f"{_name(top - 1, left - 1)}:{last}")

    def highlight(self, part: str, colours: dict[tuple[int, int], str]) -> None:
        """Gives a background to those of these cells that the sheet has."""
        if not colours or "styles" not in self.package.parts:
            return
        wanted = {i for i, _ in colours}
        for i, row in numbered_rows(self.package.find(self._edit(part), "sheetData", "row")):
            for j, cell in numbered_cells(row, self.ns) if i in wanted else ():
                if colour := colours.get((i, j)):
                    cell.set("s", self._coloured(cell.get("s"), colour))

    def recalculate_on_load(self) -> None:
        """Has a spreadsheet bring up to date the saved values of formulas, if there are any."""
        package, book = self.package, self.package.book
        settings = package.find(book, "calcPr")
        if any(s.get("fullCalcOnLoad") in ("1", "true") for s in settings) or not any(
            _FORMULA.search(package.read(sheet.part)) for sheet in package.sheets
        ):
            return
        book = self._edit(package.main)
        if not settings:
            earlier = [e for tag in _BEFORE_CALCULATION for e in package.find(book, tag)]
            earlier[-1].addnext(etree.SubElement(book, self.ns + "calcPr"))
        package.find(book, "calcPr")[0].set("fullCalcOnLoad", "1")

    def set_type(self, content_type: str) -> None:
        """Excel opens a workbook only if its type agrees with its suffix."""
        types = self.package.xml(_TYPES)
        for entry in types.iterfind("{*}*"):
            if entry.get("ContentType") in {XLSX, XLSM} - {content_type}:
                entry.set("ContentType", content_type)
                self.edited[_TYPES] = types

    def to_bytes(self) -> bytes:
        with ZipFile(out := io.BytesIO(), "w") as archive:
            for part, member in self.package.members.items():
                if part in self.edited:
                    tree = self.edited[part].getroottree()
                    content = etree.tostring(tree, encoding="UTF-8", standalone=True)
                else:
                    content = self.package.read(part)
                archive.writestr(copy(member), content)
        return out.getvalue()

    def _edit(self, part: str) -> Element:
        if part not in self.edited:
            self.edited[part] = self.package.xml(part)
        return self.edited[part]

    def _set(self, cell: Element, value: Any, usual: str | None) -> None:
        """Stores a number if some format shows it as the value, the cell's own first; else text."""
        del cell[:]
        for name in ("t", "vm", "cm"):
            cell.attrib.pop(name, None)
        text, own = as_one_text(value), self.package.format_of(cell.get("s"))
        if isinstance(value, bool | np.bool_):
            cell.set("t", "b")
            etree.SubElement(cell, self.ns + "v").text = str(int(value))
            return
        if (number := self._as_number(value, text)) is not None:
            general = _FORMATS[:1] + _FORMATS[1 + (":" in text) :]
            is_text = isinstance(value, str)
            for code in filter(None, (own, usual) if is_text else (own, usual, *general)):
                shown = self.package.shown(number, code)
                same = shown == value or as_one_text(shown) == text
                if same and isinstance(shown, str) == is_text:
                    if code != own:
                        cell.set("s", self._restyled(cell.get("s"), code))
                    etree.SubElement(cell, self.ns + "v").text = repr(number)
                    return
        if _NO_TEXT.search(text) or len(text) > MAX_LABEL:
            raise InputError(
                f"A workbook cannot hold the text {quoted(text)}, which has over {MAX_LABEL:,} "
                "characters or one that XML forbids. Write a .csv file."
            )
        cell.set("t", "inlineStr")
        held = etree.SubElement(etree.SubElement(cell, self.ns + "is"), self.ns + "t")
        held.text = _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        if text != text.strip() or "\n" in text:
            held.set(f"{{{XML_NS}}}space", "preserve")

    def _as_number(self, value: Any, text: str) -> int | float | None:
        """The number that a workbook would store for a value, if any."""
        if isinstance(value, date | time | timedelta) and not getattr(value, "tzinfo", None):
            moment = datetime.fromisoformat(text) if isinstance(value, date) else value
            if (number := to_excel(moment, self.package.epoch)) < 0:
                return None  # Excel shows no date before its epoch.
        elif isinstance(value, int | float | np.number):
            number = float(text)
        elif isinstance(value, str) and 0 < len(digits := re.sub("[^0-9]", "", text)) < 16:
            number = float(digits)  # A format may add the zeros and the dashes.
        else:
            return None
        return None if abs(number) >= _EXACT else int(number) if number % 1 == 0 else number

    def _add_format(self, style: str | None, code: str) -> str:
        """Adds a style that is this one with another number format, and gives its index."""
        styles, find = self._edit(self.package.parts["styles"]), self.package.find
        own = {
            f.get("formatCode"): int(f.get("numFmtId")) for f in find(styles, "numFmts", "numFmt")
        }
        if (index := {**BUILTIN_FORMATS_REVERSE, **own}.get(code)) is None:
            if not find(styles, "numFmts"):
                styles.insert(0, etree.SubElement(styles, self.ns + "numFmts"))
            formats = find(styles, "numFmts")[0]
            index = max([BUILTIN_FORMATS_MAX_SIZE, *own.values()]) + 1
            etree.SubElement(formats, self.ns + "numFmt", numFmtId=str(index), formatCode=code)
            formats.set("count", str(len(formats)))
        return self._add_style(style, {"numFmtId": str(index), "applyNumberFormat": "1"})

    def _add_fill(self, style: str | None, colour: str) -> str:
        """Adds a style that is this one with another background, and gives its index."""
        styles, find = self._edit(self.package.parts["styles"]), self.package.find
        if not (fills := find(styles, "fills")):
            return style or "0"
        fill = etree.SubElement(fills[0], self.ns + "fill")
        pattern = etree.SubElement(fill, self.ns + "patternFill", patternType="solid")
        etree.SubElement(pattern, self.ns + "fgColor", rgb=colour)
        fills[0].set("count", str(count := len(find(fills[0], "fill"))))
        return self._add_style(style, {"fillId": str(count - 1), "applyFill": "1"})

    def _add_style(self, style: str | None, changes: dict[str, str]) -> str:
        find = self.package.find
        listed = find(self._edit(self.package.parts["styles"]), "cellXfs")[0]
        listed.append(added := deepcopy(find(listed, "xf")[int(style or 0)]))
        added.attrib.update(changes)
        listed.set("count", str(count := len(find(listed, "xf"))))
        return str(count - 1)


def _name(row: int, column: int) -> str:
    """A cell's name, such as ``B7``, from its place from 0."""
    return f"{get_column_letter(column + 1)}{row + 1}"
