"""``complete``: filling a table's empty cells, and leaving all else as it was."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from torch_nary.context import Context
from torch_nary.data import QueryBatch, Vocabulary, clean
from torch_nary.data.keys import slot_keys
from torch_nary.data.ragged import pointers
from torch_nary.errors import InputError, unknown
from torch_nary.evidence.values.reasons import nearest_in_interval
from torch_nary.io import Options
from torch_nary.io.formats.sheet import Cell, Sheet, with_cells
from torch_nary.io.formats.table import Table
from torch_nary.io.layouts.columns import read_column
from torch_nary.io.layouts.missing import without_missing
from torch_nary.io.sources import Source, open_source
from torch_nary.io.write import write_sheets
from torch_nary.tasks.estimate import estimate
from torch_nary.tasks.missing_cells import MissingCells, find_missing_cells
from torch_nary.tasks.predict import rank_answers

FILE_OPTIONS = ("delimiter", "encoding", "sheets", "header_row", "relation")
"""The reading options that a model does not settle."""

_UNSUPPORTED = "the neural model alone"


@dataclass(frozen=True)
class Completion:
    """The completed sheets, how many cells were filled, and what a user should know."""

    sheets: list[Sheet]
    filled: int
    notes: list[str]

    def to_frame(self) -> pd.DataFrame:
        """The only sheet, with the other two fields in its ``attrs``."""
        if len(self.sheets) > 1:
            names = ", ".join(repr(sheet.name) for sheet in self.sheets)
            raise InputError(f"Choose one of {names} with sheets=, or use complete_file.")
        frame = self.sheets[0].body
        if index := self.sheets[0].index:
            frame = frame.set_index(index)
        frame.attrs.update(filled=self.filled, notes=self.notes)
        return frame


def check_request(
    vocabulary: Vocabulary, fill: str | Iterable[str] | None, min_probability: float
) -> list[str] | None:
    """The columns to fill, unless something is asked that cannot be done."""
    if vocabulary.layout != "table":
        raise InputError(
            f"This model was fitted on {vocabulary.layout}, not on a table. Use predict."
        )
    if not 0 <= min_probability <= 1:
        raise InputError(f"min_probability must be from 0 to 1, not {min_probability}.")
    if fill is None:
        return None
    names = [clean(name) for name in ([fill] if isinstance(fill, str) else fill)]
    for name in set(names) - (known := {role.name for role in vocabulary.roles}):
        if name in vocabulary.schema.left_out:
            raise InputError(f"The column {name!r} was left out. Fit again with keep= (--keep).")
        raise unknown("column to fill", name, known)
    return names


def complete(
    source: Source,
    context: Context,
    fill: str | Iterable[str] | None,
    min_probability: float,
    options: Mapping[str, Any],
    out: Path | None = None,
) -> Completion:
    """Fills each sheet of ``source`` that matches a known relation, and writes them to ``out``."""
    vocabulary = context.vocabulary
    names = check_request(vocabulary, fill, min_probability)
    for name in options.keys() - set(FILE_OPTIONS):
        raise InputError(f"{name}= comes from the model. Give only {', '.join(FILE_OPTIONS)}.")
    chosen = Options.of({**options, "layout": "table"})
    if chosen.relation:
        vocabulary.relation_id(chosen.relation)
    context = context.as_table
    tables = [part for part in open_source(source, chosen) if isinstance(part, Table)]

    sheets, filled, notes, problems = [], 0, [], []
    for table in tables:
        named = replace(table, relation=chosen.relation or table.relation)
        cells: dict[int, list[Cell]] = {}
        try:
            table.check_width()
            missing, said = find_missing_cells(named, context, names, [t.relation for t in tables])
        except InputError as problem:
            problems.append(problem)
            said = [*table.notes, f"Left the sheet {table.relation!r} as it is. {problem}"]
        else:
            measured = vocabulary.measured[missing.queries.open_role]
            cells = _answered(context, missing.select(~measured), min_probability, said)
            cells |= _estimated_columns(context, table, missing.select(measured), min_probability)
            if unsure := len(missing.queries) - sum(map(len, cells.values())):
                why = f"being below {min_probability:g}" if min_probability else "with no candidate"
                said.append(f"Cells that stay empty, {why}: {unsure:,}.")
        notes += said
        sheets.append(with_cells(table.sheet(), cells))
        filled += sum(map(len, cells.values()))
    if len(problems) == len(tables):
        raise problems[0]
    if out:
        write_sheets(out, sheets)
    return Completion(sheets, filled, notes)


def _answered(
    context: Context, missing: MissingCells, least: float, notes: list[str]
) -> dict[int, list[Cell]]:
    """The cells whose answer has at least this probability, by column."""
    cells: dict[int, list[Cell]] = {}
    entity, chance, asked = fill_rows(context, missing.queries, missing.row)
    chosen = np.flatnonzero((chance >= least) & (chance > 0))
    first, same = _distinct(asked.select(chosen), entity[chosen])
    if not context.train.rows_recur:
        known = context.indexes.lookup.answers(asked.select(chosen[first]))
        unmatched = known.find(np.arange(len(first)), entity[chosen[first]]) < 0
        if differ := np.count_nonzero((unmatched & (known.total > 0))[same]):
            notes.append(
                f"Cells that differ from every known row that matches the rest of theirs: "
                f"{differ:,}. This table's rows seldom recur, so each is taken for a new one."
            )
    why = context.reasons(asked.select(chosen[first]), entity[chosen[first], None], 1)
    for i, reasons in zip(chosen.tolist(), (why[j] for j in same.tolist()), strict=True):
        label = context.vocabulary.entities[entity[i]]
        evidence = str(reasons[0]) if reasons else _UNSUPPORTED
        cells.setdefault(missing.place[i], []).append(
            Cell(missing.row[i], label, chance[i], evidence)
        )
    return cells


def _estimated_columns(
    context: Context, table: Table, missing: MissingCells, least: float
) -> dict[int, list[Cell]]:
    """The numbers and dates that have at least this probability, by column."""
    if not len(missing.row):
        return {}
    table, cells = without_missing(table, context.vocabulary.schema), {}
    for place in np.unique(missing.place).tolist():
        if found := _estimated(context, table, missing.select(missing.place == place), least):
            cells[place] = found
    return cells


def _estimated(context: Context, table: Table, missing: MissingCells, least: float) -> list[Cell]:
    """The cells of one column of values, written as the table writes its own."""
    vocabulary, found = context.vocabulary, estimate(context, missing.queries)
    chosen = np.flatnonzero((found.probability >= least) & (found.probability > 0))
    queries, (value, low, high, chance, entity) = (
        missing.queries.select(chosen),
        (a[chosen] for a in found),
    )
    name, _, kind = vocabulary.roles[missing.queries.open_role[0]]
    form = vocabulary.forms[kind]
    own = read_column(table, name, vocabulary.schema).labels
    form = form.as_in(own, finer=True)
    labels, *ends = (form.write(np.nan_to_num(values)) for values in (value, low, high))
    written = [a if a == b else f"from {a} to {b}" for a, b in zip(*ends, strict=True)]
    why = nearest_in_interval(context.indexes, queries, low, high, written)
    spelt = dict(zip(form.read(own).tolist(), own, strict=True))  # With all of its digits.
    cells = []
    for i, row in enumerate(missing.row[chosen].tolist()):
        if np.isnan(value[i]):
            cells.append(Cell(row, vocabulary.entities[entity[i]], chance[i], _UNSUPPORTED))
        else:
            label = spelt.get(value[i], labels[i])
            low_, high_ = (label if end[i] == labels[i] else end[i] for end in ends)
            cells.append(Cell(row, label, chance[i], why[i], low_, high_))
    return cells


def fill_rows(
    context: Context, queries: QueryBatch, row: np.ndarray
) -> tuple[np.ndarray, np.ndarray, QueryBatch]:
    """An answer to each query, its probability, and the query that explains it.

    The cells of one ``row`` must agree. So the surest is filled first, and each further one sees
    those before it. A probability rests on the row's given cells alone, since a guess adds nothing.
    """
    entity, chance = _best(context, queries)
    order = np.lexsort((queries.open_role, -chance.round(4), row))
    start = pointers(np.unique_counts(row).counts)
    first = start[:-1].repeat(np.diff(start))
    turn, alone = np.arange(len(order)) - first, entity.copy()
    explained, place = [queries], np.arange(len(queries))
    for earlier in range(1, turn.max(initial=0) + 1 if context.trained.accepts_partial else 0):
        now = np.flatnonzero(turn == earlier)
        cells, before = order[now], order[first[now, None] + np.arange(earlier)]
        query, which = np.nonzero(chance[before] > 0)
        before = before[query, which]
        asked = queries.select(cells).with_slots(query, queries.open_role[before], entity[before])
        entity[cells] = _best(context, asked)[0]
        changed = np.flatnonzero(entity[cells] != alone[cells])
        place[cells[changed]] = sum(map(len, explained)) + np.arange(len(changed))
        explained.append(asked.select(changed))
    changed = np.flatnonzero(entity != alone)
    for at, batch, scores in context.scorer(queries.select(changed)):
        logs, column = context.log_probabilities(batch, scores), context.vocabulary.column
        chance[changed[at]] = logs[np.arange(len(at)), column[entity[changed[at]]]].exp()
    return entity, chance, QueryBatch.joined(*explained).select(place)


def _best(context: Context, queries: QueryBatch) -> tuple[np.ndarray, np.ndarray]:
    first, same = _distinct(queries, np.zeros(len(queries), np.int64))
    ranked = rank_answers(context, queries.select(first), 1)
    return ranked.entity[same, 0], ranked.probability[same, 0]


def _distinct(queries: QueryBatch, entity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal queries with equal entities, and which one each equals."""
    keys = queries.key ^ slot_keys(queries.unseen, entity)
    if queries.novel is not None:
        novel = pd.factorize(np.array([str(own) for own in queries.novel], object))[0]
        keys += slot_keys(queries.relation, novel)
    return np.unique(keys, return_index=True, return_inverse=True)[1:]
