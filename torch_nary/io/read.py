"""``read``: from files, DataFrames and arrays to a knowledge base."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from torch_nary.data import KnowledgeBase, clean, share_vocabulary
from torch_nary.data.limits import check_limits
from torch_nary.errors import InputError
from torch_nary.io.formats.table import Table
from torch_nary.io.layouts.headed import FOR_GRAPHS, layout_named_by, read_headed
from torch_nary.io.layouts.literals import with_literals
from torch_nary.io.layouts.tables import read_tables
from torch_nary.io.options import Options
from torch_nary.io.sources import Part, Source, holds_rows, open_source

OWN_OPTIONS = "torch_nary"
"""The key in a DataFrame's ``attrs`` under which ``to_frame`` says how to read it."""


def read(
    source: "Source | Sequence[Source] | Mapping[str, Source]",
    *,
    deduplicate: bool = True,
    **options: Any,
) -> KnowledgeBase:
    """Reads a file, a DataFrame, an array or a list of tuples, or several, as one knowledge base.

    Args:
        source: What to read: one source, a list, or a mapping from relations to their tables.
        deduplicate: Whether to merge equal facts.
        **options: Fields of :class:`~torch_nary.io.Options`, such as ``layout`` and ``types``.
    """
    chosen = Options.of(options or _own_options(source))
    named: list[tuple[str, Any]]
    if isinstance(source, Mapping):
        named = [(clean(name), one) for name, one in source.items()]
    elif isinstance(source, Sequence) and not isinstance(source, str) and not holds_rows(source):
        named = [(chosen.relation or "", one) for one in source]
    else:
        named = [(chosen.relation or "", source)]
    parts: list[tuple[str, Part]] = [
        (name, part) for name, one in named for part in open_source(one, chosen)
    ]
    tables = [(name, part) for name, part in parts if isinstance(part, Table)]
    for _, table in tables:
        table.check_width()
    layout = _graph_layout(tables, chosen)
    if not parts or (tables and not layout and len(tables) < len(parts)):
        raise InputError("Give one or more sources, all of the same layout.")
    try:
        if tables and not layout:
            kb = read_tables(_name_relations(tables), chosen)
        else:
            kb = _read_graphs([part for _, part in parts], layout, chosen)
        check_limits(kb)
        return kb.unique() if deduplicate else kb
    except MemoryError:
        raise InputError("There is not enough memory for these facts.") from None


def _own_options(source: object) -> dict[str, Any]:
    """The options that ``to_frame`` left in a DataFrame, as long as it has the same columns."""
    own = getattr(source, "attrs", {}).get(OWN_OPTIONS)
    return own["options"] if own and own["columns"] == list(getattr(source, "columns", ())) else {}


def _graph_layout(tables: list[tuple[str, Table]], options: Options) -> str | None:
    """The layout of the graph that these tables hold, if they are no tables of rows."""
    if options.layout in ("tuples", "statements"):
        return options.layout
    layouts = {
        None if name else layout_named_by(list(filter(options.reads, table.columns)))
        for name, table in tables
    }
    if len(layouts) != 1 or set(options.for_tables()) - set(FOR_GRAPHS):
        return None
    layout = layouts.pop()
    return layout if options.known_layout in (None, "records", layout) else None


def _read_graphs(parts: list[Part], layout: str | None, options: Options) -> KnowledgeBase:
    graphs = [read_headed(p, str(layout), options) if isinstance(p, Table) else p for p in parts]
    headed = all(isinstance(part, Table) for part in parts)
    for name in options.for_tables():
        if not headed or name not in FOR_GRAPHS:
            raise InputError(f"{name}= is for tables, not for {graphs[0].vocabulary.layout}.")
    joined = KnowledgeBase.joined(*share_vocabulary(*graphs)) if graphs[1:] else graphs[0]
    joined = replace(joined, notes=tuple(note for kb in graphs for note in kb.notes))
    if labels := {k: v for kb in graphs for k, v in kb.vocabulary.schema.labels.items()}:
        schema = replace(joined.vocabulary.schema, labels=labels)
        joined = joined.with_vocabulary(replace(joined.vocabulary, schema=schema))
    return joined if options.like else with_literals(joined, options.kinds)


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
