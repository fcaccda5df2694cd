"""The geometry of the page's charts. The template draws them, so that it escapes every label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

WIDTH, HEIGHT = 400, 260
LEFT, RIGHT, TOP, BOTTOM = 52, 388, 12, 216
"""The edges of the plotted area."""


class Tick(NamedTuple):
    at: float
    label: str


class Point(NamedTuple):
    x: float
    y: float
    label: str


@dataclass(frozen=True)
class Chart:
    """A line through points, in the page's coordinates."""

    x_name: str
    y_name: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    points: list[Point]
    diagonal: bool = False


def line_chart(
    x_name: str, y_name: str, x: Sequence[float], y: Sequence[float], shares: bool = False
) -> Chart:
    """With ``shares``, both axes go from 0 to 1, and the diagonal is drawn."""
    x_at, x_ticks = _axis(x, LEFT, RIGHT, _ticks([0, 1]) if shares else _ticks(x, least_step=1))
    y_at, y_ticks = _axis(y, BOTTOM, TOP, _ticks([0, 1] if shares else y))
    labels = [f"{x_name} {a:.3g}, {y_name} {b:.3f}" for a, b in zip(x, y, strict=True)]
    return Chart(x_name, y_name, x_ticks, y_ticks, list(map(Point, x_at, y_at, labels)), shares)


def _ticks(values: Sequence[float], least_step: float = 0.001) -> np.ndarray:
    """About five round numbers that span the values."""
    low, high = min(values), max(values)
    rough = max((high - low) / 5, least_step)
    unit = 10 ** math.floor(math.log10(rough))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
    first = math.floor(low / step)
    return step * np.arange(first, max(math.ceil(high / step), first + 1) + 1)


def _axis(
    values: Sequence[float], start: float, end: float, ticks: np.ndarray
) -> tuple[list[float], list[Tick]]:
    def place(numbers: Sequence[float] | np.ndarray) -> list[float]:
        return np.interp(np.array(numbers), ticks[[0, -1]], [start, end]).round(1).tolist()

    return place(values), list(map(Tick, place(ticks), (f"{tick:g}" for tick in ticks)))
