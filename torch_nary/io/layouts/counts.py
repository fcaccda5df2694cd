"""The column that says how many rows a row stands for, or how much a fact weighs."""

import re
from dataclasses import replace

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.data.schema import as_number
from torch_nary.errors import InputError, quoted
from torch_nary.io.formats.rows import Rows, number
from torch_nary.io.formats.table import Table
from torch_nary.io.formats.text import Origin

_LARGEST = 1e15  # Whole numbers up to here add up exactly as floats.
_FINEST = 100_000  # The most rows that shares are taken to stand for.


def _read_counts(
    code: np.ndarray, labels: np.ndarray, origin: Origin, line: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """The number in each of these cells, and a note on those that are 0."""
    index, texts = number(code, labels)
    count = np.array([as_number(text) for text in texts], float)[index]  # None becomes NaN.
    if (bad := ~((count >= 0) & (count <= _LARGEST))).any():
        text = texts[index[bad.argmax()]]
        raise origin.error(
            int(line[bad.argmax()]),
            f"the count must be a number from 0 to {_LARGEST:g}, written as 1234.5, and is "
            + (quoted(text) if text else "empty"),
        )
    if len(count) and not count.any():
        raise InputError(f"Every count in {origin.name} is 0.")
    zeros = np.count_nonzero(count == 0)
    return count, [f"Rows of {origin.name} with a count of 0, skipped: {zeros:,}."] * bool(zeros)


def counted(table: Table, column: str | None) -> Table:
    """The table with this column, if it has it, as the counts of its rows."""
    if column not in table.columns:
        return table
    table = table.with_rows(np.flatnonzero(table.code.any(1)))
    code = table.code[:, table.columns.index(column)]
    count, notes = _read_counts(code, table.labels, table.origin, table.line)
    table = replace(table, count=count, notes=(*table.notes, *notes))
    return table.with_rows(count > 0).with_columns(lambda name: name != column)


def take_counts(rows: Rows, position: str | int) -> tuple[Rows, np.ndarray, list[str]]:
    """Lines without their field at ``position``, the counts that it held, and notes."""
    if not re.fullmatch(r"-1|[1-9]\d{0,5}", str(position)):
        raise InputError(
            f"{rows.origin.name} has no header, so count_column= (--count-column) is a field's "
            f"position from 1, or -1 for the last, and not {position!r}."
        )
    place = rows.length - 1 if int(position) < 0 else np.full(len(rows), int(position) - 1)
    rows.refuse(rows.length <= np.maximum(place, 1), "expected a fact and its count")
    count, notes = _read_counts(rows.code[rows.start + place], rows.labels, rows.origin, rows.line)
    kept = (rows.column != place[rows.row]) & (count > 0)[rows.row]
    return rows.select(kept), count[count > 0], notes


def with_shares_as_rows(kb: KnowledgeBase) -> KnowledgeBase:
    """A summed-up table whose counts are shares, with the smallest share taken for one row.

    Shares add up to 1 or 100. So may the weights of a sample, but that has equal rows if it has
    many that differ in one cell only.
    """
    if kb.rows is None or not np.isclose(kb.num_rows, [1, 100], 0.01).any():
        return kb
    _, query, answers = np.unique(kb.query_keys(), return_inverse=True, return_counts=True)
    if len(kb.unique()) < len(kb) or (answers[query] > 1).mean() < 0.5:
        return kb
    smallest = max(kb.count.min(), kb.num_rows / _FINEST)
    return replace(kb, rows=(kb.count / smallest).round().clip(min=1).astype(np.int64))
