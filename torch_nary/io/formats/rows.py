"""Rows of cells: as the text that was saved, and as codes that index distinct labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_nary.data import clean
from torch_nary.data.limits import check_cells
from torch_nary.data.ragged import expand, pointers
from torch_nary.errors import InputError
from torch_nary.io.formats.text import Origin

EMPTY = 0
"""The code of an empty cell."""

LIST = "\0"
"""Joins the values of a cell that was saved as a list."""


def as_array(cells: Sequence[str], origin: Origin) -> pa.Array:
    """Strings in Arrow's form."""
    try:
        return pa.array(cells, pa.large_string())
    except UnicodeError as error:
        raise InputError(f"{origin.name} has a label that is not valid text: {error}") from None


def encode(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A code per cell, and the cleaned label of each code."""
    raw = pc.dictionary_encode(cells)
    codes = {"": EMPTY}
    merged = [codes.setdefault(clean(label), len(codes)) for label in raw.dictionary.to_pylist()]
    return np.array(merged, np.int64)[raw.indices.to_numpy()], np.array(list(codes), object)


def number(code: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Ids from 0 for the codes in use, and the label of each id."""
    if 16 * len(code) < len(labels):  # Then a pass over the labels costs more than a sort.
        codes, ids = np.unique(code, return_inverse=True)
        return ids, tuple(labels[codes])
    used = np.bincount(code, minlength=len(labels)) > 0
    return (used.cumsum() - 1)[code], tuple(labels[used])


class Grid(NamedTuple):
    """Every row and cell of a source, untouched. A row has at least one cell."""

    origin: Origin
    line: np.ndarray  # [rows] where each row starts, from 1
    length: np.ndarray  # [rows]
    cells: pa.Array

    @classmethod
    def of(cls, origin: Origin, rows: Sequence[Sequence[str]], line: Sequence[int]) -> "Grid":
        cells = as_array(list(chain.from_iterable(rows)), origin)
        return cls(origin, np.array(line), np.array([len(row) for row in rows]), cells)

    def to_lists(self) -> list[list[str]]:
        cells = self.cells.cast(pa.large_string())
        return pa.LargeListArray.from_arrays(pointers(self.length), cells).to_pylist()


class Matrix(NamedTuple):
    """A source's non-empty rows, all of one length."""

    origin: Origin
    position: np.ndarray  # [rows] among all rows
    line: np.ndarray  # [rows]
    code: np.ndarray  # [rows, columns]
    labels: np.ndarray  # [codes]

    @classmethod
    def of(
        cls,
        origin: Origin,
        position: np.ndarray,
        line: np.ndarray,
        code: np.ndarray,
        labels: np.ndarray,
    ) -> "Matrix":
        """From rows of which some may be empty."""
        if not len(used := np.flatnonzero(code.any(1))):
            raise InputError(f"{origin.name} is empty.")
        code = code if len(used) == len(code) else code[used]
        return cls(origin, position[used], line[used], code, labels)


@dataclass(frozen=True)
class Rows:
    """A grid's non-empty rows, each without the empty cells at its end."""

    origin: Origin
    position: np.ndarray  # [rows] among all rows
    line: np.ndarray  # [rows]
    length: np.ndarray  # [rows]
    code: np.ndarray  # [cells]
    labels: np.ndarray  # [codes]

    @classmethod
    def of(cls, grid: Grid) -> Self:
        return cls.of_codes(grid.origin, grid.line, grid.length, *encode(grid.cells))

    @classmethod
    def of_matrix(
        cls, origin: Origin, line: np.ndarray, code: np.ndarray, labels: np.ndarray
    ) -> Self:
        return cls.of_codes(origin, line, np.full(len(code), code.shape[1]), code.ravel(), labels)

    @classmethod
    def of_codes(
        cls,
        origin: Origin,
        line: np.ndarray,
        length: np.ndarray,
        code: np.ndarray,
        labels: np.ndarray,
    ) -> Self:
        """From rows that may be empty, or end in empty cells."""
        if not code.any():
            raise InputError(f"{origin.name} is empty.")
        if code.all():
            return cls(origin, np.arange(len(line)), line, length, code, labels)
        start = pointers(length)[:-1]
        end = np.maximum.reduceat(np.where(code != EMPTY, np.arange(1, len(code) + 1), 0), start)
        used = np.flatnonzero(end)
        length = (end - start)[used]
        return cls(origin, used, line[used], length, code[expand(start[used], length)[1]], labels)

    def matrix(self) -> Matrix:
        """The rows, filled up with empty cells."""
        check_cells(self.origin.name, len(self.code), len(self) * int(self.length.max()))
        code = np.full((len(self), self.length.max()), EMPTY, order="F")
        code[self.row, self.column] = self.code
        return Matrix(self.origin, self.position, self.line, code, self.labels)

    def __len__(self) -> int:
        return len(self.line)

    @cached_property
    def start(self) -> np.ndarray:
        """``[rows]``, each row's first cell."""
        return pointers(self.length)[:-1]

    @cached_property
    def row(self) -> np.ndarray:
        """``[cells]``, each cell's row."""
        return np.repeat(np.arange(len(self)), self.length)

    @cached_property
    def column(self) -> np.ndarray:
        """``[cells]``, each cell's place in its row."""
        return np.arange(len(self.code)) - np.repeat(self.start, self.length)

    def count(self, cells: np.ndarray) -> np.ndarray:
        """``[rows]``, how many of each row's cells the mask has."""
        return np.add.reduceat(cells, self.start, dtype=np.int64)

    def select(self, cells: np.ndarray) -> Self:
        """Only the cells of this mask, and the rows that keep any."""
        length = self.count(cells)
        kept = length > 0
        position, line, code = self.position[kept], self.line[kept], self.code[cells]
        return replace(self, position=position, line=line, length=length[kept], code=code)

    def refuse(self, bad: np.ndarray, problem: str) -> None:
        """Raises an error at the first row for which ``bad`` holds."""
        if bad.any():
            raise self.origin.error(int(self.line[bad.argmax()]), problem)

    def refuse_gaps(self) -> None:
        """Raises an error at the first empty cell."""
        self.refuse(self.count(self.code == EMPTY) > 0, "a field is empty")

    def refuse_lists(self) -> None:
        """Raises an error at the first cell with several values."""
        lists = np.array([LIST in label for label in self.labels])
        self.refuse(self.count(lists[self.code]) > 0, "a field holds a list, and not one label")
