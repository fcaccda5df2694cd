"""A table's header and cells, whatever format it was saved in."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from torch_nary.data.ragged import split_by
from torch_nary.errors import InputError
from torch_nary.io.formats.rows import EMPTY, Rows, number
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.text import Origin
from torch_nary.io.layouts.counts import read_counts
from torch_nary.io.options import Options

LIST = "\0"
"""Joins the values of a cell that was saved as a list."""


class NoTableError(InputError):
    """There are too few rows or columns for any fact."""


@dataclass(frozen=True)
class Table:
    """One relation's rows.

    Attributes:
        code: ``[rows, columns]``, each cell's index in ``labels``.
        line: ``[rows]``, where each row is in its ``origin``.
        row: ``[rows]``, where each row is in the body of the ``sheet``.
        place: ``[columns]``, likewise.
        sheet: Gives the cells as they were saved.
        count: ``[rows]``, how many rows each stands for.
    """

    relation: str
    columns: list[str]
    code: np.ndarray
    labels: np.ndarray
    origin: Origin
    line: np.ndarray
    row: np.ndarray
    place: np.ndarray
    sheet: Callable[[], Sheet]
    count: np.ndarray
    notes: tuple[str, ...] = ()

    def checked(self) -> Self:
        """This table, if it can hold facts."""
        name = self.origin.name
        if len(self.columns) < 2:
            raise NoTableError(
                f"{name} needs at least two columns, and has {self.columns}. If that is several, "
                "name what stands between them with delimiter= (--delimiter)."
            )
        column, times = Counter(self.columns).most_common(1)[0]
        if times > 1:
            raise InputError(f"{name} has two columns named {column!r}. Rename one.")
        if not self.code.any():
            raise NoTableError(f"{name} has a header but no rows.")
        return self

    @classmethod
    def from_rows(
        cls, rows: Rows, relation: str, options: Options, sheet: Callable[[int], Sheet]
    ) -> Self:
        """``sheet`` takes the header's place among all rows, empty ones included."""
        name, top = rows.origin.name, find_header(rows, options.header_row)
        header = rows.code[rows.row == top]
        named = np.pad(header != EMPTY, (0, rows.length.max() - len(header)))
        certain = bool(options.header_row or options.layout) or named.sum() < 2
        repeats = repeats_of_header(rows, top, certain)
        body = (np.arange(len(rows)) > top) & ~repeats
        cells = body[rows.row] & (rows.code != EMPTY)
        notes = []
        if top:
            notes.append(f"Skipped the title above the header, line {rows.line[top]} of {name}.")
        if repeats.any():
            notes.append(f"Rows of {name} that repeat its header, skipped: {repeats.sum():,}.")
        first = cells & (rows.column == 0)
        if not named[0] and first.any() and all(map(str.isdigit, rows.labels[rows.code[first]])):
            cells &= ~first
            notes.append(f"Skipped the unnamed row numbers of {name}.")
        rows.refuse(
            rows.count(cells & ~named[rows.column]) > 0,
            f"a cell stands under no name of the header, line {rows.line[top]} (name its column, "
            "quote a cell that holds the delimiter, or give header_row= (--header-row))",
        )

        code = np.full((body.sum(), named.sum()), EMPTY)
        at = (body.cumsum() - 1)[rows.row[cells]], (named.cumsum() - 1)[rows.column[cells]]
        code[at] = rows.code[cells]
        start = int(rows.index[top])
        return cls(
            relation,
            list(rows.labels[header[header != EMPTY]]),
            code,
            rows.labels,
            rows.origin,
            rows.line[body],
            rows.index[body] - start - 1,
            np.flatnonzero(named),
            lambda: sheet(start),
            np.ones(len(code)),
            tuple(notes),
        ).checked()

    def with_columns(self, wanted: Callable[[str], bool]) -> Self:
        """The table with only some of its columns."""
        chosen = [j for j, name in enumerate(self.columns) if wanted(name)]
        if len(chosen) == len(self.columns):
            return self
        columns = [self.columns[j] for j in chosen]
        return replace(self, columns=columns, code=self.code[:, chosen], place=self.place[chosen])

    def with_rows(self, rows: np.ndarray) -> Self:
        """The table with only the rows that an index or a mask picks."""
        code, line, row = self.code[rows], self.line[rows], self.row[rows]
        return replace(self, code=code, line=line, row=row, count=self.count[rows])

    def counted(self, column: str | None) -> Self:
        """The table with this column, if it has it, as its rows' counts."""
        if column not in self.columns:
            return self
        table = self.with_rows(np.flatnonzero(self.code.any(1)))
        code = table.code[:, self.columns.index(column)]
        count, notes = read_counts(code, self.labels, self.origin, table.line)
        table = replace(table, count=count, notes=(*self.notes, *notes))
        return table.with_rows(count > 0).with_columns(lambda name: name != column)

    def relations(self, column: str | None) -> tuple[np.ndarray, Sequence[str]]:
        """Each row's index among the relations' names, which ``column`` has if it exists."""
        if column is None or column not in self.columns:
            return np.zeros(len(self.code), np.int64), [self.relation]
        code = self.code[:, self.columns.index(column)]
        if (nameless := (code == EMPTY) & self.code.any(1)).any():
            problem = f"the relation's cell, under {column!r}, is empty"
            raise self.origin.error(int(self.line[nameless.argmax()]), problem)
        return number(code, self.labels)

    def by_relation(self, column: str | None) -> list[Self]:
        """A table for each of the :meth:`relations`, without their column."""
        (index, names), rest = self.relations(column), self.with_columns(lambda c: c != column)
        order = index.argsort(kind="stable")
        return [
            replace(rest.with_rows(at), relation=names[i])
            for i, at in split_by(index[order], order)
            if names[i]
        ]


_TITLE = 20  # The most rows that may stand above a header which no option names.


def find_header(rows: Rows, line: int | None = None) -> int:
    """The row at ``line``, or else the first that is no title.

    A title has one cell, or too few for the rows below, or an empty row and more columns below it.
    """
    if line is not None:
        if line not in rows.line:
            raise InputError(f"header_row={line}, but {rows.origin.name} has nothing in that row.")
        return int(np.searchsorted(rows.line, line))
    filled = rows.count(rows.code != EMPTY)
    typical, top = np.median(filled), filled[:_TITLE]
    lacks_first = rows.code[rows.start[:_TITLE]] == EMPTY  # As above row numbers.
    fits = (top > 1) & (2 * top > typical)
    fits[:-1] &= (np.diff(rows.index[:_TITLE]) == 1) | (top[:-1] + lacks_first[:-1] >= top[1:])
    return int(fits.argmax())


def repeats_of_header(rows: Rows, top: int, certain: bool) -> np.ndarray:
    """A mask of the rows that are the header again, as in files that were joined.

    Unless it is ``certain``, a header that looks like one of the rows is refused, lest that fact
    be lost.
    """
    header = np.full(rows.length.max(), EMPTY)
    header[: rows.length[top]] = rows.code[rows.row == top]
    again = (rows.row > top) & (rows.code == header[rows.column]) & (rows.code != EMPTY)
    repeats = rows.count(again) == np.count_nonzero(header)
    times = np.bincount(rows.code[again & ~repeats[rows.row]], minlength=1)
    if times.max() > 1 and not certain:
        raise rows.origin.error(
            int(rows.line[top]),
            f"this seems no header, as {rows.labels[times.argmax()]!r} recurs below it. Add one, "
            "or give header_row= (--header-row), or layout= (--layout) as 'tuples' or 'statements'",
        )
    return repeats
