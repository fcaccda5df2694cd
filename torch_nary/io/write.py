"""Writing tables, in the format that a file's name asks for. Text stays text."""

import csv
import gzip
import io
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from torch_nary.data.schema import as_number
from torch_nary.errors import InputError, unknown
from torch_nary.files import write_atomically
from torch_nary.io.formats.frames import LISTS, as_text
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.table import LIST
from torch_nary.io.formats.text import Text, unzipped
from torch_nary.io.sources import JSON_LINES

FORMATS = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", *JSON_LINES)


def check_format(path: Path) -> str:
    """The suffix that decides the format, if it is one that can be written."""
    if (suffix := unzipped(path).suffix.lower()) not in FORMATS:
        raise unknown("format to write", suffix, FORMATS)
    return suffix


def write_frame(path: Path, frame: pd.DataFrame, name: str) -> None:
    """A DataFrame without its index. ``name`` is the sheet's, in a workbook."""
    write_sheets(path, [Sheet(name, frame)])


def write_sheets(path: Path, sheets: Sequence[Sheet]) -> None:
    """Only a workbook takes more than one."""
    if (suffix := check_format(path)) == ".xlsx":
        from torch_nary.io.formats.xlsx import as_workbook

        content = as_workbook(sheets)
    elif len(sheets) > 1:
        raise InputError(
            f"{path} cannot hold {len(sheets)} sheets. "
            "Write an .xlsx file, or choose one with sheets= (--sheet)."
        )
    elif suffix == ".parquet":
        content = _as_parquet(sheets[0].body)
    elif suffix in JSON_LINES:
        content = _as_json(sheets[0].body, lines=suffix != ".json")
    else:
        content = _as_delimited(sheets[0], suffix)
    write_atomically(path, content if unzipped(path) == path else gzip.compress(content))


def _as_delimited(sheet: Sheet, suffix: str) -> bytes:
    """What was read from such a file is copied as it is. All else is guarded against formulas."""
    text = sheet.source if isinstance(sheet.source, Text) else None
    delimiter = "," if suffix == ".csv" else "\t"
    if suffix != ".tsv" and sheet.delimiter and not sheet.delimiter.isspace():
        delimiter = sheet.delimiter
    rows = [*map(list, sheet.above), list(sheet.body.columns), *map(list, _rows(sheet.body))]
    if text:
        top = len(sheet.above)
        for column, changed in sheet.changed.items():
            for row in changed:
                rows[top + 1 + row][column] = _guarded(rows[top + 1 + row][column])
        rows = [[cell if isinstance(cell, str) else as_text(cell) for cell in row] for row in rows]
    else:
        rows = [[_guarded(value) for value in row] for row in rows]

    out = io.StringIO()
    newlines = text.newlines if text else "\n"
    ending = "\r\n" if isinstance(newlines, tuple) else "\n"  # Excel's, with \n within cells.
    csv.writer(out, delimiter=delimiter, lineterminator=ending).writerows(rows)
    content = out.getvalue().replace("\n", newlines if isinstance(newlines, str) else "\n")
    return content.encode("utf-8-sig" if text and text.marked else "utf-8")


def _guarded(value: Any) -> str:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    text = as_text(value).replace(LIST, "; ").replace("\r\n", "\n").replace("\r", "\n")
    risky = text.lstrip().startswith(("=", "+", "-", "@")) and as_number(text.strip()) is None
    return f"'{text}" if risky and len(text) > 1 else text


def _as_json(frame: pd.DataFrame, lines: bool) -> bytes:
    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else as_text(value)

    frame = _named(frame)
    records = [
        json.dumps(
            {
                str(name): value if isinstance(value, LISTS) or not pd.isna(value) else None
                for name, value in zip(frame.columns, row, strict=True)
            },
            ensure_ascii=False,
            default=plain,
        )
        for row in _rows(frame)
    ]
    return ("\n".join(records) + "\n" if lines else "[\n" + ",\n".join(records) + "\n]\n").encode()


def _as_parquet(frame: pd.DataFrame) -> bytes:
    frame = _named(frame)
    for name in frame.columns[frame.dtypes == "object"]:
        values = frame[name].map(lambda v: None if isinstance(v, str) and not v else v)
        try:
            pa.array(values, from_pandas=True)
        except pa.ArrowException:  # A column has one type, so one of several becomes text.
            values = values.map(as_text, na_action="ignore")
        frame[name] = values
    return frame.to_parquet(index=False)


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy in which every column has a name."""
    return frame.set_axis([str(n) or f"column {j + 1}" for j, n in enumerate(frame)], axis=1).copy()


def _rows(frame: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.array for _, column in frame.items()), strict=True)
