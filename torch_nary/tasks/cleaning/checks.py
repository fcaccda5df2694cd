"""Running all checks on a table's cells, each on what the earlier ones left."""

from collections import Counter
from typing import NamedTuple

from torch_nary.tasks.cleaning.blame import apportion, unexplained
from torch_nary.tasks.cleaning.cells import NONE, Cells, Doubt
from torch_nary.tasks.cleaning.dependencies import (
    Dependency,
    broken_rules,
    conflicts,
    find_keys,
    missed_cells,
)
from torch_nary.tasks.cleaning.formats import misformatted
from torch_nary.tasks.cleaning.quantities import coordinates, outliers
from torch_nary.tasks.cleaning.spelling import typos, variants

_UNRELIABLE = 0.03  # With this share of malformed cells, a column is doubted throughout.


class Rule(NamedTuple):
    """That the ``key`` columns determine a ``column`` in some ``rows``, but for ``exceptions``."""

    key: list[str]
    column: str
    rows: int
    exceptions: int


def check(cells: Cells) -> tuple[list[Doubt], list[Rule]]:
    """At most one doubt for each cell, and the simplest rule for each column that follows one."""
    if not (columns := range(len(cells.names))):
        return [], []
    spelt = [doubt for j in columns for doubt in misformatted(cells, j)]
    tidy, malformed = cells.without(spelt), Counter(d.column for d in spelt if d.probability > 0.5)
    spelt += [doubt for j in columns for doubt in variants(tidy, j)]
    keys, doubts = find_keys(tidy := cells.without(spelt)), []
    labelled = [j for j in columns if cells.names[j] not in cells.forms]
    contexts = {j: next(iter(_dependencies(tidy, j, keys[j])), None) for j in labelled}
    spelt += unexplained(tidy, typos(tidy, contexts))
    tidy, rules = cells.without(spelt), []
    values = coordinates(tidy)
    for j, name in enumerate(cells.names):
        found = _dependencies(tidy, j, keys[j])
        if holding := [own for own in found if own.fit]:
            doubts += unexplained(tidy, broken_rules(tidy, holding))
            rules.append(_rule(cells, holding))
        elif found and found[0].is_property and malformed[j] > _UNRELIABLE * cells.counts[j].sum():
            doubts += conflicts(tidy, found[0])
        doubts += missed_cells(tidy, cells.code[j] == NONE, found)
        doubts += [_with_context(tidy, d, holding or found) for d in spelt if d.column == j]
        if name in cells.forms and cells.forms[name].style:
            loose = [own for own in found if len(own.key) < 3 and own.agreement < 0.5]
            doubts += [
                d for d in outliers(tidy, values, j, loose) if not _borne_out(d.row, holding)
            ]
    return apportion(doubts, len(columns)), rules


def _dependencies(cells: Cells, column: int, keys: list[tuple[int, ...]]) -> list[Dependency]:
    """First come those whose groups agree most, in the most rows."""

    def merit(own: Dependency) -> float:
        return own.agreement * (own.size - 1).clip(min=0).sum() * 0.9 ** len(own.key)

    return sorted((Dependency.of(cells, column, key) for key in keys), key=merit, reverse=True)


def _borne_out(row: int, rules: list[Dependency]) -> bool:
    return any(
        r.pair[row] != NONE and r.top[r.group[row]] == r.pair[row] and r.count[r.pair[row]] > 1
        for r in rules
    )


def _with_context(cells: Cells, doubt: Doubt, found: list[Dependency]) -> Doubt:
    """A misspelt cell with its group's value as the suggestion, if the group says more."""
    usable = [own for own in found if own.agreement > 0.25 and own.size[own.group[doubt.row]]]
    if not usable:
        return doubt
    best = max(usable, key=lambda own: own.agreement - 1 / (own.size[own.group[doubt.row]] + 2))
    label, why = best.usual(cells, doubt.row)
    if (
        doubt.suggestion
        and label != doubt.suggestion
        and not (best.fit and best.size[best.group[doubt.row]] > 2)
    ):
        return doubt
    return doubt._replace(suggestion=label, evidence=why)


def _rule(cells: Cells, holding: list[Dependency]) -> Rule:
    rows = max(own.size[own.size > 1].sum() for own in holding)
    wide = [own for own in holding if own.size[own.size > 1].sum() > 0.8 * rows]
    best = min(wide, key=lambda own: (len(own.key), -round(own.agreement, 2), len(own.size)))
    raw = Dependency.of(cells, best.target, best.key)
    rows, agreeing = raw.count.sum(), raw.count[raw.top[raw.top != NONE]].sum()
    return Rule(
        [cells.names[c] for c in best.key],
        cells.names[best.target],
        int(rows),
        int(rows - agreeing),
    )
