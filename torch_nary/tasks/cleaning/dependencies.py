"""How far some columns of a table determine another, and the cells that break such a rule.

The rows that agree in the key columns are a group. A group either has one true value, and any other
is an error, or its values vary freely, as draws from a Dirichlet process. Errors are scattered
evenly, where true variety comes in clusters, so the table itself tells the two apart.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from torch_nary.data import KnowledgeBase, Role, Vocabulary
from torch_nary.data.ragged import pointers
from torch_nary.errors import quoted
from torch_nary.evidence.lookup import FactLookup
from torch_nary.evidence.table.groupings import choose_groupings
from torch_nary.evidence.table.groups import RowIndex
from torch_nary.tasks.cleaning.cells import NONE, Cells, Doubt, error_rate

_ALPHAS = np.geomspace(0.1, 3000, 10)
_ROUNDS = 25
_HOLDS = 0.8  # A rule has at least this share of its rows in groups of one true value,
_ROWS = 20  # and is borne out by so many rows.
_SLIPS = 0.05  # The highest error rate of a rule with several key columns.
_KEY = 3  # The most columns.


class Fit(NamedTuple):
    """The posterior of a rule.

    Attributes:
        true: For each pair of a group and a value, the probability that it is the one true value.
        constant: For each group, the probability that it has one.
    """

    true: np.ndarray
    constant: np.ndarray


@dataclass(frozen=True, eq=False)
class Dependency:
    """The counts of a ``target`` column's values in the groups of a ``key``.

    Attributes:
        group: Each row's group, or ``NONE`` if it lacks a cell of the key.
        pair: Each row's pair of group and value, or ``NONE``.
        owner: Each pair's group. It rises.
        value: Each pair's value.
        count: Each pair's rows.
        votes: The trust in them.
        filled: Each group's rows that have any value in the table, doubted or not.
        share: For each value, its share of the whole column.
    """

    target: int
    key: tuple[int, ...]
    group: np.ndarray
    pair: np.ndarray
    owner: np.ndarray
    value: np.ndarray
    count: np.ndarray
    votes: np.ndarray
    filled: np.ndarray
    share: np.ndarray

    @classmethod
    def of(cls, cells: Cells, target: int, key: tuple[int, ...]) -> "Dependency":
        group, own = np.zeros(cells.code.shape[1], np.int64), cells.code[target]
        for column in key:
            group = pd.factorize(group << 32 | cells.code[column] + 1)[0]
        group[(cells.code[list(key)] == NONE).any(0)] = NONE
        pair, filled = np.full(len(own), NONE), (group != NONE) & (own != NONE)
        pairs, pair[filled], count = np.unique((group << 32 | own)[filled], False, True, True)
        votes = np.bincount(pair[filled], cells.trust[filled], len(pairs))
        rows = np.bincount(group[cells.filled[target] & (group != NONE)])
        share = cells.counts[target] / max(cells.counts[target].sum(), 1)
        return cls(
            target, key, group, pair, pairs >> 32, pairs & 0xFFFFFFFF, count, votes, rows, share
        )

    @cached_property
    def size(self) -> np.ndarray:
        """Each group's rows that have a value. A last, empty group stands for ``NONE``."""
        return np.bincount(self.owner, self.count, self.group.max() + 2).astype(np.int64)

    @cached_property
    def top(self) -> np.ndarray:
        """Each group's pair with the most votes, or ``NONE``. A tie goes to the commoner value."""
        top, order = (
            np.full(len(self.size), NONE),
            (self.votes + self.share[self.value] / 8).argsort(),
        )
        top[self.owner[order]] = order
        return top

    @cached_property
    def agreement(self) -> float:
        """Cohen's kappa: how much more often than by chance two rows of a group agree."""
        others = self.size[self.owner] - 1
        if (rows := self.count @ (others > 0)) < _ROWS:
            return 0.0
        chance = self.share @ self.share
        same = self.count @ ((self.count - 1) / others.clip(min=1)) / rows
        return float((same - chance) / max(1 - chance, 1e-9))

    @property
    def is_property(self) -> bool:
        """Whether the rows of a group often agree, in a column where two others hardly ever do."""
        return bool(self.agreement > 0.25 and self.share @ self.share < 0.05)

    @cached_property
    def fit(self) -> Fit | None:
        """The posterior under the best error rate, unless the key makes no rule."""
        if self.agreement < 0.55:
            return None
        owner, count, size, share = self.owner, self.count, self.size, self.share[self.value]
        telling = size > 1

        def by_group(values: np.ndarray) -> np.ndarray:
            return np.bincount(owner, values, len(size))

        free = np.array([by_group(_rising(a * share, count)) - _rising(a, size) for a in _ALPHAS])
        rate, holds, varied = 0.02, 0.9, free[free.sum(1).argmax()]
        for _ in range(_ROUNDS):
            noise = count * np.log(rate * share)
            logs = np.log(share) + count * np.log(1 - rate + rate * share) - noise
            best = logs[self.top]
            total = by_group(np.exp((logs - best[owner]).clip(max=50))).clip(min=1e-300)
            fixed = by_group(noise) + best + np.log(total)
            constant = 1 / (1 + np.exp((varied - fixed).clip(-50, 50)) * (1 - holds) / holds)
            true = np.exp((logs - best[owner]).clip(max=50)) / total[owner] * constant[owner]
            wrong = count * (constant[owner] - true) + true * count * rate * share
            rate = error_rate(wrong @ telling[owner], constant @ (size * telling))
            holds = (constant @ telling + 0.5) / (telling.sum() + 1)
            varied = free[(free @ ((1 - constant) * telling)).argmax()]
        borne = constant @ (size - 1).clip(min=0)
        if borne < max(_HOLDS * (size - 1).clip(min=0).sum(), _ROWS):
            return None
        # Among the many sets of columns, some look like a rule with many errors by chance.
        return Fit(true, constant) if len(self.key) == 1 or rate < _SLIPS else None

    def expected(self, rows: np.ndarray, value: np.ndarray) -> np.ndarray:
        """How much likelier than usual the other rows of each row's group make a ``value``."""
        group, keys = self.group[rows], self.owner << 32 | self.value
        at = keys.searchsorted(wanted := group << 32 | value).clip(max=len(keys) - 1)
        others = self.size[group] - (self.pair[rows] != NONE)
        prior = 1 / np.clip(self.agreement, 0.01, 0.95) - 1
        found = self.count[at] * (keys[at] == wanted)
        return (found / self.share[value].clip(min=1e-12) + prior) / (others + prior)

    def usual(self, cells: Cells, row: int) -> tuple[str, str]:
        """The commonest value in a row's group, and a sentence that counts it."""
        top, size = self.top[self.group[row]], self.filled[self.group[row]]
        label = cells.labels[self.target][self.value[top]]
        where = (
            f"{cells.names[c]} is {quoted(cells.labels[c][cells.code[c, row]], 40)}"
            for c in self.key
        )
        return label, (
            f"{cells.names[self.target]} is {quoted(label, 40)} in {self.count[top]:,} of the "
            f"{size:,} filled row{'s' * int(size > 1)} where {' and '.join(where)}"
        )


