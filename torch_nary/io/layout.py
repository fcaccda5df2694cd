"""Telling a text file's layout from its content."""

import numpy as np

from torch_nary.errors import InputError
from torch_nary.io.header import find_header
from torch_nary.io.rows import EMPTY, Rows

_FLAWS = 0.05  # A share of odd rows that still fits, so that the reader can point them out.


def detect_layout(rows: Rows) -> str:
    """Whichever of tuples and statements clearly fits, or an error that asks for the layout."""
    fits = []
    if _holds_relations(rows, rows.column == 0):
        fits.append("tuples")
    if np.mean(rows.length % 2 == 0) <= _FLAWS and _holds_relations(rows, rows.column % 2 == 1):
        fits.append("statements")
    if len(fits) != 1:
        raise InputError(
            f"The layout of {rows.origin.name} is not clear. Give layout= (--layout): 'table' for "
            "a header row, 'tuples' for `relation e1 ... en`, 'statements' for `s r o ...`."
        )
    return fits[0]


def has_header(rows: Rows) -> bool:
    """The first row's values occur nowhere below it, though values in some column do recur."""
    top = find_header(rows)
    below = (rows.row > top) & (rows.code != EMPTY)
    count = np.bincount(rows.code[below], minlength=len(rows.labels))
    if count[rows.code[rows.row == top]].any() or rows.length[top:].max() > rows.length[top]:
        return False
    column = rows.column[below]
    return bool(
        (np.bincount(column, count[rows.code[below]] > 1) > 0.9 * np.bincount(column)).any()
    )


def _holds_relations(rows: Rows, cells: np.ndarray) -> bool:
    """These cells have few values, which occur in no other cell."""
    is_relation = np.bincount(rows.code[cells], minlength=len(rows.labels)) > 0
    elsewhere = is_relation[rows.code[~cells]]
    few = 0 < 2 * is_relation.sum() <= cells.sum()
    return bool(few and len(elsewhere) and elsewhere.mean() <= _FLAWS / 2)
