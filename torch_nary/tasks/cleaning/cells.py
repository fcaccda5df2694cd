"""A table's cells as the audit's checks take them, and the doubts that those give."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.data.roles import repeated_roles
from torch_nary.data.values import Form
from torch_nary.io.formats.rows import number
from torch_nary.io.formats.table import Table
from torch_nary.io.layouts.columns import Column
from torch_nary.io.layouts.kinds import column_forms

NONE = -1
"""The code of an empty cell."""

_USUAL, _FIRM = 0.002, 200  # A column's error rate before any is found, and that guess's weight.
_REPEATS = 10_000  # The most rows that one count stands for.
_MOST = 0.12  # The highest error rate that a check may learn.


class Doubt(NamedTuple):
    """That a cell is wrong with some ``probability``.

    Attributes:
        suggestion: What belongs there, or nothing if that is not known.
        given: The columns whose cells in this row the doubt takes to be right.
        merit: How well it explains its row, beside a doubt on one of those cells.
    """

    row: int
    column: int
    probability: float
    suggestion: str
    evidence: str
    given: tuple[int, ...] = ()
    merit: float = 1.0


@dataclass(frozen=True, eq=False)
class Cells:
    """Each cell as it is spelt.

    Attributes:
        code: ``[columns, rows]``, each cell's index among its column's ``labels``, or ``NONE``.
        forms: By name, the columns of quantities and dates.
        filled: A mask of the cells that are not empty in the table, doubted ones included.
    """

    names: list[str]
    code: np.ndarray
    labels: list[list[str]]
    forms: dict[str, Form]
    filled: np.ndarray

    @classmethod
    def of(cls, table: Table, kinds: dict[str, str]) -> Self:
        """The cells of a table whose markers for empty cells are gone."""
        code, columns = np.full(table.code.T.shape, NONE), []
        for own, name, cells in zip(code, table.columns, table.code.T, strict=True):
            row = np.flatnonzero(cells)
            own[row], labels = number(cells[row], table.labels)
            columns.append(Column(name, row, own[row], labels))
        forms, _ = column_forms([columns], kinds, ())
        return cls(
            table.columns, code, [list(column.labels) for column in columns], forms, code != NONE
        )

    @classmethod
    def of_facts(cls, kb: KnowledgeBase) -> Self:
        """The rows of one relation. A column with several values in a cell is left out."""
        vocabulary = kb.vocabulary
        roles = np.setdiff1d(kb.role, np.flatnonzero(repeated_roles(kb))).tolist()
        code, labels = np.full((len(roles), len(kb)), NONE), []
        for own, role in zip(code, roles, strict=True):
            used, own[kb.fact[kb.role == role]] = np.unique(
                kb.entity[kb.role == role], return_inverse=True
            )
            labels.append([vocabulary.entities[e] for e in used.tolist()])
        code = code.repeat(kb.whole_rows.clip(max=_REPEATS), 1)
        names = [vocabulary.roles[role].name for role in roles]
        return cls(names, code, labels, dict(vocabulary.schema.forms), code != NONE)

    @cached_property
    def counts(self) -> list[np.ndarray]:
        """For each column, how many cells have each label."""
        pairs = zip(self.code, self.labels, strict=True)
        return [np.bincount(own[own != NONE], minlength=len(labels)) for own, labels in pairs]

    def without(self, doubts: list[Doubt]) -> Self:
        """The table with the cells emptied that are more likely wrong than right."""
        code = self.code.copy()
        for doubt in doubts:
            if doubt.probability > 0.5:
                code[doubt.column, doubt.row] = NONE
        return replace(self, code=code)

    @cached_property
    def trust(self) -> np.ndarray:
        """Each row's vote. One that lacks cells, or had wrong ones, is likelier to have more."""
        return 0.2 + 0.8 * 0.3 ** np.count_nonzero(self.code == NONE, axis=0)


def error_rate(wrong: float, cells: float, usual: float = _USUAL) -> float:
    """The share of a column's cells that are wrong in one way, from the number expected to be."""
    return min((wrong + usual * _FIRM) / (cells + _FIRM), _MOST)


def chance_of(odds: np.ndarray) -> np.ndarray:
    """The probability that has these odds."""
    return 1 - 1 / (1 + odds)
