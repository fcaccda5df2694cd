"""Kernels for :func:`torch_nary.ops.l1_distance` and its gradient."""

from typing import Any

import numba
import numpy as np

from torch_nary.ops.cpu.launch import kernel
from torch_nary.ops.cpu.simd import (
    LANES,
    absolute,
    aligned,
    load,
    load_four,
    splat,
    store,
    times_sign,
    zero,
)

_PANEL = 4 * LANES  # Candidates that are scored together, one to a lane.
_CANDIDATES = 128  # Candidates whose gradients stay in cache while the queries pass over them.


@kernel(
    "scale[queries,dim] shift[queries,dim] x[candidates,dim] -> out[queries,candidates]",
    parallel=True,
)
def l1(
    scale: np.ndarray,
    shift: np.ndarray,
    x: np.ndarray,
    out: np.ndarray,
    queries: int,
    candidates: int,
    dim: int,
) -> None:
    for index in numba.prange((candidates + _PANEL - 1) // _PANEL):
        first = index * _PANEL
        count = min(_PANEL, candidates - first)
        panel = aligned(dim * _PANEL, x)  # [dim, candidate]
        for c in range(_PANEL):
            start = (first + min(c, count - 1)) * dim
            for k in range(dim):
                panel[k * _PANEL + c] = x[start + k]
        for b in range(0, queries, 2):
            c = min(b + 1, queries - 1)
            to_b = to_c = (zero(x), zero(x), zero(x), zero(x))
            for k in range(dim):
                e = load_four(panel, k * _PANEL)
                to_b = _add_channel(to_b, e, splat(scale, b * dim + k), splat(shift, b * dim + k))
                to_c = _add_channel(to_c, e, splat(scale, c * dim + k), splat(shift, c * dim + k))
            for i in range(4):
                store(out, b * candidates + first + i * LANES, count - i * LANES, to_b[i])
                store(out, c * candidates + first + i * LANES, count - i * LANES, to_c[i])


@numba.njit(inline="always")
def _add_channel(total: Any, e: Any, w: Any, s: Any) -> Any:
    return (
        total[0] + absolute(w * e[0] + s),
        total[1] + absolute(w * e[1] + s),
        total[2] + absolute(w * e[2] + s),
        total[3] + absolute(w * e[3] + s),
    )


@kernel(
    "grad[queries,candidates] scale[queries,dim] shift[queries,dim] x[candidates,dim] "
    "-> grad_scale[queries,dim] grad_shift[queries,dim] grad_x[candidates,dim]",
    parallel=True,
)
def l1_backward(
    grad: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    x: np.ndarray,
    grad_scale: np.ndarray,
    grad_shift: np.ndarray,
    grad_x: np.ndarray,
    queries: int,
    candidates: int,
    dim: int,
) -> None:
    # Channels do not interact, so threads share them out and never write the same place.
    for index in numba.prange((dim + LANES - 1) // LANES):
        k = index * LANES
        width = dim - k
        panel, grad_panel = aligned(_CANDIDATES * LANES, x), aligned(_CANDIDATES * LANES, x)
        for first in range(0, candidates, _CANDIDATES):
            count = min(_CANDIDATES, candidates - first)
            for c in range(count):
                store(panel, c * LANES, LANES, load(x, (first + c) * dim + k, width))
                store(grad_panel, c * LANES, LANES, zero(x))
            for a in range(0, queries, 2):  # Two at a time, or the sums would wait for themselves.
                b = min(a + 1, queries - 1)
                at, bt, b_width = a * dim + k, b * dim + k, width * (b - a)
                aw, as_ = load(scale, at, width), load(shift, at, width)
                bw, bs = load(scale, bt, b_width), load(shift, bt, b_width)
                grad_aw, grad_as = load(grad_scale, at, width), load(grad_shift, at, width)
                grad_bw, grad_bs = load(grad_scale, bt, b_width), load(grad_shift, bt, b_width)
                for c in range(count):
                    e, grad_e = load(panel, c * LANES, LANES), load(grad_panel, c * LANES, LANES)
                    f = times_sign(splat(grad, a * candidates + first + c), aw * e + as_)
                    g = times_sign(splat(grad, b * candidates + first + c), bw * e + bs)
                    grad_aw, grad_as = grad_aw + f * e, grad_as + f
                    grad_bw, grad_bs = grad_bw + g * e, grad_bs + g
                    store(grad_panel, c * LANES, LANES, grad_e + f * aw + g * bw)
                store(grad_scale, at, width, grad_aw)
                store(grad_shift, at, width, grad_as)
                store(grad_scale, bt, b_width, grad_bw)
                store(grad_shift, bt, b_width, grad_bs)
            for c in range(count):
                store(grad_x, (first + c) * dim + k, width, load(grad_panel, c * LANES, LANES))