def find_keys(cells: Cells) -> list[list[tuple[int, ...]]]:
    """For each column, the sets of others that best predict it."""
    sizes = np.array([len(labels) for labels in cells.labels])
    row, column = np.nonzero(cells.code.T != NONE)
    vocabulary = Vocabulary(
        "table",
        ("",),
        tuple(Role(name, 0, j) for j, name in enumerate(cells.names)),
        tuple(cells.names),
        tuple(label for labels in cells.labels for label in labels),
        tuple(np.arange(len(sizes)).repeat(sizes).tolist()),
    )
    arity = np.unique_counts(row).counts
    entity = cells.code[column, row] + pointers(sizes)[column]
    kb = KnowledgeBase(vocabulary, np.zeros_like(arity), pointers(arity), column, entity)
    unique = np.array([own.max(initial=0) < 2 for own in cells.counts])
    found = choose_groupings(RowIndex(FactLookup(kb)), unique, np.random.default_rng(0), None, _KEY)
    return [
        [
            tuple(key[key >= 0].tolist())
            for key, gain in zip(*own, strict=True)
            if key[0] >= 0 < gain
        ]
        for own in zip(found.columns, found.gain, strict=True)
    ]


def broken_rules(cells: Cells, rules: list[Dependency]) -> list[Doubt]:
    """The cells of one column that differ from their group's true value.

    A cell that another rule bears out is spared, since the fault then lies in the key.
    """
    wrong, right = np.zeros((2, len(rules), cells.code.shape[1]))
    for g, rule in enumerate(rules):
        assert rule.fit
        rows = np.flatnonzero(rule.pair != NONE)
        true, group = rule.fit.true[rule.pair[rows]], rule.group[rows]
        wrong[g, rows] = (rule.fit.constant[group] - true) * (rule.top[group] != rule.pair[rows])
        right[g, rows] = true * (1 - 1 / rule.count[rule.pair[rows]] ** 2)
    chance, doubts = 0.99 * wrong.max(0) * (1 - right.max(0)), []
    for row in np.flatnonzero(chance > 0.05).tolist():
        sure = [g for g in range(len(rules)) if wrong[g, row] > 0.9 * wrong[:, row].max()]
        rule = max((rules[g] for g in sure), key=lambda r: r.count[r.top[r.group[row]]])
        given = set.intersection(*(set(rules[g].key) for g in sure))
        doubts.append(Doubt(row, rule.target, chance[row], *rule.usual(cells, row), tuple(given)))
    return doubts


def missed_cells(cells: Cells, empty: np.ndarray, found: list[Dependency]) -> list[Doubt]:
    """The ``empty`` cells of a column that is a property of a key, where their group has it.

    Each cell takes the first of the dependencies that has something to say.
    """
    doubts, left = [], empty & (empty.mean() < 0.5)  # A column that is mostly empty is optional.
    for own in found:
        if not own.fit and not own.is_property:
            continue
        rows = np.flatnonzero(left & (own.size[own.group] > 0))
        left[rows], group = False, own.group[rows]
        gaps = np.bincount(own.group[empty] + 1, minlength=len(own.size) + 1)[group + 1]
        filled = own.size[group] / (own.size[group] + gaps - 1)
        said = 0.97 * np.minimum(2 * filled, 1) * (1 - (1 - own.agreement) ** own.size[group])
        for row, chance in zip(rows.tolist(), said.tolist(), strict=True):
            doubts.append(Doubt(row, own.target, chance, *own.usual(cells, row), own.key))
    return doubts


def conflicts(cells: Cells, own: Dependency) -> list[Doubt]:
    """For a column of unreliable reports on its key: the values that their group outvotes."""
    rows = np.flatnonzero((own.pair != NONE) & (own.pair != own.top[own.group]))
    chance = 1 - own.votes**2 / np.bincount(own.owner, own.votes**2)[own.owner]
    return [
        Doubt(row, own.target, 0.85 * chance[own.pair[row]], *own.usual(cells, row), own.key)
        for row in rows.tolist()
    ]


def _rising(start: np.ndarray | float, steps: np.ndarray) -> np.ndarray:
    """The log of the rising factorial."""
    first = torch.as_tensor(start, dtype=torch.float64)
    return ((first + torch.from_numpy(steps)).lgamma() - first.lgamma()).numpy()
