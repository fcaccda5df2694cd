"""A value's distribution as a few quantiles: from and to probabilities, and blending several."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.evidence.reranker import minimize
from torch_nary.ops import cpu

LEVELS = np.array([0.01, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.99])
LOW, MEDIAN, HIGH = 1, 4, 7
NORMAL = np.array([NormalDist().inv_cdf(level) for level in LEVELS])

_STRETCHES = np.geomspace(0.25, 4, 81)
_HELD = 0.78  # All members, with all rows, do a little better than one in its trial.
_FEW = 30  # Examples. With so many, an interval's stretch is taken half-way.


@cpu.kernel(nogil=True)
def quantiles_of(chances: np.ndarray, values: np.ndarray, smooth: bool) -> np.ndarray:
    """``[rows, LEVELS]`` of distributions over rising ``values``.

    If ``smooth``, each value's probability is spread out towards its neighbours.
    """
    out = np.empty((len(chances), len(LEVELS)))
    for r, row in enumerate(chances):
        total, below, j = row.sum(), 0.0, 0
        for k in range(len(LEVELS)):
            while j < len(row) - 1 and below + row[j] < LEVELS[k] * total:
                below, j = below + row[j], j + 1
            part = (LEVELS[k] * total - below) / max(row[j], 1e-30) - 0.5 if smooth else 0.0
            other = min(j + 1, len(row) - 1) if part > 0 else max(j - 1, 0)
            out[r, k] = values[j] + min(abs(part), 0.5) * (values[other] - values[j])
    return out


@cpu.kernel(nogil=True)
def chances_between(quantiles: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """``[rows, edges − 1]``: the probability between each two rising edges, shared or by row."""
    out = np.empty((len(quantiles), edges.shape[1] - 1), np.float32)
    for r, own in enumerate(quantiles):
        k, before, scale = 0, 0.0, max((own[-1] - own[0]) / 8, 1e-30)
        for j, edge in enumerate(edges[min(r, len(edges) - 1)]):
            while k < len(own) and own[k] <= edge:
                k += 1
            if k == 0:  # The tails are heavy, so that no value is ruled out.
                below = LEVELS[0] / (1 + (own[0] - edge) / scale)
            elif k == len(own):
                below = 1 - LEVELS[0] / (1 + (edge - own[-1]) / scale)
            else:
                part = (edge - own[k - 1]) / (own[k] - own[k - 1])
                below = LEVELS[k - 1] + part * (LEVELS[k] - LEVELS[k - 1])
            if j:
                out[r, j - 1] = max(below - before, 1e-12)
            before = below
    return out


class Blend(NamedTuple):
    """Averages the quantiles of several experts, and trusts one more where it is surer.

    Attributes:
        trust: ``[columns, experts]``, the log of each one's weight.
        sureness: How much a narrow interval adds to that.
        stretch: ``[columns]``, what the quantiles' distances from the median are multiplied by.
    """

    trust: np.ndarray
    sureness: np.ndarray
    stretch: np.ndarray

    @classmethod
    def even(cls, columns: int, experts: int) -> "Blend":
        return cls(np.zeros((columns, experts)), np.array(1.0), np.ones(columns))

    def __call__(self, opinions: np.ndarray, column: int) -> np.ndarray:
        """``[rows, LEVELS]``, from ``[rows, experts, LEVELS]``."""
        own = torch.from_numpy(opinions)
        trust = torch.from_numpy(self.trust[column]) + float(self.sureness) * _narrowness(own)
        mixed = (trust.softmax(1)[..., None] * own).sum(1).numpy()
        return (median := mixed[:, MEDIAN, None]) + self.stretch[column] * (mixed - median)

    def fitted(self, examples: dict[int, tuple[np.ndarray, ...]]) -> "Blend":
        """The weights whose medians err least on each column's held-out opinions and truths."""
        misses, narrow, columns = [], [], []
        for c, (opinions, truth) in examples.items():
            miss = opinions[..., MEDIAN] - truth[:, None]
            misses.append(
                torch.from_numpy(miss / max(abs(miss).mean(0).min(), 1e-9 * truth.std(), 1e-300))
            )
            narrow.append(_narrowness(torch.from_numpy(opinions)))
            columns.append(torch.full((len(truth),), c))
        if not columns or self.trust.shape[1] == 1:
            return self
        miss, narrowness, column = map(torch.cat, (misses, narrow, columns))

        def parts(numbers: Tensor) -> tuple[Tensor, Tensor]:
            table = numbers[1:].view(-1, miss.size(1))
            return table[0] + table[1:], 1 + numbers[0]

        def loss(numbers: Tensor) -> Tensor:
            trust, sureness = parts(numbers)
            weight = (trust[column] + sureness * narrowness).softmax(1)
            error = ((weight * miss).sum(1).square() + 0.01).sqrt()
            return (error.sum() + 0.5 * numbers.square().sum()) / len(error) * len(examples)

        trust, sureness = parts(
            minimize(loss, miss.new_zeros(1 + (len(self.trust) + 1) * miss.size(1)))
        )
        return self._replace(trust=trust.numpy(), sureness=sureness.numpy())


def stretch_for(quantiles: np.ndarray, truth: np.ndarray, step: float) -> float:
    """The factor under which the intervals, rounded to ``step``, hold 80% of the truths."""
    median = quantiles[:, MEDIAN, None]
    low, high = (median + _STRETCHES * (quantiles[:, k, None] - median) for k in (LOW, HIGH))
    inside = ((low - step / 2 <= truth[:, None]) & (truth[:, None] <= high + step / 2)).mean(0)
    best = _STRETCHES[(abs(inside - _HELD) + 0.01 * abs(np.log(_STRETCHES))).argmin()]
    return float(best ** (len(truth) / (len(truth) + _FEW)))


def _narrowness(opinions: Tensor) -> Tensor:
    width = opinions[..., HIGH] - opinions[..., LOW]
    return -(width / width.mean(1, True).clamp(min=1e-300) + 0.02).log()
