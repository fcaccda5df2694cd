"""Reading DataFrames as tables, and arrays and lists of tuples as rows."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from torch_nary.data import clean
from torch_nary.errors import InputError
from torch_nary.io.formats.rows import Grid, Rows, as_array, encode
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.table import Table
from torch_nary.io.formats.text import Origin
from torch_nary.io.formats.values import as_text


def as_sheet(frame: pd.DataFrame, name: str, source: object = None) -> Sheet:
    """A DataFrame's cells, in which a named index is a column."""
    levels = [level for level in frame.index.names if level and level not in frame.columns]
    return Sheet(name, frame.reset_index(levels) if levels else frame, source=source, index=levels)


def read_sheet(
    sheet: Sheet, origin: Origin | None = None, saved: Callable[[], Sheet] | None = None
) -> Table:
    """A missing value is an empty cell, and a list is several values.

    ``saved`` gives the sheet to write again, if this one was made only to be read quickly.
    """
    origin = origin or Origin(f"The table {sheet.name!r}")
    code, labels = _encode((column for _, column in sheet.body.items()), sheet.body.shape, origin)
    rows, places = map(np.arange, code.shape)
    columns, whole = [clean(name) for name in sheet.body], saved or (lambda: sheet)
    return Table(
        sheet.name, columns, code, labels, origin, rows + 1, rows, places, whole, np.ones(len(rows))
    ).checked()


def read_array(source: Any) -> Rows:
    """The rows of a two-dimensional array or tensor, or of a list of tuples of any lengths."""
    origin = Origin("The array" if hasattr(source, "shape") else "The list")
    if not hasattr(source, "shape"):
        cells = [[as_text(cell) for cell in row] or [""] for row in source]
        rows = Rows.of(Grid.of(origin, cells, range(1, len(cells) + 1)))
    elif (array := np.asarray(source.cpu() if hasattr(source, "cpu") else source)).ndim != 2:
        raise InputError(f"An array needs a row per fact, and has the shape {array.shape}.")
    else:
        code, labels = _encode(map(pd.Series, array.T), array.shape, origin)
        if array.dtype.kind == "f":  # Ids become floats beside a column of weights.
            labels = np.array([label.removesuffix(".0") for label in labels], object)
        rows = Rows.of_matrix(origin, np.arange(1, len(code) + 1), code, labels)
    rows.refuse_lists()
    return rows


def _encode(
    columns: Iterable[pd.Series], shape: tuple[int, ...], origin: Origin
) -> tuple[np.ndarray, np.ndarray]:
    """``[rows, columns]`` codes, and the label of each code."""
    index, texts = np.empty(shape, np.int64, "F"), [""]
    for j, column in enumerate(columns):
        if column.dtype == object:  # It may have lists, with no hash, or 1 and True, with one.
            seen: dict[str, int] = {}
            found = map(as_text, column.tolist())
            index[:, j] = [seen.setdefault(text, len(seen)) for text in found]
            index[:, j] += len(texts)
            texts += seen
            continue
        local, values = column.factorize()
        index[:, j] = np.where(local < 0, 0, local + len(texts))
        plain = isinstance(values.dtype, pd.StringDtype) or values.dtype.kind in "iu"
        texts += map(as_text, np.asarray(values).tolist() if plain else pd.Index(values).array)
    code, labels = encode(as_array(texts, origin))
    return code[index], labels
