"""Adam's step on some rows of a table."""

import numba
import numpy as np
from torch import Tensor

from torch_nary.ops import cpu, gpu
from torch_nary.ops.shapes import check_shapes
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
    signature = "table[rows,dim] square[rows] seen[rows] ids[n] grad[n,dim]"
    check_shapes(signature, table, square, seen, ids, grad)
    arguments = (table, square, seen, ids, grad, table.size(1), step, float(lr), float(keep))
    if cpu.compiled_for(table) and table.is_contiguous():
        _update(*arguments, _BETA, _EPS)
    elif gpu.compiled_for(table) and table.is_contiguous():
        gpu.kernels().update(*arguments, _BETA, _EPS)
    else:
        idle = (step - seen[ids]).to(square.dtype)
        mean = square[ids] * _BETA**idle + (1 - _BETA) * grad.square().mean(1)
        rate = lr / ((mean / (1 - _BETA**step)).sqrt() + _EPS)
        table[ids] = table[ids] * keep ** idle[:, None] - rate[:, None] * grad
        square[ids], seen[ids] = mean, step


@cpu.kernel("ids:int[n] grad[n,dim] -> table[rows,dim] square[rows] seen:int[rows]", parallel=True)
def _update(
    table: np.ndarray,
    square: np.ndarray,
    seen: np.ndarray,
    ids: np.ndarray,
    grad: np.ndarray,
    dim: int,
    step: int,
    lr: float,
    keep: float,
    beta: float,
    eps: float,
) -> None:
    correction, log_beta = 1 - beta**step, np.log(beta)
    for i in numba.prange(len(ids)):
        own, row, coming = np.int64(i) * dim, ids[i], ids[min(i + 6, len(ids) - 1)]
        prefetch(square, coming)
        prefetch(seen, coming)
        squares, idle = zero(grad), step - seen[row]
        for j in range(0, dim, LANES):
            prefetch(table, coming * dim + j)
            g = load(grad, own + j, dim - j)
            squares += g * g
        square[row] = square[row] * np.exp(idle * log_beta) + (1 - beta) * total(squares) / dim
        seen[row], kept = step, fill(grad, keep**idle if keep != 1 else 1.0)
        rate = fill(grad, -lr / (np.sqrt(square[row] / correction) + eps))
        for j in range(0, dim, LANES):
            moved = kept * load(table, row * dim + j, dim - j) + rate * load(grad, own + j, dim - j)
            store(table, row * dim + j, dim - j, moved)
