"""``read``: the way in for every source."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from torch_nary.data import KnowledgeBase, clean, share_vocabulary
from torch_nary.data.limits import check_limits
from torch_nary.errors import InputError
from torch_nary.io.formats.table import Table
from torch_nary.io.layouts.tables import read_tables
from torch_nary.io.options import Options
from torch_nary.io.sources import Part, Source, open_source


def read(
    source: "Source | Sequence[Source] | Mapping[str, Source]",
    *,
    deduplicate: bool = True,
    **options: Any,
) -> KnowledgeBase:
    """Reads a file or a DataFrame, or several, as one knowledge base.

    Args:
        source: What to read: one source, a list, or a mapping from relations to their tables.
        deduplicate: Whether to merge equal facts.
        **options: Fields of :class:`~torch_nary.io.Options`, such as ``layout`` and ``types``.
    """
    chosen = Options.of(options)
    if isinstance(source, Mapping):
        named = [(clean(name), one) for name, one in source.items()]
    else:
        many = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
        named = [(chosen.relation or "", one) for one in many]
    parts: list[tuple[str, Part]] = [
        (name, part) for name, one in named for part in open_source(one, chosen)
    ]
    tables = [(name, part) for name, part in parts if isinstance(part, Table)]
    lists = [part for _, part in parts if isinstance(part, KnowledgeBase)]
    if bool(tables) == bool(lists):
        raise InputError("Give one or more sources, all of the same layout.")
    if lists:
        chosen.refuse_for(lists[0].vocabulary.layout)
    kb = read_tables(_name_relations(tables), chosen) if tables else _concatenate(lists)
    check_limits(kb)
    return kb.unique() if deduplicate else kb


def _name_relations(tables: list[tuple[str, Table]]) -> list[Table]:
    """A given name wins. Tables that share a name by chance, and not their columns, stay apart."""
    forms: dict[str, list[set[str]]] = {}
    named = []
    for name, table in tables:
        if not name:
            seen = forms.setdefault(table.relation, [])
            seen += [] if set(table.columns) in seen else [set(table.columns)]
            place = seen.index(set(table.columns))
            name = f"{table.relation} {place + 1}" if place else table.relation
        named.append(replace(table, relation=name))
    return named


def _concatenate(parts: list[KnowledgeBase]) -> KnowledgeBase:
    joined = KnowledgeBase.joined(*share_vocabulary(*parts)) if parts[1:] else parts[0]
    return replace(joined, notes=tuple(note for kb in parts for note in kb.notes))
