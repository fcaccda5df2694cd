"""The cells in a worksheet's XML, and their places.

Parsing XML is most of the cost of reading a workbook, and most cells of a table differ from an
earlier one only in their address. Those are cut from the text, so that each is parsed once.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from openpyxl.utils import column_index_from_string, range_boundaries

from torch_nary.io.formats.xlsx_package import COLUMNS, ROWS, Element, Package, SheetEntry

_DIGITS, _LETTERS = "0123456789", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_BLOCK = 1 << 23  # The bytes of XML in which repeats are sought at a time.
_ADDRESS = r'^(?P<column>[A-Z]{1,3})(?P<row>[1-9]\d{0,5})"'  # Only rows that a sheet has.
# What follows an address, if that is the rest of one cell and no more. No inner tag is a `c`.
_ONE_CELL = r'^"[^<>]*(?:/>|>(?:[^<]|</?(?:\w+:)?(?:[vft]|is)[ />])*</(?:\w+:)?c>)\s*$'


class Content(NamedTuple):
    """What a cell holds, as the XML says it. A formula with no saved value has no ``text``."""

    kind: str | None
    style: str | None
    text: str | None
    formula: bool


@dataclass(frozen=True)
class Worksheet:
    """The cells of a sheet that hold a value or a formula, in no order.

    Attributes:
        row: ``[cells]``, from 0.
        column: ``[cells]``, from 0.
        content: ``[cells]``, each cell's index in ``contents``.
        merges: ``[n, 4]``, the top, left, bottom and right of each merged range.
        arrays: ``[n, 4]``, likewise of each range that one formula fills.
    """

    package: Package
    entry: SheetEntry
    row: np.ndarray
    column: np.ndarray
    content: np.ndarray
    contents: list[Content]
    merges: np.ndarray
    arrays: np.ndarray

    @classmethod
    def read(cls, package: Package, entry: SheetEntry) -> Self:
        ns, value, formula, inline = (package.ns + tag for tag in ("", "v", "f", "is"))
        xml, repeats = _without_repeats(package.read(entry.part))
        seen: dict[tuple[str | None, str | None, str | None, bool], int] = {}
        cells: list[int] = []
        merges, arrays = [], []

        def rows() -> Iterator[Element]:
            for element in package.stream(xml, "row", "mergeCell"):
                if element.tag == ns + "row":
                    yield element
                else:
                    merges.append(_bounds(element.attrib["ref"]))

        for i, row in numbered_rows(rows()):
            for j, cell in numbered_cells(row, ns):
                text, computed = None, False
                for child in cell:
                    if (tag := child.tag) == value:
                        text = text or child.text
                    elif tag == inline:
                        text = package.text_of(child)
                    elif tag == formula:
                        computed = True
                        if child.get("t") in ("array", "dataTable") and child.get("ref"):
                            arrays.append(_bounds(child.get("ref")))
                if text or computed:
                    key = cell.get("t"), cell.get("s"), text, computed
                    cells += i, j, seen.setdefault(key, len(seen)), int(cell.get("repeated", 0))
        parsed = np.array(cells, np.int64).reshape(-1, 4).T
        content_of = np.full(repeats[2].max(initial=0) + 1, -1)
        content_of[parsed[3]] = parsed[2]
        repeats[2] = content_of[repeats[2]]
        at, column, content = np.hstack([parsed[:3], repeats[:, repeats[2] >= 0]])
        ranges = (np.array(found, np.int64).reshape(-1, 4) for found in (merges, arrays))
        return cls(package, entry, at, column, content, list(map(Content._make, seen)), *ranges)

    def where(self, contents: Sequence[bool]) -> np.ndarray:
        """``[cells]``, a mask from one over ``contents``."""
        return np.array(contents, bool)[self.content]

    def locked(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """``[rows, columns]``, the cells that hold a formula or that a merged cell covers."""
        (rows, row_at), (columns, column_at) = map(np.unique_inverse, (rows, columns))
        formulas = (self.row << 32 | self.column)[self.where([c.formula for c in self.contents])]
        mask = np.isin(rows[:, None] << 32 | columns, formulas)

        def lock(top: int, left: int, bottom: int, right: int) -> None:
            down = rows.searchsorted([top, bottom + 1])
            across = columns.searchsorted([left, right + 1])
            mask[slice(*down), slice(*across)] = True

        for top, left, bottom, right in self.merges:
            lock(top, left + 1, top, right)
            lock(top + 1, left, bottom, right)
        for bounds in self.arrays:
            lock(*bounds)
        return mask[row_at][:, column_at]


def numbered_rows(rows: Iterable[Element]) -> Iterator[tuple[int, Element]]:
    """Each ``row`` element with its place from 0. One that names no place follows the last."""
    place = -1
    for row in rows:
        name = (len(row) and row[0].get("r", "").lstrip(_LETTERS)) or row.get("r")
        if not 0 <= (place := int(name) - 1 if name else place + 1) < ROWS:
            raise ValueError(f"no sheet has a row {place + 1}")
        yield place, row


def numbered_cells(row: Element, ns: str) -> Iterator[tuple[int, Element]]:
    """Each ``c`` element of a row with its column from 0."""
    place = -1
    for cell in row.iterchildren(ns + "c"):
        name = cell.get("r")
        place = column_index_from_string(name.rstrip(_DIGITS)) - 1 if name else place + 1
        yield place, cell


def _without_repeats(xml: bytes) -> tuple[bytes, np.ndarray]:
    """Cuts out each cell whose text, but for its address, is that of an earlier one.

    Returns:
        The XML, in which each such earlier cell has a number from 1 in the attribute ``repeated``,
        and ``[3, cells]``, the row, the column and that number for each cell that was cut.
    """
    kept, repeats, numbered = [], [np.empty((3, 0), np.int64)], 0
    found = re.search(rb'(<(?:\w+:)?c) r="', xml)
    if not found or b"<!" in xml:  # In a comment or in CDATA, text may look like a cell.
        return xml, repeats[0]
    for start in range(0, len(xml), _BLOCK):
        block = pa.array([xml[start : start + _BLOCK]], pa.binary())
        pieces = pc.split_pattern(block, found[0]).flatten()
        kept.append(pieces[0].as_py())
        pieces = pieces[1:]
        rest = pc.ascii_ltrim(pieces.view(pa.string()), _LETTERS + _DIGITS).dictionary_encode()
        address, index = pc.extract_regex(pieces, _ADDRESS), rest.indices.to_numpy()
        first = np.full(len(rest.dictionary), len(index))
        np.minimum.at(first, index, np.arange(len(index)))
        whole = pc.match_substring_regex(rest.dictionary.view(pa.binary()), _ONE_CELL)
        cut = np.array(whole, bool)[index] & np.array(address.is_valid(), bool)
        cut[first] = cut[-1:] = False  # The next block may start with a cell that has no address.
        originals, number = np.unique_inverse(first[index[cut]])

        starts = np.full(len(pieces), found[0], object)
        numbers = range(numbered + 1, numbered + 1 + len(originals))
        starts[originals] = [b'%s repeated="%d" r="' % (found[1], n) for n in numbers]
        kept.append(b"".join(starts[~cut] + np.array(pieces.filter(~cut), object)))

        letters, digits = address.filter(cut).flatten()
        letters = letters.cast(pa.string()).dictionary_encode()
        columns = np.fromiter(map(column_index_from_string, letters.dictionary.to_pylist()), int)
        row, column = digits.cast(pa.int64()).to_numpy(), columns[letters.indices.to_numpy()]
        repeats.append(np.stack([row - 1, column - 1, number + numbers.start]))
        numbered += len(numbers)
    return b"".join(kept), np.hstack(repeats)


def _bounds(cells: str) -> tuple[int, int, int, int]:
    """The top, left, bottom and right of a range such as ``A1:B2``, from 0."""
    left, top, right, bottom = range_boundaries(cells)
    return (top or 1) - 1, (left or 1) - 1, (bottom or ROWS) - 1, (right or COLUMNS) - 1
