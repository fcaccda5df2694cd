"""The kernel for each row's log-sum-exp and mean of a score matrix, and for their gradient."""

import numba
import numpy as np

from torch_nary.ops.cpu.launch import kernel
from torch_nary.ops.cpu.simd import (
    LANES,
    aligned,
    exp,
    fill,
    largest,
    load,
    maximum,
    splat,
    store,
    total,
    zero,
)

NEVER = -1e30  # The score of a skipped entry.
_FLOOR = -40.0  # Of an exponent. It keeps out denormal numbers, which slow every later product.


@kernel(
    "scores:short[queries,width] ptr:int[queries+1] skipped:int[pairs] "
    "log_weight:single[padded] share:single[padded] grad_log:single[queries] "
    "-> log:single[queries] mean:single[queries] grad:short?[queries,width]",
    parallel=True,
)
def reduce_rows(
    scores: np.ndarray,
    ptr: np.ndarray,
    skipped: np.ndarray,
    log_weight: np.ndarray,
    share: np.ndarray,
    width: int,
    log: np.ndarray,
    mean: np.ndarray,
    grad_log: np.ndarray,
    grad: np.ndarray,
) -> None:
    """Writes ``log`` and ``mean``. Or, unless it is empty, ``grad``, given that of ``mean``."""
    for b in numba.prange(len(log)):
        row, z, sums = np.int64(b) * width, aligned(len(share), share), zero(share)
        for j in range(0, width, LANES):
            score = load(scores, row + j, width - j)
            sums += score * load(share, j, LANES)
            store(z, j, LANES, score + load(log_weight, j, LANES))
        for i in range(ptr[b], ptr[b + 1]):
            z[skipped[i]] = NEVER
        if len(grad):
            shift, floor = fill(z, -log[b]), fill(z, _FLOOR)
            for j in range(0, width, LANES):
                soft = exp(maximum(load(z, j, LANES) + shift, floor)) * splat(grad_log, b)
                store(grad, row + j, width - j, soft + splat(mean, b) * load(share, j, LANES))
        else:
            mean[b], log[b] = total(sums), _logsumexp(z, width)


@kernel()
def _logsumexp(z: np.ndarray, width: int) -> float:
    peaks, sums, floor = fill(z, NEVER), zero(z), fill(z, _FLOOR)
    for j in range(0, width, LANES):
        peaks = maximum(peaks, load(z, j, LANES))
    peak = largest(peaks)
    for j in range(0, width, LANES):
        sums += exp(maximum(load(z, j, LANES) + fill(z, -peak), floor))
    return np.log(total(sums)) + peak
