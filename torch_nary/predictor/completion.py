"""``complete``: tables with their empty cells filled, and all else as it was."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from torch_nary.data.limits import check_limits
from torch_nary.errors import InputError
from torch_nary.io import Options
from torch_nary.io.formats.sheet import Cell, Sheet, with_cells
from torch_nary.io.formats.table import Table
from torch_nary.io.sources import Source, open_source
from torch_nary.io.write import check_format, write_sheets
from torch_nary.predictor.basis import Basis
from torch_nary.predictor.blanks import Blanks, find_blanks
from torch_nary.predictor.filling import fill

_FILE_OPTIONS = ("delimiter", "encoding", "sheets", "header_row", "relation")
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


def check_target(source: str | os.PathLike[str], out: Path) -> None:
    """Refuses a format that cannot be written, and the table's own file."""
    check_format(out)
    if out.exists() and (path := Path(source).expanduser()).exists() and out.samefile(path):
        raise InputError(f"{out} is the table itself. Write the completed one to another file.")


def complete(
    source: Source,
    basis: Basis,
    needed: np.ndarray,
    min_probability: float,
    options: Mapping[str, Any],
    out: Path | None = None,
) -> Completion:
    """Fills each sheet of ``source`` that matches a known relation, and writes them to ``out``."""
    words = basis.more.vocabulary
    if words.layout != "table":
        raise InputError(f"This model was fitted on {words.layout}, not on a table. Use predict.")
    if not 0 <= min_probability <= 1:
        raise InputError(f"min_probability must be from 0 to 1, not {min_probability}.")
    for name in options.keys() - set(_FILE_OPTIONS):
        raise InputError(f"{name}= comes from the model. Give only {', '.join(_FILE_OPTIONS)}.")
    chosen = Options.of({**options, "layout": "table"})
    if chosen.relation:
        words.relation_id(chosen.relation)
    tables = [part for part in open_source(source, chosen) if isinstance(part, Table)]

    sheets, filled, notes, problems = [], 0, [], []
    for table in tables:
        named = replace(table, relation=chosen.relation or table.relation)
        cells: dict[int, list[Cell]] = {}
        try:
            blanks, said = find_blanks(named, words, needed, [t.relation for t in tables])
        except InputError as problem:
            problems.append(problem)
            said = [f"Left the sheet {table.relation!r} as it is. {problem}"]
        else:
            cells = _answered(basis, blanks, min_probability)
            if unsure := len(blanks.queries) - sum(map(len, cells.values())):
                said.append(f"Cells that stay empty, being below {min_probability:g}: {unsure:,}.")
        notes += [*table.notes, *said]
        sheets.append(with_cells(table.sheet(), cells))
        filled += sum(map(len, cells.values()))
    if len(problems) == len(tables):
        raise problems[0]
    if out:
        write_sheets(out, sheets)
    return Completion(sheets, filled, notes)


def _answered(basis: Basis, blanks: Blanks, min_probability: float) -> dict[int, list[Cell]]:
    """The cells whose best answer is likely enough, by column."""
    cells: dict[int, list[Cell]] = {}
    if len(blanks.queries):
        check_limits(blanks.rows)
        entity, chance, why = fill(basis, blanks.queries, blanks.rows)
        for i in np.flatnonzero(chance >= min_probability):
            evidence = why[i][0].in_one_line() if why[i] else _UNSUPPORTED
            label = blanks.rows.vocabulary.entities[entity[i]]
            cell = Cell(blanks.row[i], label, chance[i], evidence)
            cells.setdefault(blanks.place[i], []).append(cell)
    return cells
