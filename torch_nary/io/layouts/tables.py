"""The ``table`` layout: a header of roles, and a fact per row."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count

import numpy as np

from torch_nary.data import KnowledgeBase, Role, Vocabulary
from torch_nary.data.limits import MAX_ARITY
from torch_nary.data.ragged import pointers
from torch_nary.data.schema import Schema
from torch_nary.data.values.form import sampled
from torch_nary.errors import InputError, quoted, unknown
from torch_nary.io.formats.table import Table
from torch_nary.io.layouts.columns import Column, by_row, lookalikes, read_column, with_bins
from torch_nary.io.layouts.counts import counted, with_shares_as_rows
from torch_nary.io.layouts.kinds import ALL, column_forms, one_spelling, strays
from torch_nary.io.layouts.missing import with_markers, without_missing
from torch_nary.io.layouts.types import assign_types
from torch_nary.io.options import Options

_SAMPLE = 200  # The rows that a header is compared with.
_UNIT = re.compile(r"[$€£¥%]|°[CF]?|EUR|USD|GBP|[kmcµ]?[gmsl]|k?Wh?|min|[(\[]\D{1,12}[)\]]")
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum)(?: ?:.*| \(?\d.*)?", re.IGNORECASE)


def read_tables(tables: Sequence[Table], options: Options) -> KnowledgeBase:
    """A role is a relation's column. An empty cell is an absent slot."""
    notes: list[str] = []
    schema = with_markers(_schema(tables, options), tables)
    # A name that one known table left out may be a role of another.
    roles = {role.name for role in options.like.vocabulary.roles} if options.like else set()
    unread = (set(schema.left_out) - roles) | set(options.exclude)
    unread.discard(schema.count_column)
    chosen = []
    for table in tables:
        table = without_missing(table.with_columns(lambda name: name not in unread), schema)
        table = _without_total(counted(table, schema.count_column))
        notes += [*table.notes, *_doubts_about_rows(table)]
        if len(set(table.columns) - {schema.relation_column}) < 2:
            notes.append(f"Skipped {table.origin.name}: under two of its columns are chosen.")
            continue
        if (cells := np.count_nonzero(table.code, axis=1)).max() > MAX_ARITY:
            problem = f"this row has {cells.max():,} cells, and the limit is {MAX_ARITY}"
            raise table.origin.error(int(table.line[cells.argmax()]), problem)
        chosen.append(table)
    if not any(table.code.any() for table in chosen):
        raise InputError("A table needs at least two columns and a row, and too few are chosen.")
    kb = _as_facts(chosen, with_bins(schema, options.bins, chosen), options)
    doubts = [] if options.like else filter(None, map(_doubt_about_header, chosen))
    return replace(kb, notes=(*notes, *kb.notes, *doubts))


def _without_total(table: Table) -> Table:
    """Without a last row that is named as a total, and whose count is that of all the others."""
    if len(table.code) < 3 or not np.isclose(table.count[-1], table.count[:-1].sum()):
        return table
    if not all(map(_TOTAL.fullmatch, table.labels[table.code[-1][table.code[-1] != 0]][:1])):
        return table
    note = f"Skipped row {table.line[-1]} of {table.origin.name}: it is the total of the counts."
    return replace(table.with_rows(np.arange(len(table.code) - 1)), notes=(*table.notes, note))


def _doubts_about_rows(table: Table) -> Iterator[str]:
    """Notes on a first row like units and a last like totals. Either may be data, so both stay."""
    if len(table.code) < 3:
        return
    for i, what, form, cells in ((0, "units", _UNIT, None), (-1, "totals", _TOTAL, 1)):
        at = np.flatnonzero(row := table.code[i])[:cells]
        looks = len(at) and all(map(form.fullmatch, table.labels[row[at]]))
        if looks and (table.code[:, at] == row[at]).sum() == len(at):  # No other row has them.
            yield (
                f"Row {table.line[i]} of {table.origin.name} looks like {what}, and is read as a "
                "fact. If it is none, remove it."
            )


