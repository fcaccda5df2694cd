"""Kernels that gather each query's own candidates and score them, and for their gradient."""

from typing import Any

import numba
import numpy as np

from torch_nary.ops.cpu.launch import kernel
from torch_nary.ops.cpu.simd import (
    LANES,
    absolute,
    aligned,
    fill,
    load,
    prefetch,
    splat,
    store,
    times_sign,
    total,
    zero,
)

SIGNED, ABSOLUTE, SQUARED = 0, 1, 2
_GROUP = 8  # Rows that are worked on while the next ones are on their way from memory.
_CACHED = 4096  # Vectors of queries that, with their gradients, fit a core's cache.


@numba.njit(inline="always")
def _slope(power: int, outer: Any, z: Any) -> Any:
    """``outer`` times the derivative at ``z``, without the 2 of a square."""
    return times_sign(outer, z) if power == ABSOLUTE else outer * z if power == SQUARED else outer


@kernel(
    "scale[queries,dim] shift[queries,dim] table[rows,dim] at:int[queries,count] "
    "-> factor[queries,count] radial[queries,count] out[queries,count]",
    parallel=True,
)
def score_rows(
    scale: np.ndarray,
    shift: np.ndarray,
    table: np.ndarray,
    at: np.ndarray,
    factor: np.ndarray,
    radial: np.ndarray,
    out: np.ndarray,
    queries: int,
    count: int,
    dim: int,
    power: int,
    unit: bool,
) -> None:
    for b in numba.prange(queries):
        # Padded copies start on cache lines and need no masks.
        ws, ss = aligned(dim + LANES, table), aligned(dim + LANES, table)
        for j in range(0, dim, LANES):
            store(ws, j, LANES, load(scale, b * dim + j, dim - j))
            store(ss, j, LANES, load(shift, b * dim + j, dim - j))
        for first in range(b * count, (b + 1) * count, _GROUP):
            last = min(first + _GROUP, (b + 1) * count)
            for pick in range(first, last):
                row, squares = max(at[pick], 0) * dim, zero(table)
                for j in range(0, dim if unit else 0, LANES):
                    e = load(table, row + j, dim - j)
                    squares += e * e
                factor[pick] = 1 / max(np.sqrt(total(squares)), 1e-12) if unit else 1
            for pick in range(first, last):
                row, coming = at[pick] * dim, max(at[min(pick + _GROUP, len(at) - 1)], 0) * dim
                shrink, sums, along = fill(table, factor[pick]), zero(table), zero(table)
                for j in range(0, dim, LANES):
                    prefetch(table, coming + j)
                    if row >= 0:
                        scaled = load(ws, j, LANES) * shrink * load(table, row + j, dim - j)
                        z = scaled + load(ss, j, LANES)
                        sums += absolute(z) if power == ABSOLUTE else z * z if power else z
                        along += _slope(power, scaled, z)
                prefetch(table, coming + dim - 1)
                out[pick], radial[pick] = total(sums), total(along)


@kernel(
    "scale[queries,dim] shift[queries,dim] table[rows,dim] at:int[queries,count] "
    "factor[queries,count] radial[queries,count] grad[queries,count] "
    "order:int[queries*count] ptr:int[sinks+1] "
    "-> grad_scale[queries,dim] grad_shift[queries,dim] sink[sinks,dim]",
    parallel=True,
)
def score_rows_backward(
    scale: np.ndarray,
    shift: np.ndarray,
    table: np.ndarray,
    at: np.ndarray,
    factor: np.ndarray,
    radial: np.ndarray,
    grad: np.ndarray,
    grad_scale: np.ndarray,
    grad_shift: np.ndarray,
    sink: np.ndarray,
    order: np.ndarray,
    ptr: np.ndarray,
    threads: int,
    queries: int,
    count: int,
    dim: int,
    power: int,
    unit: bool,
) -> None:
    """Goes row by row, so each is read and written once, while the queries stay in cache."""
    rows, query, outer = at[order], order // count, grad[order] * grad.dtype.type(max(power, 1))
    vectors = (dim + LANES - 1) // LANES
    # Channels do not interact, so threads share them out and never write the same place.
    parts = min(vectors, max(threads, vectors * queries // _CACHED + 1))
    for part in numba.prange(parts):
        low = vectors * np.int64(part) // parts * LANES
        width = vectors * np.int64(part + 1) // parts * LANES - low
        panel = aligned(4 * width * queries, table)  # [query, vector, (w, s, grad_w, grad_s)]
        es, grad_es = aligned(width, table), aligned(width, table)
        for b in range(queries):
            for j in range(0, width, LANES):
                to, k = 4 * (b * width + j), low + j
                store(panel, to, LANES, load(scale, b * dim + k, dim - k))
                store(panel, to + LANES, LANES, load(shift, b * dim + k, dim - k))
                store(panel, to + 2 * LANES, LANES, zero(table))
                store(panel, to + 3 * LANES, LANES, zero(table))
        for target in range(len(ptr) - 1):
            if ptr[target] == ptr[target + 1]:
                continue
            row, shrink = rows[ptr[target]] * dim + low, fill(table, factor[order[ptr[target]]])
            coming = rows[min(ptr[min(target + _GROUP, len(ptr) - 1)], len(rows) - 1)] * dim + low
            for j in range(0, width, LANES):
                prefetch(table, coming + j)
                prefetch(sink, (target + _GROUP) * dim + low + j)
                store(es, j, LANES, load(table, row + j, dim - low - j) * shrink)
                store(grad_es, j, LANES, zero(table))
            prefetch(table, coming + width - 1)
            along = 0.0
            for i in range(ptr[target], ptr[target + 1]):
                along += outer[i] * radial[order[i]]
                upstream = splat(outer, i)
                for j in range(0, width, LANES):
                    to = 4 * (query[i] * width + j)
                    e, w = load(es, j, LANES), load(panel, to, LANES)
                    g = _slope(power, upstream, w * e + load(panel, to + LANES, LANES))
                    store(panel, to + 2 * LANES, LANES, load(panel, to + 2 * LANES, LANES) + g * e)
                    store(panel, to + 3 * LANES, LANES, load(panel, to + 3 * LANES, LANES) + g)
                    store(grad_es, j, LANES, load(grad_es, j, LANES) + g * w)
            # Scaling to unit length removes the part of the gradient that lies along the row.
            back = fill(table, -along if unit else 0.0)
            for j in range(0, width, LANES):
                g = load(grad_es, j, LANES) + back * load(es, j, LANES)
                to, n = target * dim + low + j, dim - low - j
                store(sink, to, n, load(sink, to, n) + g * shrink)
        for b in range(queries):
            for j in range(0, width, LANES):
                to, k = 4 * (b * width + j), low + j
                store(grad_scale, b * dim + k, dim - k, load(panel, to + 2 * LANES, LANES))
                store(grad_shift, b * dim + k, dim - k, load(panel, to + 3 * LANES, LANES))
