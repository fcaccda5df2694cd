"""Finding a table's header among rows."""

import numpy as np

from torch_nary.errors import InputError
from torch_nary.io.rows import EMPTY, Rows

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
