"""Tables whose cells have types: DataFrames and Parquet files."""

import io
import json
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from torch_nary.data import clean
from torch_nary.errors import InputError
from torch_nary.io.formats.rows import as_array, encode
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.table import LIST, Table
from torch_nary.io.formats.text import Origin, read_bytes

LISTS = (list, tuple, set, np.ndarray)


def as_text(value: Any) -> str:
    """A cell's value as a text file would have it."""
    if isinstance(value, str):
        return value
    if isinstance(value, LISTS):
        return LIST.join(text for text in map(as_text, value) if text)
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
    if pd.isna(value):
        return ""
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def read_frame(frame: pd.DataFrame, relation: str, origin: Origin | None = None) -> Table:
    """A missing value is an empty cell, a list is several values, and a named index is a column."""
    origin = origin or Origin(f"The table {relation!r}")
    if levels := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(levels)
    index = np.empty(frame.shape, np.int64)
    texts = [""]
    for j, (_, column) in enumerate(frame.items()):
        # Objects may be lists, which have no hash, or 1 and True, which have the same.
        local, values = (column.map(as_text) if column.dtype == object else column).factorize()
        index[:, j] = np.where(local < 0, 0, local + len(texts))
        plain = isinstance(values.dtype, pd.StringDtype)
        texts += np.asarray(values).tolist() if plain else map(as_text, pd.Index(values).array)
    code, labels = encode(as_array(texts, origin))
    rows, places = map(np.arange, frame.shape)
    columns, sheet = [clean(name) for name in frame], Sheet(relation, frame, index=levels)
    cells, count = code[index], np.ones(len(rows))
    return Table(
        relation, columns, cells, labels, origin, rows + 1, rows, places, lambda: sheet, count
    ).checked()


def read_parquet(path: Path, relation: str) -> Table:
    """Whole numbers stay whole and exact beside missing ones."""
    try:
        frame = pd.read_parquet(io.BytesIO(read_bytes(path)), dtype_backend="numpy_nullable")
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged, or not a Parquet file: {error}") from None
    return read_frame(frame, relation, Origin(str(path)))
