"""Choosing the reader for a source: a file, a DataFrame, an array or a list of tuples."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from torch_nary.data import KnowledgeBase, clean
from torch_nary.errors import InputError, quoted
from torch_nary.io.formats.delimited import Delimited
from torch_nary.io.formats.rows import Rows
from torch_nary.io.formats.table import Table
from torch_nary.io.formats.text import Text, unzipped
from torch_nary.io.layouts.headed import layout_named_by
from torch_nary.io.layouts.lines import has_header, header_of, read_lines, refuse_rdf
from torch_nary.io.options import Options
from torch_nary.io.rdf.read import read_rdf

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | np.ndarray | Sequence[Sequence[Any]]"
Part: TypeAlias = Table | KnowledgeBase

JSON_LINES = (".jsonl", ".ndjson", ".json")
WORKBOOKS = (".xlsx", ".xlsm")


def holds_rows(source: object) -> bool:
    """Whether this is a list of tuples or of records, and not one of sources."""
    if not isinstance(source, list | tuple) or not source:
        return False
    first = source[0]
    return isinstance(first, list | tuple | Mapping) and not holds_rows(first)


def open_source(source: Source, options: Options) -> list[Part]:
    """A source's tables, or else its facts. Text alone is read without importing pandas."""
    if not isinstance(source, str | os.PathLike):
        return [_open_object(source, options)]
    path = Path(source).expanduser()
    try:
        return _open_file(path, options)
    except MemoryError:
        raise InputError(f"There is not enough memory to read {path}.") from None


def _open_object(source: Any, options: Options) -> Part:
    import pandas as pd

    from torch_nary.io.formats.frames import as_sheet, read_array, read_sheet

    if holds_rows(source):
        records = isinstance(source[0], Mapping)
        for i, row in enumerate(source):
            if not isinstance(row, Mapping if records else list | tuple):
                raise InputError(
                    f"Row {i + 1} of the list is a {type(row).__name__}, unlike row 1."
                )
        source = pd.DataFrame(list(source), dtype=object) if records else source
    if isinstance(source, pd.DataFrame):
        return read_sheet(as_sheet(source, "table"))
    if not holds_rows(source) and (not hasattr(source, "__array__") or hasattr(source, "columns")):
        raise InputError(
            "A source is a path, a pandas DataFrame, an array or a list of tuples, "
            f"not a {type(source).__name__}."
        )
    rows = read_array(source)
    if options.known_layout in ("table", "records") or _names_graph(rows):
        cells = rows.matrix()
        frame = pd.DataFrame(cells.labels[cells.code[1:]], columns=cells.labels[cells.code[0]])
        return replace(read_sheet(as_sheet(frame, "table"), rows.origin), line=cells.line[1:])
    return read_lines(rows, options.known_layout, options.count_column, triples=True)


def _open_file(path: Path, options: Options) -> list[Part]:
    suffix, name = unzipped(path).suffix.lower(), clean(unzipped(path).stem)
    if options.layout in (None, "statements") and (statements := read_rdf(path)):
        return [statements]
    if suffix in WORKBOOKS:
        from torch_nary.io.formats.xlsx_read import read_workbook

        return list(read_workbook(path, options))
    if suffix in (".xls", ".xlsb", ".ods"):
        raise InputError(f"{suffix} files are not read. Save {path} as .xlsx or .csv.")
    if suffix == ".parquet":
        from torch_nary.io.formats.parquet import read_parquet

        unread = options.like.vocabulary.schema.left_out if options.like else ()
        return [read_parquet(path, name, lambda c: options.reads(c) and c not in unread)]

    text = Text.read(path, options.encoding)
    if suffix in JSON_LINES or options.layout == "records":
        part = _open_records(text, name, options)
    else:
        part = _open_delimited(text, name, suffix == ".csv", options)
    return [replace(part, notes=(*text.notes, *part.notes))]


def _open_records(text: Text, name: str, options: Options) -> Part:
    from torch_nary.io.formats.records import read_records

    key = None if options.count_column is None else str(options.count_column)
    found = read_records(text, name, options.layout == "table", key)
    return read_lines(found, "statements", key and 1) if isinstance(found, Rows) else found


def _open_delimited(text: Text, name: str, is_csv: bool, options: Options) -> Part:
    layout = (
        "table" if options.header_row else options.known_layout or ("table" if is_csv else None)
    )
    is_table, notes = layout == "table", []
    if not is_table:
        refuse_rdf(text)
    otherwise = "," if is_csv and is_table else " "
    source = Delimited.of(text, options.delimiter, otherwise, is_table, not options.header_row)
    if lines := len(source.comments):
        notes.append(f"Skipped the comment at the top of {text.name}, up to line {lines}.")
    if not is_table and _names_graph(source.rows):
        is_table = True
    elif layout is None and has_header(source.rows):
        is_table = True
        notes.append(f"Read {text.name} in the table layout.")

    part: Part
    if is_table:
        source = source if source.quoted else replace(source, quoted=True)
        part = Table.from_matrix(source.matrix(), name, options, partial(source.sheet, name))
    else:
        part = read_lines(source.rows, layout, options.count_column)
    if cells := source.guarded:
        notes.append(
            f"Cells of {text.name} that lose a leading ', taken as a guard against formulas: "
            f"{len(cells):,}, such as {quoted(cells[0])}. To keep one, write it twice."
        )
    return replace(part, notes=(*notes, *part.notes))


def _names_graph(rows: Rows) -> bool:
    """Whether the rows have a header that names the columns of a graph."""
    start = rows.start[top := header_of(rows)]
    return (
        layout_named_by(list(rows.labels[rows.code[start : start + rows.length[top]]])) is not None
    )
