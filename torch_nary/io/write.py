"""Writing tables, in the format that a file's name asks for. Text stays text."""

import gzip
import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from torch_nary.errors import InputError, unknown
from torch_nary.files import write_atomically
from torch_nary.io.formats.delimited_write import as_delimited
from torch_nary.io.formats.parquet import as_parquet
from torch_nary.io.formats.records import as_json
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.text import unzipped
from torch_nary.io.sources import JSON_LINES, WORKBOOKS

FORMATS = (".csv", ".tsv", ".txt", *WORKBOOKS, ".parquet", *JSON_LINES)


def check_format(path: Path) -> str:
    """The suffix that decides the format, if it is one that can be written."""
    if (suffix := unzipped(path).suffix.lower()) not in FORMATS:
        raise unknown("format to write", suffix, FORMATS)
    return suffix


def check_target(source: object, out: Path) -> None:
    """Refuses a format that cannot be written, and the file of the ``source`` table itself."""
    check_format(out)
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if path and path.exists() and out.exists() and out.samefile(path):
        raise InputError(f"{out} is the table itself. Write the result to another file.")


def write_frame(path: Path, frame: pd.DataFrame, name: str) -> None:
    """A DataFrame without its index. ``name`` is the sheet's, in a workbook."""
    write_sheets(path, [Sheet(name, frame)])


def write_sheets(path: Path, sheets: Sequence[Sheet]) -> None:
    """Writes sheets, or refuses before the file is touched. Only a workbook takes several."""
    write_bytes(path, as_bytes(path, sheets))


def write_bytes(path: Path, content: bytes) -> None:
    """Writes a file whole or not at all, and packs it if its name ends in ``.gz``."""
    write_atomically(path, content if unzipped(path) == path else gzip.compress(content))


def as_bytes(path: Path, sheets: Sequence[Sheet]) -> bytes:
    """The content of a file of this name, before any packing."""
    if (suffix := check_format(path)) in WORKBOOKS:
        from torch_nary.io.formats.xlsx_write import as_workbook

        return as_workbook(sheets, suffix)
    if len(sheets) > 1:
        raise InputError(
            f"{path} cannot hold {len(sheets)} sheets. "
            "Write an .xlsx file, or choose one with sheets= (--sheet)."
        )
    names = sheets[0].named_body().columns if suffix in (".parquet", *JSON_LINES) else pd.Index([])
    if names.has_duplicates:
        raise InputError(f"{path} cannot hold two columns named {names[names.duplicated()][0]!r}.")
    try:
        if suffix == ".parquet":
            return as_parquet(sheets[0])
        if suffix in JSON_LINES:
            return as_json(sheets[0], lines=suffix != ".json")
        return as_delimited(sheets[0], suffix)
    except UnicodeError as error:
        raise InputError(f"{path} cannot hold a label that is not valid text: {error}") from None
