"""Settling which cell is to blame, where several of one row speak against each other."""

from collections import defaultdict
from itertools import compress

import numpy as np

from torch_nary.tasks.cleaning.cells import NONE, Cells, Doubt

_ROUNDS = 6


def unexplained(cells: Cells, doubts: list[Doubt]) -> list[Doubt]:
    """Drops the doubts on what is rare but consistent: on nearly all rows with some other value."""
    kept: list[Doubt] = []
    for target in sorted({doubt.column for doubt in doubts}):
        own = [doubt for doubt in doubts if doubt.column == target]
        row, sure = np.array([d.row for d in own]), np.array([d.probability > 0.3 for d in own])
        filled, spared = cells.code[target] != NONE, np.zeros(len(own), bool)
        for code in np.delete(cells.code, target, 0) + 1:
            rows = np.bincount(code, filled)
            doubted = np.bincount(code[row], sure, len(rows))
            spared |= ((doubted >= 4) & (doubted > 0.7 * rows))[code[row]] & (code[row] > 0)
        kept += compress(own, ~spared)
    return kept


def apportion(doubts: list[Doubt], columns: int) -> list[Doubt]:
    """Each cell's strongest doubt, in the order of the table.

    A doubt yields to one on a cell that it rests on. Those that rest on each other share the blame,
    by their merit and by how often their columns turn out to be wrong.
    """
    rows: dict[int, list[Doubt]] = defaultdict(list)
    for doubt in doubts:
        rows[doubt.row].append(doubt)
    wrong: np.ndarray = np.ones(columns)
    for _ in range(_ROUNDS):
        settled = [doubt for own in rows.values() for doubt in _in_row(own, wrong)]
        column, chance = [d.column for d in settled], [d.probability for d in settled]
        wrong = 0.5 + np.bincount(np.array(column, int), chance, columns)
    return sorted(settled)


def _in_row(doubts: list[Doubt], wrong: np.ndarray) -> list[Doubt]:
    strongest: dict[int, Doubt] = {}
    for doubt in sorted(doubts, key=lambda d: d.probability * (1 if d.given else 2)):
        strongest[doubt.column] = doubt
    if len(strongest) == 1 or not any(doubt.given for doubt in strongest.values()):
        return list(strongest.values())

    def weight(doubt: Doubt) -> float:
        return doubt.probability * doubt.merit * wrong[doubt.column] + 1e-300

    settled = []
    for doubt in strongest.values():
        chance, rivals = doubt.probability, weight(doubt)
        for other in (strongest[c] for c in doubt.given if c in strongest):
            if doubt.column in other.given:
                rivals += weight(other)
            else:
                chance *= 1 - other.probability
        settled.append(doubt._replace(probability=chance * weight(doubt) / rivals))
    return settled