def _doubt_about_header(table: Table) -> str | None:
    """A note, if the row that was taken as the header has the form of those below it."""
    if table.guessed_header is None:
        return None
    rows = table.labels[table.code[:: len(table.code) // _SAMPLE + 1]]
    alike = [
        _form(name) in set(map(_form, labels))
        for name, labels in zip(table.columns, rows.T, strict=True)
        if any(labels)
    ]
    if 4 * sum(alike) < 3 * len(alike) and not table.columns[0].startswith("# "):
        return None
    return (
        f"Took line {table.guessed_header} of {table.origin.name} as the header: "
        f"{quoted(', '.join(table.columns))}. If that is a row of data, add a header."
    )


def _form(label: str) -> tuple[bool, ...]:
    """What tells most names of columns from their values: how they start, and having digits."""
    return label[:1].isupper(), label[:1].islower(), any(map(str.isdigit, label))


def _schema(tables: Sequence[Table], options: Options) -> Schema:
    """That of ``options.like``, with the other options on top. Bins come later."""
    names = dict.fromkeys(name for table in tables for name in table.columns)
    named = [*options.columns, *options.exclude, *options.keep, *options.multi, *options.bins]
    named += options.kinds.keys() - {ALL}
    known = options.like.vocabulary.schema if options.like else Schema(markers_as_values={})
    relation_column = options.relation_column or known.relation_column
    count_column = known.count_column
    if options.count_column not in (None, count_column):  # A later table may lack a known one.
        named.append(count_column := str(options.count_column))
    for name in filter(None, [*named, options.relation_column]):
        if name not in names:
            raise unknown("column", name, names)
    if count_column and count_column in (relation_column, *options.multi, *options.bins):
        raise InputError(f"The column {count_column!r} holds the counts, so it cannot be a role.")
    chosen = {*options.columns, relation_column, count_column}
    unchosen = names.keys() - chosen if options.columns else ()
    if values := known.markers_as_values:
        values = {name: sorted({*held} - {*options.missing}) for name, held in values.items()}
    return Schema(
        relation_column,
        {**known.multi, **options.multi},
        known.bins,
        sorted({*known.missing, *options.missing} - {*options.not_missing}),
        sorted({*known.left_out, *options.exclude, *unchosen}),
        sorted({*known.keep, *options.keep, *options.columns, *options.bins}),
        count_column,
        sorted({*known.not_missing, *options.not_missing} - {*options.missing}),
        values,
        known.forms,
    )


def _as_facts(tables: Sequence[Table], schema: Schema, options: Options) -> KnowledgeBase:
    cells = [
        [read_column(t, name, schema) for name in t.columns if name != schema.relation_column]
        for t in tables
    ]
    schema, doubts = _with_forms(schema, cells, options)
    type_of, notes, joined = _types(list(chain(*cells)), schema, options.types)
    cells = [[column for column in columns if column.labels] for columns in cells]
    schema, notes = _spell_alike(schema, cells, type_of, notes + doubts, options)
    entities = _entity_ids(list(chain(*cells)), type_of)
    kinds = {kind: i for i, kind in enumerate(entities)}
    relations: dict[str, int] = {}
    roles: dict[Role, int] = {}
    parts = []
    for table, columns in zip(tables, cells, strict=True):
        index, names = table.relations(schema.relation_column)
        relation, role = np.zeros(len(names), int), np.zeros((len(names), len(columns)), int)
        for j, column in enumerate(columns):
            role[index[column.row], j] = 1
        for i, j in np.argwhere(role).tolist():
            relation[i] = owner = relations.setdefault(names[i], len(relations))
            name = columns[j].name
            role[i, j] = roles.setdefault(Role(name, owner, kinds[type_of[name]]), len(roles))
        slots = []
        for j, (name, row, value, labels, _) in enumerate(columns):
            ids = np.fromiter(map(entities[type_of[name]].get, labels), np.int64)
            slots.append((role[index[row], j], row, ids[value]))
        if slots:
            arity, *filled = by_row(slots, len(index))
            used = arity > 0
            parts.append((relation[index[used]], arity[used], *filled, table.count[used]))
    if not parts:
        raise InputError("The chosen columns hold no values.")

    labels = tuple(chain(*entities.values()))
    label_types = tuple(chain(*([kinds[kind]] * len(own) for kind, own in entities.items())))
    vocabulary = Vocabulary(
        "table", tuple(relations), tuple(roles), tuple(kinds), labels, label_types, schema
    )
    fact_relation, arity, slot_role, entity, rows = map(np.concatenate, zip(*parts, strict=True))
    if blank := sum(len(table.code) for table in tables) - len(arity):
        notes.append(f"Rows with nothing in the chosen columns: {blank:,}.")
    if alone := np.count_nonzero(arity == 1):
        notes.append(f"Rows with a single cell, each read as a fact of one slot: {alone:,}.")
    said = (*dict.fromkeys(notes), *joined)
    arrays = (fact_relation, pointers(arity), slot_role, entity)
    return with_shares_as_rows(KnowledgeBase(vocabulary, *arrays, said, rows))


def _with_forms(
    schema: Schema, cells: list[list[Column]], options: Options
) -> tuple[Schema, list[str]]:
    """The schema with the forms of its new columns. A key that joins tables is a label."""
    names = [column.name for columns in cells for column in columns]
    settled = {*schema.bins, *schema.multi}
    if like := options.like and options.like.vocabulary:
        settled |= {role.name for role in like.roles}
    for columns in cells:
        for column in columns:
            joins = names.count(column.name) > 1 or column.name in options.types.values()
            whole = joins and all(label.isdigit() for label in sampled(column.labels))
            if whole and len(column.labels) == len(column.row) and _tables_differ(cells):
                settled |= {n for n in names if options.types.get(n, n) == column.name}
    kinds = {name: kind for name, kind in options.kinds.items() if name not in schema.bins}
    forms, notes = column_forms(cells, kinds, settled)
    known = {name: form for name, form in schema.forms.items() if name not in kinds}
    return replace(schema, forms=known | forms), notes


def _tables_differ(cells: list[list[Column]]) -> bool:
    return len({frozenset(column.name for column in columns) for columns in cells}) > 1


def _spell_alike(
    schema: Schema,
    cells: list[list[Column]],
    type_of: Mapping[str, str],
    notes: list[str],
    options: Options,
) -> tuple[Schema, list[str]]:
    """Gives each value one spelling in ``cells``. A type's columns share a form, or have none."""
    forms = dict(schema.forms)
    for kind in dict.fromkeys(type_of.values()):
        places = [(t, j) for t in cells for j, c in enumerate(t) if type_of[c.name] == kind]
        columns = [table[j] for table, j in places]
        own = [forms.pop(column.name, schema.forms.get(column.name)) for column in columns]
        if not own or not (form := own[0]) or any(not f or f.kind != form.kind for f in own):
            continue
        if options.like and columns[0].name not in options.kinds:
            form = form.as_in(columns[0].labels)
        forms |= dict.fromkeys((column.name for column in columns), form)
        for (table, j), column in zip(places, one_spelling(columns, form), strict=True):
            table[j] = column
            notes += strays(column, form)
    return replace(schema, forms=forms), notes


def _types(
    columns: Sequence[Column], schema: Schema, given: Mapping[str, str]
) -> tuple[dict[str, str], list[str], list[str]]:
    """Each column name's type, notes on the columns, and notes on those that share a type."""
    values: dict[str, set[str]] = {}
    for column in columns:
        values.setdefault(column.name, set()).update(column.labels)
    notes = [note for column in columns for note in column.notes]
    notes += [f"Skipped the empty column {name!r}." for name, held in values.items() if not held]
    # Bins and values overlap by chance.
    apart = {name: name for name in (*schema.bins, *schema.forms) if name in values}
    named = {name: [*held] for name, held in values.items() if name not in schema.forms}
    notes += [note for name, held in named.items() if (note := lookalikes(name, held))]
    type_of, joined = assign_types(values, {**apart, **given})
    return type_of, notes, joined


def _entity_ids(columns: Sequence[Column], type_of: Mapping[str, str]) -> dict[str, dict[str, int]]:
    """The id of each type's labels."""
    labels: dict[str, dict[str, None]] = {}
    for column in columns:
        labels.setdefault(type_of[column.name], {}).update(dict.fromkeys(column.labels))
    ids = count()
    return {kind: dict(zip(own, ids, strict=False)) for kind, own in labels.items()}
