"""Graphs that are saved as a table, under a header such as ``head, relation, tail``."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from torch_nary.data import KnowledgeBase
from torch_nary.data.ragged import pointers
from torch_nary.data.schema import Schema
from torch_nary.errors import InputError, unknown
from torch_nary.io.formats.rows import EMPTY, Rows, encode
from torch_nary.io.formats.table import Table
from torch_nary.io.layouts.columns import by_row, read_column
from torch_nary.io.layouts.counts import counted
from torch_nary.io.layouts.lines import read_lines
from torch_nary.io.layouts.missing import without_missing
from torch_nary.io.options import Options

FOR_GRAPHS = ("sheets", "header_row", "columns", "exclude", "multi", "missing", "not_missing")
"""The options of tables that a graph under a header follows too."""

_TRIPLES = [
    (subject, relation, object_)
    for subject, object_ in (("head", "tail"), ("subject", "object"))
    for relation in ("relation", "predicate")
]


def layout_named_by(header: Sequence[str]) -> str | None:
    """The layout of a graph, if these are the names of its columns."""
    if _triple_columns(header):
        return "statements"
    return "tuples" if list(header[:3]) == ["relation", "1", "2"] else None


def read_headed(table: Table, layout: str, options: Options) -> KnowledgeBase:
    """Columns go by name if they name a triple, with the others as qualifiers; else in order."""
    weights = options.count_column
    if weights is not None and weights not in table.columns:
        places = {str(j + 1): name for j, name in enumerate(table.columns)}
        weights = {**places, "-1": table.columns[-1]}.get(str(weights), weights)
    optional = [] if options.like else [weights]  # A later table may have no weights.
    for name in filter(None, [*options.columns, *options.exclude, *options.multi, *optional]):
        if name not in table.columns:
            raise unknown("column", str(name), table.columns)
    # Any word may be a graph's entity, so only the markers that the user names are empty cells.
    schema = Schema(multi=options.multi, missing=options.missing)
    table = counted(without_missing(table, schema), str(weights) if weights else None)
    table = table.with_columns(options.reads)
    table = table.with_rows(np.flatnonzero(table.code.any(1)))
    if not len(table.code):
        raise InputError(f"The chosen columns of {table.origin.name} hold no values.")

    notes = list(table.notes)
    if layout == "statements" and (main := _triple_columns(table.columns)):
        rows = _statement_rows(table, main, schema)
        if rest := [name for name in table.columns if name not in main]:
            notes.append(
                f"Read as qualifiers: {', '.join(map(repr, rest))}. Leave one out with exclude= "
                "(--exclude), or make it the weights with count_column= (--count-column)."
            )
    else:
        rows = Rows.of_matrix(table.origin, table.line, table.code, table.labels)
        rows.refuse_lists()
    if not options.layout and not options.like:
        notes.insert(
            0,
            f"Read {table.origin.name} in the {layout} layout, as its header says. For one "
            "relation with these columns as its roles, give layout='table' (--layout).",
        )
    return replace(read_lines(rows, layout, None), notes=tuple(notes), count=table.count)


def _triple_columns(header: Sequence[str]) -> list[str] | None:
    """The columns of the subject, the relation and the object."""
    names = {name.lower().removeprefix("# "): name for name in header}
    found = ([names[name] for name in three] for three in _TRIPLES if names.keys() >= {*three})
    return next(found, None)


def _statement_rows(table: Table, main: list[str], schema: Schema) -> Rows:
    """Each row as ``subject relation object [qualifier value]...``."""
    names = [*main, *(name for name in table.columns if name not in main)]
    columns = [read_column(table, name, schema) for name in names]
    for column in columns[:3]:
        if (bad := np.bincount(column.row, minlength=len(table.code)) != 1).any():
            raise table.origin.error(
                int(table.line[bad.argmax()]),
                f"a triple needs one value under {column.name!r} (for a table with empty cells, "
                "give layout='table' (--layout))",
            )
    texts = [*names, *(label for column in columns for label in column.labels)]
    code, labels = encode(pa.array(texts, pa.large_string()))
    starts = len(names) + pointers(np.array([len(column.labels) for column in columns]))
    slots = [
        (code[j] if j > 2 else EMPTY, column.row, code[starts[j] + column.value])
        for j, column in enumerate(columns)
    ]
    arity, name, value = by_row(slots, len(table.code))
    cells = np.stack([name, value], 1).ravel()
    return Rows.of_codes(table.origin, table.line, 2 * arity - 3, cells[cells != EMPTY], labels)
