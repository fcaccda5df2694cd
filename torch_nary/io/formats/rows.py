"""Rows of cells, as they were saved and as labels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_nary.data import clean
from torch_nary.data.ragged import expand, pointers
from torch_nary.errors import InputError
from torch_nary.io.formats.text import Origin

EMPTY = 0
"""The code of an empty cell."""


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


@dataclass(frozen=True)
class Rows:
    """A grid's non-empty rows, each without the empty cells at its end."""

    origin: Origin
    index: np.ndarray  # [rows] in the grid
    line: np.ndarray  # [rows]
    length: np.ndarray  # [rows]
    code: np.ndarray  # [cells]
    labels: np.ndarray  # [codes]

    @classmethod
    def of(cls, grid: Grid) -> Self:
        code, labels = encode(grid.cells)
        if not code.any():
            raise InputError(f"{grid.origin.name} is empty.")
        start = pointers(grid.length)[:-1]
        end = np.maximum.reduceat(np.where(code != EMPTY, np.arange(1, len(code) + 1), 0), start)
        index = np.flatnonzero(end)
        length = (end - start)[index]
        code = code[expand(start[index], length)[1]]
        return cls(grid.origin, index, grid.line[index], length, code, labels)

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
        index, line, code = self.index[kept], self.line[kept], self.code[cells]
        return replace(self, index=index, line=line, length=length[kept], code=code)

    def refuse(self, bad: np.ndarray, problem: str) -> None:
        """Raises an error at the first row for which ``bad`` holds."""
        if bad.any():
            raise self.origin.error(int(self.line[bad.argmax()]), problem)

    def refuse_gaps(self) -> None:
        """Raises an error at the first empty cell."""
        self.refuse(self.count(self.code == EMPTY) > 0, "a field is empty")
