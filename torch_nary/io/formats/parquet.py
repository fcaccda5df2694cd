"""Reading and writing Parquet files."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from torch_nary.data import clean
from torch_nary.data.limits import CELL_BYTES, check_unpacked
from torch_nary.errors import InputError
from torch_nary.io.formats.frames import as_sheet, read_sheet
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.table import Table
from torch_nary.io.formats.text import Origin, read_bytes
from torch_nary.io.formats.values import as_text


class _Saved(NamedTuple):
    data: bytes


def read_parquet(path: Path, relation: str, wanted: Callable[[str], bool]) -> Table:
    """Whole numbers stay whole and exact beside missing ones. No ``wanted`` column may be a map."""
    data = read_bytes(path)

    def sheet(**options: Any) -> Sheet:
        frame = pd.read_parquet(io.BytesIO(data), dtype_backend="numpy_nullable", **options)
        for name in nested:  # pandas makes floats of nested integers that stand beside a null.
            values = pq.read_table(pa.BufferReader(data), columns=[name]).column(0).to_pylist()
            frame[name] = pd.Series(values, frame.index, object)
        return as_sheet(frame, relation, _Saved(data))

    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        _check_size(path, len(data), file.metadata)
        kinds = {field.name: field.type for field in file.schema_arrow}
        for name, kind in kinds.items():
            if "map<" in str(kind) and wanted(clean(name)):
                raise InputError(
                    f"The column {name!r} of {path} is a map, which is not read. Make a column "
                    "of each key, or leave it out with exclude= (--exclude)."
                )
        nested = [n for n, kind in kinds.items() if pa.types.is_nested(kind) and "int" in str(kind)]
        # As a dictionary, a long text that many rows share is held only once.
        texts = [name for name, kind in kinds.items() if kind in (pa.string(), pa.large_string())]
        return read_sheet(sheet(read_dictionary=texts), Origin(str(path)), sheet)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # pandas raises anything at all on damaged notes of its own.
        raise InputError(f"{path} is damaged, or not a Parquet file: {error}") from None


def _check_size(path: Path, size: int, metadata: pq.FileMetaData) -> None:
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = [group.column(j) for group in groups for j in range(group.num_columns)]
    unpacked = sum(max(c.total_uncompressed_size, CELL_BYTES * c.num_values) for c in chunks)
    check_unpacked(str(path), size, unpacked, "Save it as .csv, or pass it as a DataFrame.")


def as_parquet(sheet: Sheet) -> bytes:
    """A sheet as Parquet. Columns that came from such a file, and have no new cell, are copied."""
    frame = sheet.named_body()
    if not isinstance(sheet.source, _Saved):
        for name in frame.columns[frame.dtypes == "object"]:
            frame[name] = _of_one_type(frame[name])
        return frame.to_parquet(index=False)

    table = pq.read_table(pa.BufferReader(sheet.source.data))
    for j in sheet.changed:
        name, column = frame.columns[j], frame.iloc[:, j]
        values = pa.array(
            _of_one_type(column) if column.dtype == object else column, from_pandas=True
        )
        if (at := table.schema.get_field_index(name)) < 0:
            table = table.append_column(name, values)
            continue
        try:
            kept = values.cast((field := table.field(at)).type)
            fits = kept.cast(values.type).equals(values)
        except pa.ArrowException:
            fits = False
        if fits:
            table = table.set_column(at, field, kept)
        else:  # pandas' notes on the file would name the column's former type.
            table = table.set_column(at, name, values).replace_schema_metadata()
    pq.write_table(table, out := io.BytesIO())
    return out.getvalue()


def _of_one_type(column: pd.Series) -> pd.Series:
    """A column has one type, so one of several becomes text."""
    cells = [None if isinstance(value, str) and not value else value for value in column.array]
    values = pd.Series(cells, column.index, object)
    try:
        pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return values.map(as_text, na_action="ignore")
    return values
