"""A joint normal distribution of a table's features, which finds sums, ratios and trends."""

from typing import NamedTuple

import numpy as np

from torch_nary.ops import cpu

_ROUNDS = 12


class Gaussian(NamedTuple):
    """The ``mean`` and the ``precision`` of features after ``(x − shift) / scale``.

    Where ``logged``, ``x`` is the feature's logarithm.
    """

    logged: np.ndarray
    shift: np.ndarray
    scale: np.ndarray
    mean: np.ndarray
    precision: np.ndarray

    @classmethod
    def fit(
        cls, features: np.ndarray, weight: np.ndarray, logged: np.ndarray, prior: np.ndarray
    ) -> "Gaussian":
        """By expectation maximisation, on ``[rows, features]`` in which NaN is a missing cell.

        Each feature is taken to be independent of the others in ``prior`` more rows.
        """
        width, weight = features.shape[1], weight / weight.mean()
        x = np.ma.masked_invalid(_logs(features, logged))
        shift, scale = x.mean(0).filled(0), x.std(0).filled(1)
        fitted = cls(logged, shift, np.where(scale > 0, scale, 1), np.zeros(width), np.eye(width))
        z = fitted._standard(features)
        for _ in range(_ROUNDS if np.isnan(z).any() else 1):
            filled, doubt = z - fitted.mean, np.diag(prior).astype(float)
            _condition(fitted.precision, filled, weight, doubt, -1, np.zeros(len(z)))
            move = weight @ filled / len(z)
            spread = ((filled - move).T * weight) @ (filled - move) + doubt
            fitted = fitted._replace(
                mean=fitted.mean + move, precision=np.linalg.inv(spread / len(z))
            )
        return fitted

    def quantiles(self, features: np.ndarray, target: int, normal: np.ndarray) -> np.ndarray:
        """Those of the missing feature ``target``, at these ``normal`` deviates."""
        z, variance = self._standard(features) - self.mean, np.zeros(len(features))
        _condition(self.precision, z, variance[:0], np.zeros((0, 0)), target, variance)
        z = z[:, target, None] + self.mean[target] + variance[:, None] ** 0.5 * normal
        x = z.clip(-30, 30) * self.scale[target] + self.shift[target]
        return np.exp(x.clip(max=300)) if self.logged[target] else x

    def _standard(self, features: np.ndarray) -> np.ndarray:
        return ((_logs(features, self.logged) - self.shift) / self.scale).clip(-30, 30)


def _logs(features: np.ndarray, logged: np.ndarray) -> np.ndarray:
    x = features.astype(float, order="C")
    x[:, logged] = np.log(np.where(x[:, logged] > 0, x[:, logged], np.nan))
    return x


@cpu.kernel(nogil=True)
def _condition(
    precision: np.ndarray,
    z: np.ndarray,
    weight: np.ndarray,
    doubt: np.ndarray,
    target: int,
    variance: np.ndarray,
) -> None:
    """Fills each missing cell of the centred rows ``z`` with its conditional mean.

    With a ``target``, it gives that feature's ``variance``. Otherwise it adds the rows' conditional
    covariances to ``doubt``.
    """
    width = z.shape[1]
    lower, pull, gone = np.empty((width, width)), np.empty(width), np.empty(width, np.int64)
    for r in range(len(z)):
        count = 0
        for j in range(width):
            if np.isnan(z[r, j]) and j != target:
                gone[count], z[r, j], count = j, 0, count + 1
        if target >= 0:  # It goes last, where the factor's corner gives its variance.
            gone[count], z[r, target], count = target, 0, count + 1
        for a in range(count):  # Cholesky's factor, and the forward substitution.
            for b in range(a + 1):
                total = precision[gone[a], gone[b]]
                for k in range(b):
                    total -= lower[a, k] * lower[b, k]
                lower[a, b] = max(total, 1e-12) ** 0.5 if a == b else total / lower[b, b]
            total = 0.0
            for j in range(width):
                total -= precision[gone[a], j] * z[r, j]
            for k in range(a):
                total -= lower[a, k] * pull[k]
            pull[a] = total / lower[a, a]
        for a in range(count - 1, -1, -1):
            for k in range(a + 1, count):
                pull[a] -= lower[k, a] * pull[k]
            pull[a] /= lower[a, a]
            z[r, gone[a]] = pull[a]
        if target >= 0:
            variance[r] = lower[count - 1, count - 1] ** -2
            continue
        for a in range(count):  # Each row of the factor's inverse adds its outer product.
            pull[a] = 1 / lower[a, a]
            for b in range(a - 1, -1, -1):
                total = 0.0
                for k in range(b + 1, a + 1):
                    total -= pull[k] * lower[k, b]
                pull[b] = total / lower[b, b]
            for b in range(a + 1):
                for k in range(a + 1):
                    doubt[gone[b], gone[k]] += weight[r] * pull[b] * pull[k]
