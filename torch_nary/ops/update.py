"""Adam's step on some rows of a table."""

import math

import numba
import numpy as np
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.simd import LANES, fill, load, prefetch, store, total, zero

_BETA, _EPS = 0.999, 1e-8


def update_rows(
    table: Tensor,
    square: Tensor,
    seen: Tensor,
    ids: Tensor,
    grad: Tensor,
    step: int,
    lr: float,
    keep: float = 1.0,
) -> None:
    """Moves the distinct rows ``ids`` against ``grad``, at the 1-based ``step``.

    ``square`` is each row's moving mean of its squared gradients, as of the step ``seen``. It first
    decays for the steps that the row sat out, as it does in dense Adam, and the row is multiplied
    by ``keep`` for each. There is no momentum: a row moves at once by as much as momentum would
    carry it over the next steps.
    """
    idle = (step - seen.index_select(0, ids)).to(square.dtype)
    mean = square.index_select(0, ids).mul_(idle.mul(math.log(_BETA)).exp_())
    if keep != 1:
        table.index_copy_(0, ids, table.index_select(0, ids).mul_(keep ** idle[:, None]))
    correction = 1 - _BETA**step
    if cpu.compiled_for(table) and table.is_contiguous():
        _update(table, mean, ids, grad, table.size(1), lr, correction)
    else:
        mean.add_(grad.square().mean(1), alpha=1 - _BETA)
        table.index_add_(0, ids, grad / (mean / correction).sqrt().add_(_EPS)[:, None], alpha=-lr)
    square.index_copy_(0, ids, mean)
    seen.index_fill_(0, ids, step)


@cpu.kernel
def _update(
    table: np.ndarray,
    mean: np.ndarray,
    ids: np.ndarray,
    grad: np.ndarray,
    dim: int,
    lr: float,
    correction: float,
) -> None:
    for i in numba.prange(len(ids)):
        own, row, coming = np.int64(i) * dim, ids[i] * dim, ids[min(i + 6, len(ids) - 1)] * dim
        squares = zero(grad)
        for j in range(0, dim, LANES):
            prefetch(table, coming + j)
            g = load(grad, own + j, dim - j)
            squares += g * g
        mean[i] += (1 - _BETA) * total(squares) / dim
        rate = fill(grad, -lr / (np.sqrt(mean[i] / correction) + _EPS))
        for j in range(0, dim, LANES):
            moved = load(table, row + j, dim - j) + rate * load(grad, own + j, dim - j)
            store(table, row + j, dim - j, moved)
