"""Delimited text, cut into rows of labels."""

import csv
import io
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from bs4 import UnicodeDammit

from torch_nary.data import clean
from torch_nary.data.ragged import expand, pointers
from torch_nary.errors import InputError

EMPTY = 0
"""The code of an empty cell."""


def encode(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """A code per cell, and the cleaned label of each code."""
    raw = pc.dictionary_encode(cells)
    codes = {"": EMPTY}
    merged = [codes.setdefault(clean(label), len(codes)) for label in raw.dictionary.to_pylist()]
    return np.array(merged, np.int64)[raw.indices.to_numpy()], np.array(list(codes), object)


@dataclass(frozen=True)
class Text:
    """A decoded file, with ``\\n`` for line ends."""

    path: Path
    content: str
    encoding: str

    @classmethod
    def read(cls, path: Path) -> Self:
        if not (data := path.read_bytes()):
            raise InputError(f"{path} is empty.")
        decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
        content = decoded.unicode_markup or ""
        if "\0" in content or (content and decoded.contains_replacement_characters):
            raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252.")
        content = io.IncrementalNewlineDecoder(None, True).decode(content, final=True)
        return cls(path, content, decoded.original_encoding or "utf-8")

    def error(self, line: int, problem: str) -> InputError:
        """An error that shows the file, the line's number and its text."""
        text = self.content.split("\n", line)[line - 1]
        shown = text if len(text) <= 200 else text[:200] + "..."
        return InputError(f"{self.path}, line {line}: {problem}: {shown!r}")


@dataclass(frozen=True)
class Rows:
    """A file's non-empty rows, each without the empty cells at its end."""

    text: Text
    line: np.ndarray  # [rows] where each row starts, from 1
    length: np.ndarray  # [rows]
    code: np.ndarray  # [cells]
    labels: np.ndarray  # [codes]

    @classmethod
    def split(cls, text: Text, separator: str, quoted: bool) -> Self:
        """Cuts at ``separator``, where a space stands for any white space."""
        if quoted and '"' in text.content:
            line, length, cells = _split_quoted(text, separator)
        else:
            lines = pc.split_pattern(pa.array([text.content], pa.large_string()), "\n").flatten()
            if separator == " ":
                fields = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
            else:
                fields = pc.split_pattern(lines, separator)
            line, cells = np.arange(1, len(lines) + 1), fields.flatten()
            length = pc.list_value_length(fields).to_numpy().astype(np.int64)
        rows = cls(text, line, length, *encode(cells))
        used = np.maximum.reduceat(np.where(rows.code != EMPTY, rows.column + 1, 0), rows.start)
        if not used.any():
            raise InputError(f"{text.path} is empty.")
        return rows.cut(np.flatnonzero(used), used[used > 0])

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

    def cut(self, rows: np.ndarray, length: np.ndarray) -> Self:
        """The first ``length`` cells of each of these rows."""
        code = self.code[expand(self.start[rows], length)[1]]
        return replace(self, line=self.line[rows], length=length, code=code)

    def refuse(self, bad: np.ndarray, problem: str) -> None:
        """Raises an error at the first row for which ``bad`` holds."""
        if bad.any():
            raise self.text.error(int(self.line[bad.argmax()]), problem)

    def refuse_gaps(self) -> None:
        """Raises an error at the first empty cell."""
        self.refuse(np.logical_or.reduceat(self.code == EMPTY, self.start), "a field is empty")


def _split_quoted(text: Text, separator: str) -> tuple[np.ndarray, np.ndarray, pa.Array]:
    source = io.StringIO(text.content)
    reader = csv.reader(source, delimiter=separator, skipinitialspace=True, strict=True)
    line, length, cells = [1], [], []
    try:
        for row in reader:
            line.append(reader.line_num + 1)
            length.append(len(row) or 1)
            cells += row or [""]
    except csv.Error as error:
        raise text.error(line[-1], f"a quoted cell is malformed ({error})") from None
    return np.array(line[:-1]), np.array(length), pa.array(cells, pa.large_string())
