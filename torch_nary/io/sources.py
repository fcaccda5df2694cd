"""Choosing a source's reader."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from torch_nary.data import KnowledgeBase, clean
from torch_nary.errors import InputError
from torch_nary.io.formats.delimited import find_delimiter, split
from torch_nary.io.formats.rows import Rows
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.table import Table
from torch_nary.io.formats.text import Text, unzipped
from torch_nary.io.layouts.lines import has_header, read_lines
from torch_nary.io.options import Options

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"
Part: TypeAlias = Table | KnowledgeBase

JSON_LINES = (".jsonl", ".ndjson", ".json")
_WORKBOOKS = (".xlsx", ".xlsm")
_PREAMBLE = re.compile(r"(?:sep=(.)\n|# .*\n)+")  # Excel takes the delimiter from `sep=;`.


def open_source(source: Source, options: Options) -> list[Part]:
    """A source's tables, or else its facts. Text alone is read without importing pandas."""
    if not isinstance(source, str | os.PathLike):
        from torch_nary.io.formats.frames import read_frame

        if not hasattr(source, "columns") or not hasattr(source, "convert_dtypes"):
            raise InputError(f"A source is a path or a DataFrame, not a {type(source).__name__}.")
        _require_table("A DataFrame", options)
        return [read_frame(source, "table")]

    path = Path(source).expanduser()
    suffix, name = unzipped(path).suffix.lower(), clean(unzipped(path).stem)
    if suffix in _WORKBOOKS:
        from torch_nary.io.formats.workbook import read_workbook

        _require_table(str(path), options)
        return list(read_workbook(path, options))
    if suffix in (".xls", ".xlsb", ".ods"):
        raise InputError(f"{suffix} files are not read. Save {path} as .xlsx or .csv.")
    if suffix == ".parquet":
        from torch_nary.io.formats.frames import read_parquet

        _require_table(str(path), options)
        return [read_parquet(path, name)]

    text = Text.read(path, options.encoding)
    if suffix in JSON_LINES or options.layout == "records":
        from torch_nary.io.formats.records import read_records

        part = read_records(text, name, options)
    else:
        part = _read_delimited(text, name, suffix == ".csv", options)
    return [replace(part, notes=(*text.notes, *part.notes))]


def _require_table(what: str, options: Options) -> None:
    if options.layout not in (None, "table"):
        raise InputError(f"{what} is read as a table, not as {options.layout}.")


def _read_delimited(text: Text, name: str, is_csv: bool, options: Options) -> Part:
    notes, skipped, delimiter = [], [], options.delimiter
    if not options.header_row and (preamble := _PREAMBLE.match(text.content)):
        skipped, delimiter = preamble[0].split("\n")[:-1], delimiter or preamble[1]
        text = replace(text, content="\n" * len(skipped) + text.content[preamble.end() :])
        notes.append(f"Skipped the comment at the top of {text.name}, up to line {len(skipped)}.")
    layout = options.layout or (options.like.vocabulary.layout if options.like else None)
    layout = layout or ("table" if is_csv or options.header_row else None)
    delimiter = delimiter or find_delimiter(text, "," if is_csv and layout == "table" else " ")
    # Between tabs or spaces, a list of facts may hold RDF literals, whose quotes are their own.
    all_quoted = text.content.startswith('"') and f'"{delimiter}"' in text.content
    quoted = layout == "table" or delimiter in ",;" or all_quoted
    rows = Rows.of(grid := split(text, delimiter, quoted))
    if layout is None and has_header(rows):
        layout = "table"
        notes.append(f"Read {text.name} in the {layout} layout.")
        if not quoted and '"' in text.content:
            rows = Rows.of(grid := split(text, delimiter, quoted=True))

    def sheet(top: int) -> Sheet:
        cells = grid.to_lists()
        cells[: len(skipped)] = [line.split(delimiter) for line in skipped]
        return Sheet.of(name, cells, top, text, delimiter)

    part: Part
    if layout == "table":
        part = Table.from_rows(rows, name, options, sheet)
    else:
        part = read_lines(rows, layout, options.count_column)
    return replace(part, notes=(*notes, *part.notes))
