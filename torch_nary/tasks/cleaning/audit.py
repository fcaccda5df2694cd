"""``audit``: a table's doubted cells, and a copy of it in which they are mended."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from torch_nary.data.limits import MAX_ARITY
from torch_nary.data.schema import Schema
from torch_nary.errors import InputError, unknown
from torch_nary.io import Options
from torch_nary.io.formats.sheet import Sheet, with_mends
from torch_nary.io.formats.table import Table
from torch_nary.io.formats.text import unzipped
from torch_nary.io.layouts.missing import without_missing
from torch_nary.io.sources import Source, open_source
from torch_nary.io.write import check_target, write_frame, write_sheets
from torch_nary.tasks.cleaning.cells import Cells, Doubt
from torch_nary.tasks.cleaning.checks import check

_OPTIONS = (
    "delimiter",
    "encoding",
    "sheets",
    "header_row",
    "columns",
    "exclude",
    "missing",
    "not_missing",
    "kinds",
)
_COLUMNS = ["row", "column", "value", "suggestion", "error_probability", "evidence"]


def audit(
    table: Source,
    *,
    min_probability: float = 0.5,
    repaired: str | os.PathLike[str] | None = None,
    repair_probability: float = 0.8,
    **options: Any,
) -> pd.DataFrame:
    """Finds the wrong cells of a table, with no rules, no labels and no earlier fit.

    It gives a row per doubted cell, the likeliest errors first: ``row``, ``column``, ``value``,
    ``suggestion``, ``error_probability`` and ``evidence``. ``row`` is a DataFrame's index label, or
    a file's row as a spreadsheet numbers it. A workbook of several tables adds ``sheet``. The
    frame's ``attrs`` have the ``rules`` that the table follows, and ``notes``.

    Args:
        table: A DataFrame or a file. It is never changed.
        min_probability: Cells that are less likely to be wrong are not listed. From 0.05 on.
        repaired: A file for a copy of the table with the suggestions in place. The list of these
            changes goes beside it, as ``<name>.changes.csv``, and the frame gains ``repaired``.
        repair_probability: A cell that is less likely to be wrong stays as it is in that copy.
        **options: ``sheets``, ``header_row``, ``delimiter``, ``encoding``, ``columns``,
            ``exclude``, ``missing``, ``not_missing`` and ``kinds``, as for :func:`torch_nary.read`.
    """
    for name in options.keys() - set(_OPTIONS):
        raise unknown("option", name, _OPTIONS)
    if not (0 <= min_probability <= 1 and 0 <= repair_probability <= 1):
        raise InputError("min_probability and repair_probability must be from 0 to 1.")
    out = None if repaired is None else Path(repaired).expanduser()
    for path in (out, changes_file(out)) if out else ():
        check_target(table, path)
    chosen = Options.of({**options, "layout": "table"})
    tables = [part for part in open_source(table, chosen) if isinstance(part, Table)]
    named = {*chosen.columns, *chosen.exclude, *chosen.kinds} - {"*"}
    for name in named - (known := {name for own in tables for name in own.columns}):
        raise unknown("column", name, known)

    frames, sheets, rules, notes = [], [], list[dict[str, Any]](), list[str]()
    for own in tables:
        cells, said = _cells(own, chosen)
        doubts, found = check(cells)
        doubts = [
            d
            for d in doubts
            if d.probability > min(min_probability, repair_probability if out else 1)
        ]
        doubts = [d._replace(column=own.columns.index(cells.names[d.column])) for d in doubts]
        frames.append(
            frame := _listed(own, doubts, table.index if isinstance(table, pd.DataFrame) else None)
        )
        if out:
            sheet, frame["repaired"] = _mended(own, doubts, repair_probability)
            sheets.append(sheet)
        if tables[1:]:
            frame.insert(0, "sheet", own.relation)
        rules, notes = rules + [rule._asdict() for rule in found], notes + said
    frame = pd.concat(frames).sort_values(
        "error_probability", ascending=False, kind="stable", ignore_index=True
    )
    if out:
        write_sheets(out, sheets)
        write_frame(changes_file(out), frame[frame["repaired"]].drop(columns="repaired"), "changes")
    frame.attrs.update(rules=rules, notes=notes)
    return frame


def changes_file(repaired: Path) -> Path:
    """Where the changes to a repaired table are listed."""
    return repaired.with_name(f"{unzipped(repaired).stem}.changes.csv")


def _cells(table: Table, options: Options) -> tuple[Cells, list[str]]:
    schema = Schema(missing=options.missing, not_missing=options.not_missing, markers_as_values={})
    table = without_missing(table.with_columns(options.reads), schema)
    if len(table.columns) > MAX_ARITY:
        raise InputError(
            f"{table.origin.name} has over {MAX_ARITY} columns. Choose with columns= (--column)."
        )
    if not table.code.any():
        raise InputError(f"{table.origin.name} has no cells to audit in the chosen columns.")
    return Cells.of(table, dict(options.kinds)), list(table.notes)


def _listed(table: Table, doubts: Sequence[Doubt], index: pd.Index | None) -> pd.DataFrame:
    rows = [
        (
            0,
            table.columns[d.column],
            table.labels[table.code[d.row, d.column]],
            d.suggestion,
            round(d.probability, 4),
            d.evidence,
        )
        for d in doubts
    ]
    frame, row = pd.DataFrame(rows, columns=_COLUMNS), table.row[[d.row for d in doubts]]
    frame["row"] = (
        row + len(table.sheet().above) + 2 if index is None else index[row].to_flat_index()
    )
    return frame.astype(
        {"error_probability": float} | dict.fromkeys([*_COLUMNS[1:4], "evidence"], str)
    )


def _mended(table: Table, doubts: Sequence[Doubt], least: float) -> tuple[Sheet, np.ndarray]:
    """The sheet with the surest suggestions in place, and a mask of those. A formula stays."""
    row, column = np.array([d[:2] for d in doubts], np.int64).reshape(-1, 2).T
    sure = np.array([d.probability > least and bool(d.suggestion) for d in doubts], bool)
    if table.locked:
        sure &= ~table.locked(table.row, table.place)[row, column]
    cells = list(zip(table.row[row].tolist(), table.place[column].tolist(), strict=True))
    mends = {cell: d.suggestion for cell, d, ok in zip(cells, doubts, sure, strict=True) if ok}
    return replace(
        with_mends(table.sheet(), mends), doubted=[c for c in cells if c not in mends]
    ), sure
