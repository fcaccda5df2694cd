"""Numbers that are far from what the rest of their row implies: slipped digits, units and swaps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from torch_nary.data.values import Form
from torch_nary.tasks.cleaning.cells import NONE, Cells, Doubt, chance_of, error_rate
from torch_nary.tasks.cleaning.dependencies import Dependency

_FEWEST, _FITTED = 30, 5000  # Rows.
_INPUTS = 3  # The most columns of a regression.
_FAR = 4  # Spreads. A nearer value is not looked at.
_UNITS = (10, 100, 1000, -1, 60, 12, 2.54, 2.20462, 1.609344, 3.28084)


class Guess(NamedTuple):
    """What each row should hold, as a logarithm if ``logged``, and the ``spread`` around it."""

    centre: np.ndarray
    spread: float
    logged: bool
    given: tuple[int, ...]
    cost: float

    def density(self, values: np.ndarray, rows: np.ndarray | int) -> np.ndarray:
        """Student's, with two degrees of freedom: real columns have long tails."""
        z = (_scaled(values, self.logged) - self.centre[rows]) / self.spread
        return np.nan_to_num(
            (2 + z**2) ** -1.5 / self.spread / (abs(values).clip(min=1e-9) if self.logged else 1)
        )


def coordinates(cells: Cells) -> np.ndarray:
    """``[columns, rows]``: the number or the date in each cell of a column of values, or NaN.

    A zero that recurs, or a value in a third of the cells, is left out. It means "none" or "the
    usual", and says nothing about how large the others may be.
    """
    values = np.full(cells.code.shape, np.nan)
    for j, name in enumerate(cells.names):
        if form := cells.forms.get(name):
            own, share = form.read(cells.labels[j]), cells.counts[j] / max(cells.counts[j].sum(), 1)
            own[share > np.where(own == 0, 0.02, 1 / 3)] = np.nan
            values[j] = np.append(own, np.nan)[cells.code[j]]
    return values


def outliers(
    cells: Cells, values: np.ndarray, column: int, groups: list[Dependency]
) -> list[Doubt]:
    """Weighs the chance of a value against that of a slip from a likelier one, and of a swap."""
    form, own = cells.forms[cells.names[column]], values[column]
    if (count := np.isfinite(own).sum()) < _FEWEST or form.kind == "time":
        return []
    guesses = sorted(_guesses(values, column, groups, form.step), key=lambda guess: guess.cost)
    plain, left, found = next(g for g in guesses if not g.given), np.isfinite(own), []
    for guess in guesses:  # A row takes the best guess that it has the cells for.
        rows = np.flatnonzero(left & np.isfinite(guess.centre))
        left[rows] = False
        far = abs(_scaled(own[rows], guess.logged) - guess.centre[rows]) > _FAR * guess.spread
        for row in rows[far].tolist():
            meant, ways = _slips(own[row], form)
            slips = guess.density(meant, row) * ways * ((meant > 0) | (not guess.logged))
            swap = plain.density(own[row], row) * (guess is not plain)
            odds = np.array([slips.sum(), swap]) / guess.density(own[row], row).clip(min=1e-150)
            centre = np.exp(guess.centre[row]) if guess.logged else guess.centre[row]
            best = meant[slips.argmax()] if slips.max(initial=0) > swap else centre
            merit = (
                (slips.sum() * guess.spread + swap * form.step)
                * plain.density(best, row)
                / plain.density(own[row], row)
            )
            found.append((row, odds.sum(), best, centre, guess.given, merit))
    odds, rate = np.array([own[1] for own in found]), error_rate(0, 0) / 2
    for _ in range(5):  # Only the plainest errors raise the rate, or a long tail would feed itself.
        rate = error_rate((rate * odds > 20).sum(), count) / 2
    doubts = []
    for (row, _, best, centre, given, merit), chance in zip(
        found, chance_of(rate * odds), strict=True
    ):
        suggestion, usual = form.write(np.array([best, centre]))
        source = " and ".join(cells.names[c] for c in given)
        why = f"by its {source}, it would be about {usual}" if given else f"most are near {usual}"
        doubts += [Doubt(row, column, 0.99 * chance, suggestion, why, given, merit)] * bool(
            chance > 0.05
        )
    return doubts


