"""``read``: the way in for every source."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from torch_nary.data import KnowledgeBase, clean, share_vocabulary
from torch_nary.errors import InputError, unknown
from torch_nary.io.layout import detect_layout, refuse_headless
from torch_nary.io.rows import Rows, Text
from torch_nary.io.statements import read_statements
from torch_nary.io.table import Table, read_tables
from torch_nary.io.tuples import read_tuples

if TYPE_CHECKING:
    import pandas as pd

Source: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"

LAYOUTS = ("table", "tuples", "statements")
MAX_ARITY = 256
"""A fact's queries hold its arity squared in slots. The widest benchmark fact has 67."""

_UNREAD = (".gz", ".json", ".jsonl", ".parquet", ".xls", ".xlsx")
_COMMENTS = re.compile(r"(?:# .*\n)+")


def read(
    source: "Source | Sequence[Source]",
    *,
    layout: str | None = None,
    types: Mapping[str, str] | None = None,
    relation: str | None = None,
    deduplicate: bool = True,
) -> KnowledgeBase:
    """Reads a file or a DataFrame, or a list of them, as one knowledge base.

    Args:
        source: What to read.
        layout: ``"table"``, ``"tuples"`` or ``"statements"``. By default a ``.csv`` file is a
            table, and any other takes the layout that clearly fits.
        types: For tables, the entity type of some columns, by column name.
        relation: For tables, the relation's name. By default, the file's stem, or ``"table"``.
        deduplicate: Whether to merge equal facts.
    """
    if layout is not None and layout not in LAYOUTS:
        raise unknown("layout", layout, LAYOUTS)
    sources = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
    parts = [_read_one(one, layout, relation) for one in sources]
    tables = [part for part in parts if isinstance(part, Table)]
    lists = [part for part in parts if isinstance(part, KnowledgeBase)]
    if bool(tables) == bool(lists):
        raise InputError("Give one or more sources, all of the same layout.")
    if lists and (types or relation):
        raise InputError(f"types= and relation= are for tables, not {lists[0].vocabulary.layout}.")
    kb = read_tables(tables, types or {}) if tables else _concatenate(lists)
    if (arity := kb.arity.max()) > MAX_ARITY:
        raise InputError(f"A fact has {arity:,} slots, and the limit is {MAX_ARITY}.")
    return kb.unique() if deduplicate else kb


def _read_one(source: Source, layout: str | None, relation: str | None) -> Table | KnowledgeBase:
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "convert_dtypes"):
            raise InputError(f"A source is a path or a DataFrame, not a {type(source).__name__}.")
        if layout not in (None, "table"):
            raise InputError(f"A DataFrame is read as a table, not as {layout}.")
        return Table.from_frame(source, clean(relation or "table"))

    path = Path(source).expanduser()
    if (suffix := path.suffix.lower()) in _UNREAD:
        raise InputError(
            f"{suffix} files are not read. Load {path} with pandas, or save it as CSV."
        )
    text = Text.read(path)
    notes = [] if text.encoding.startswith("utf") else [f"Decoded {path} as {text.encoding}."]
    if comments := _COMMENTS.match(text.content):
        count = comments[0].count("\n")
        text = replace(text, content="\n" * count + text.content[comments.end() :])
        notes.append(f"Skipped the comment at the top of {path}, up to line {count}.")
    assumed = layout is None and suffix == ".csv"
    layout = "table" if assumed else layout
    separator = _separator(text, "," if suffix == ".csv" and layout == "table" else " ")
    # Between tabs or spaces, a list of facts may hold RDF literals, whose quotes are their own.
    all_quoted = text.content.startswith('"') and f'"{separator}"' in text.content
    rows = Rows.split(text, separator, layout == "table" or separator in ",;" or all_quoted)
    if assumed:
        refuse_headless(rows)
    if layout is None:
        layout = detect_layout(rows)
        notes.append(f"Read {path} in the {layout} layout.")
        if layout == "table":
            rows = Rows.split(text, separator, quoted=True)

    part: Table | KnowledgeBase
    if layout == "table":
        part = Table.from_rows(rows, clean(relation or path.stem))
    else:
        part = read_tuples(rows) if layout == "tuples" else read_statements(rows)
    return replace(part, notes=(*notes, *part.notes))


def _separator(text: Text, otherwise: str) -> str:
    """The separator that most lines have. Sniffers need lines of equal length; facts have none."""
    unquoted = re.sub(r'"[^"]*(?:"|$)', "x", text.content[: 1 << 16])
    lines = [line for line in unquoted.split("\n") if line.strip()]
    count = {mark: sum(mark in line for line in lines) for mark in "\t|;,"}
    best = max(count, key=count.__getitem__)
    return best if 2 * count[best] >= len(lines) else otherwise


def _concatenate(parts: list[KnowledgeBase]) -> KnowledgeBase:
    joined = reduce(KnowledgeBase.joined, share_vocabulary(*parts)) if parts[1:] else parts[0]
    return replace(joined, notes=tuple(note for kb in parts for note in kb.notes))
