"""``read``: the way in for every source."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from torch_nary.data import KnowledgeBase, clean, share_vocabulary
from torch_nary.data.ragged import pointers
from torch_nary.errors import InputError, unknown
from torch_nary.io.layout import detect_layout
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
        if layout not in (None, "table"):
            raise InputError(f"A DataFrame is read as a table, not as {layout}.")
        return Table.from_frame(source, clean(relation or "table"))

    text = Text.read(path := Path(source))
    separator = _separator(text)
    if layout is None and path.suffix.lower() == ".csv":
        layout = "table"
    # Between tabs or spaces, a list of facts may hold RDF literals, whose quotes are their own.
    all_quoted = text.content.startswith('"') and f'"{separator}"' in text.content
    rows = Rows.split(text, separator, layout == "table" or separator in ",;" or all_quoted)
    notes = [] if text.encoding.startswith("utf") else [f"Decoded {path} as {text.encoding}."]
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


def _separator(text: Text) -> str:
    """The separator that most lines have. Sniffers need lines of equal length; facts have none."""
    lines = [line for line in text.content[: 1 << 16].split("\n") if line.strip()]
    count = {mark: sum(mark in line for line in lines) for mark in "\t;,|"}
    best = max(count, key=count.__getitem__)
    return best if 2 * count[best] >= len(lines) else " "


def _concatenate(parts: list[KnowledgeBase]) -> KnowledgeBase:
    if len(parts) == 1:
        return parts[0]
    parts = share_vocabulary(*parts)
    arrays = zip(*((kb.relation, kb.arity, kb.role, kb.entity) for kb in parts), strict=True)
    relation, arity, role, entity = map(np.concatenate, arrays)
    notes = tuple(note for kb in parts for note in kb.notes)
    return KnowledgeBase(parts[0].vocabulary, relation, pointers(arity), role, entity, notes)