def _guesses(
    values: np.ndarray, column: int, groups: list[Dependency], step: float
) -> Iterator[Guess]:
    """The column's median, those of groups, and regressions on other columns; plain and logged."""
    own = values[column]
    positive = (values > 0).sum(1) > 0.98 * np.isfinite(values).sum(1)
    for logged in (False, True)[: 1 + bool(positive[column])]:
        y, unit = _scaled(own, logged), np.nanmedian(own) if logged else 1

        def guess(
            centre: np.ndarray,
            given: tuple[int, ...],
            y: np.ndarray = y,
            unit: float = unit,
            logged: bool = logged,
        ) -> Guess:
            miss = abs(y - centre)
            miss = miss[np.isfinite(miss)]
            if len(miss) < _FEWEST and given:
                return Guess(centre * np.nan, 1.0, logged, given, np.inf)
            # In a column of mostly one value, the spread is that of the others.
            miss = miss if given or not miss.any() else miss[miss > 0]
            spread = max(np.quantile(miss, 0.9) / 1.6, step / unit / 2)
            return Guess(centre, spread, logged, given, spread * unit * 1.15 ** len(given))

        yield guess(np.full(len(y), np.nanmedian(y)), ())
        for group in groups:
            by_group = pd.Series(y).groupby(group.group)
            enough = (by_group.transform("count") >= 5) & (group.group != NONE)
            yield guess(by_group.transform("median").where(enough).to_numpy(), group.key)
        inputs = (
            np.where((logged & positive)[:, None], _scaled(values, True), values)
            if logged
            else values
        )
        others = [
            j for j in range(len(values)) if j != column and np.isfinite(values[j]).sum() >= _FEWEST
        ]
        yield from (guess(*fitted) for fitted in _regressions(inputs, y, others))


def _regressions(
    x: np.ndarray, y: np.ndarray, others: list[int]
) -> Iterator[tuple[np.ndarray, tuple[int, ...]]]:
    """Robust fits on one column, on two and so on: each time, with the one that helps most."""
    rows, chosen = np.flatnonzero(np.isfinite(y)), list[int]()
    rows = rows[:: len(rows) // _FITTED + 1]
    for _ in range(min(_INPUTS, len(others))):
        fits = {j: _trimmed(x[[*chosen, j]][:, rows], y[rows]) for j in others if j not in chosen}
        chosen.append(best := min(fits, key=lambda j: fits[j][1]))
        weights = fits[best][0]
        yield weights[0] + weights[1:] @ x[chosen], tuple(chosen)


def _trimmed(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """Least squares on the four fifths of the rows that fit best, and their largest miss."""
    known = np.isfinite(x).all(0)
    if known.sum() < max(_FEWEST, len(y) // 2):
        return np.full(len(x) + 1, np.nan), np.inf
    shift = np.median(x[:, known], 1)
    inputs, y = np.c_[np.ones(known.sum()), x[:, known].T - shift], y[known]
    both = abs(np.c_[inputs[:, 1:], y - np.median(y)])
    kept = (both <= np.quantile(both, 0.9, axis=0)).all(1)
    for _ in range(4):
        weights = np.linalg.lstsq(inputs[kept], y[kept])[0]
        miss = abs(inputs @ weights - y)
        kept = miss <= (limit := np.quantile(miss, 0.8))
    return np.r_[weights[0] - weights[1:] @ shift, weights[1:]], float(limit)


def _slips(value: float, form: Form) -> tuple[np.ndarray, np.ndarray]:
    """The values that one slip turns into this one, and the chance of each such slip."""
    if form.kind == "date":
        label = form.write(np.array([value]))[0]
        meant = form.read(list(_retyped(label)))
        return np.nan_to_num(meant, nan=value), np.full(len(meant), 0.02)
    factors = np.array([*_UNITS, *(1 / unit for unit in _UNITS)])
    ways = np.where(np.isin(abs(np.log10(abs(factors))), [1, 2, 3]), 0.1, 0.002)
    plain = f"{abs(value):.{round(-np.log10(form.step))}f}"
    meant = np.copysign([float(x) for x in _retyped(plain) if x.strip(".")], value)
    return np.r_[value * factors, meant], np.r_[ways, np.full(len(meant), 0.01)]


def _retyped(label: str) -> Iterator[str]:
    """The label with two digits exchanged, or with one changed, dropped or added."""
    for i in (i for i, character in enumerate(label) if character.isdigit()):
        yield from (label[:i] + digit + label[i + k :] for digit in "0123456789" for k in (0, 1))
        yield label[:i] + label[i + 1 :]
        if label[i + 1 : i + 2].isdigit():
            yield from [label[:i] + label[i + 1] + label[i] + label[i + 2 :]] * 5


def _scaled(values: np.ndarray, logged: bool) -> np.ndarray:
    return np.log(np.where(values <= 0, 1e-9, values)) if logged else values
