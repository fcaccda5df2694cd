"""A table's header and cells, whatever format it was saved in."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from torch_nary.data.ragged import split_by
from torch_nary.errors import InputError
from torch_nary.io.formats.rows import EMPTY, Matrix, number
from torch_nary.io.formats.text import Origin
from torch_nary.io.options import Options

if TYPE_CHECKING:
    from torch_nary.io.formats.sheet import Sheet

_TITLE = 20  # The most rows that may stand above a header which no option names.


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
        locked: Gives the mask of the cells that no value may replace, for ``row`` and ``place``.
        guessed_header: The header's line, if the file could as well have none.
    """

    relation: str
    columns: list[str]
    code: np.ndarray
    labels: np.ndarray
    origin: Origin
    line: np.ndarray
    row: np.ndarray
    place: np.ndarray
    sheet: "Callable[[], Sheet]"
    count: np.ndarray
    notes: tuple[str, ...] = ()
    locked: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    guessed_header: int | None = None

    def check_width(self) -> None:
        """Refuses a table that is too narrow to hold facts."""
        if len(self.columns) < 2:
            raise NoTableError(
                f"{self.origin.name} needs at least two columns, and has {self.columns}. If that "
                "is several, name what stands between them with delimiter= (--delimiter)."
            )

    def checked(self) -> Self:
        """This table, if it has rows, and a name of its own for each column."""
        name = self.origin.name
        if not self.columns or not self.code.any():
            self.check_width()
        column, times = Counter(self.columns).most_common(1)[0]
        if times > 1:
            raise InputError(f"{name} has two columns named {column!r}. Rename one.")
        if not self.code.any():
            raise NoTableError(f"{name} has a header but no rows.")
        return self

    @classmethod
    def from_matrix(
        cls, cells: Matrix, relation: str, options: Options, sheet: "Callable[[int], Sheet]"
    ) -> Self:
        """The table under the header. ``sheet`` takes the header's position among all rows."""
        header_row = options.header_row
        origin, position, line, code, labels = cells
        if header_row is None:
            top = find_header(np.count_nonzero(code, axis=1), code[:, 0], position)
        elif line[top := min(int(line.searchsorted(header_row)), len(line) - 1)] != header_row:
            raise InputError(f"header_row={header_row}, but {origin.name} has nothing in that row.")
        name, named, notes = origin.name, code[top] != EMPTY, []
        if top:
            notes.append(f"Skipped the title above the header, line {line[top]} of {name}.")
        body, below = np.arange(top + 1, len(code)), code[top + 1 :]
        if (repeats := _repeats_of_header(cells, top, bool(header_row) or named.sum() < 2)).any():
            notes.append(f"Rows of {name} that repeat its header, skipped: {repeats.sum():,}.")
            body, below = body[~repeats], below[~repeats]
        unnamed = ~named
        if unnamed[0] and (first := below[:, 0]).any():
            unnamed[0] = not all(map(str.isdigit, labels[first[first != EMPTY]]))
            notes += [] if unnamed[0] else [f"Skipped the unnamed row numbers of {name}."]
        if len(stray := np.flatnonzero(below[:, unnamed].any(1))):
            raise origin.error(
                int(line[body[stray[0]]]),
                f"a cell stands under no name of the header, line {line[top]} (name its column, "
                "quote a cell that holds the delimiter, or give header_row= (--header-row))",
            )
        start = int(position[top])
        return cls(
            relation,
            list(labels[code[top, named]]),
            below if named.all() else below[:, named],
            labels,
            origin,
            line[body],
            position[body] - start - 1,
            np.flatnonzero(named),
            lambda: sheet(start),
            np.ones(len(body)),
            tuple(notes),
            guessed_header=None if header_row else int(line[top]),
        ).checked()

    def fillable(self) -> np.ndarray:
        """``[rows, columns]``, the empty cells, but for formulas and what a merged cell covers."""
        empty = self.code == EMPTY
        return empty & ~self.locked(self.row, self.place) if self.locked else empty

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


def find_header(filled: np.ndarray, first: np.ndarray, position: np.ndarray) -> int:
    """The first row that is no title, by each row's count of cells, first code and position.

    A title has one cell, or too few for the rows below, or an empty row and more columns below it.
    """
    typical, top = np.median(filled), filled[:_TITLE]
    lacks_first = first[:_TITLE] == EMPTY  # As above row numbers.
    fits = (top > 1) & (2 * top > typical)
    fits[:-1] &= (np.diff(position[:_TITLE]) == 1) | (top[:-1] + lacks_first[:-1] >= top[1:])
    return int(fits.argmax())


def _repeats_of_header(cells: Matrix, top: int, certain: bool) -> np.ndarray:
    """A mask of the rows below the header that repeat it, as in files that were joined.

    Unless it is ``certain``, a header that looks like one of the rows is refused, lest that fact
    be lost.
    """
    header = cells.code[top]
    again = (cells.code[top + 1 :] == header) & (header != EMPTY)
    repeats = np.count_nonzero(again, axis=1) == np.count_nonzero(header)
    times = np.count_nonzero(again, axis=0) - repeats.sum()
    if times.max() > 1 and not certain:
        raise cells.origin.error(
            int(cells.line[top]),
            f"this seems no header, as {cells.labels[header[times.argmax()]]!r} recurs below it. "
            "Add one, or give header_row= (--header-row), or layout= (--layout) as 'tuples' or "
            "'statements'",
        )
    return repeats
