"""One pass over a plan's pairs: gather rows, multiply them by role, and scatter them.

The forward and the backward pass of the role matmul are both this, in opposite directions. On a
CPU it is one kernel, which takes the pairs a cacheful at a time and never holds them all.
"""

import math
from typing import Any

import numba
import numpy as np
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.gemm import gemm
from torch_nary.ops.plan import Plan
from torch_nary.ops.segment import segment_matmul, segment_outer
from torch_nary.ops.simd import LANES, aligned, load, prefetch, splat, store
from torch_nary.ops.sparse import Arrays, Links

_TILE = 48  # Rows that stay in the nearest cache while a matrix passes over them.
_CHUNK = 1 << 15  # Elements per thread in each of the buffers between gathering and scattering.
_AHEAD = 8  # How many links ahead a row is fetched.


def empty(like: Tensor, *shape: int) -> Tensor:
    """``cpu.empty``, which pays off only for a large result."""
    return like.new_empty(shape) if math.prod(shape) < 1 << 16 else cpu.empty(like, *shape)


def relay(
    plan: Plan,
    links: tuple[Links, Links],
    edge_weight: Tensor,
    x: Tensor,
    matrices: Tensor,
    matrix: np.ndarray,
    y: Tensor | None = None,
    product: bool = True,
) -> tuple[Tensor, Tensor]:
    """Sends ``x`` from the nodes of ``links[0]`` to those of ``links[1]``.

    The plan's run ``s`` takes ``matrices[matrix[s]]``. Returns the result, if ``product``, and
    the gradient of its dot product with ``y`` for the transposed matrices, if ``y`` is given.
    The one that is not asked for is empty.
    """
    start, end = links
    count, blocks, block_in, block_out = matrices.shape
    if not cpu.compiled_for(x):
        runs, rows = (plan.tensor(plan.ptr), plan.tensor(matrix)), start.gather(x, edge_weight)
        out = outer = x.new_empty(0)
        if product:
            out = end.scatter(segment_matmul(rows, matrices.contiguous(), *runs), edge_weight)
        if y is not None:
            outer = segment_outer(end.gather(y, edge_weight), rows, matrices.mT, *runs)
        return out, outer
    out = outer = nothing = x.new_empty(0)
    if product:
        out = empty(x, end.size, blocks * block_out)
    if y is not None:
        outer = empty(x, count, blocks, block_out, block_in)
    if product and not matrices.is_contiguous():
        matrices = empty(x, *matrices.shape).copy_(matrices)
    _relay(
        *(plan.ptr, matrix, *start.arrays, *end.arrays, edge_weight),
        *(x, matrices if product else nothing, nothing if y is None else y, out, outer),
        *(blocks, block_in, block_out, cpu.threads()),
    )
    return out, outer


@cpu.kernel
def _relay(
    ptr: np.ndarray,
    matrix: np.ndarray,
    start_ptr: np.ndarray,
    start_node: np.ndarray,
    start_edge: np.ndarray,
    end_ptr: np.ndarray,
    end_node: np.ndarray,
    end_edge: np.ndarray,
    weight: np.ndarray,
    x: np.ndarray,
    matrices: np.ndarray,
    y: np.ndarray,
    out: np.ndarray,
    outer: np.ndarray,
    blocks: int,
    block_in: int,
    block_out: int,
    threads: int,
) -> None:
    width_in, width_out, pairs = blocks * block_in, blocks * block_out, ptr[-1]
    step_in, step_out = _stride(width_in), _stride(width_out)
    share = _TILE * max(2, _CHUNK // (_TILE * max(width_in, width_out)))
    share = min(share, pairs // threads + 1)
    chunk = share * threads
    x_rows = aligned(chunk * step_in, x)
    y_rows, out_rows = aligned(chunk * step_out, x), aligned(chunk * step_out, x)
    # Each chunk has two phases. In the first, threads share out the pairs; in the second, the
    # nodes and the channels, so that no two write one place. Phase -1 clears the results.
    for phase in range(-1, 2 * ((pairs + chunk - 1) // chunk)):
        base = phase // 2 * chunk
        limit = min(base + chunk, pairs)
        for t in numba.prange(threads):
            thread: Any = np.int64(t)
            one: Any = np.int64(1)  # A literal would compile `gemm` again.
            start, end = (start_ptr, start_node, start_edge), (end_ptr, end_node, end_edge)
            if phase < 0:
                _clear(out[len(out) * thread // threads : len(out) * (thread + 1) // threads])
                _clear(outer[len(outer) * thread // threads : len(outer) * (thread + 1) // threads])
            elif phase % 2 == 0:
                first = base + thread * share
                stop = min(first + share, limit)
                while first < stop:
                    run = int(np.searchsorted(ptr, first + 1)) - 1
                    last, row = min(first + _TILE, stop, ptr[run + 1]), first - base
                    _gather(start, weight, first, last, x, x_rows[row * step_in :], width_in)
                    if len(outer):
                        _gather(end, weight, first, last, y, y_rows[row * step_out :], width_out)
                    for b in range(blocks if len(out) else 0):
                        at = (matrix[run] * blocks + b) * block_in * block_out
                        gemm(
                            (x_rows, row * step_in + b * block_in, step_in, one),
                            (matrices, at, block_out),
                            (out_rows, row * step_out + b * block_out, step_out),
                            (last - first, block_in, block_out),
                            np.bool_(False),
                        )
                    first = last
            else:
                if len(out):
                    _scatter(end, weight, base, limit, out_rows, out, width_out, thread, threads)
                low, high = width_out * thread // threads, width_out * (thread + 1) // threads
                first = base if len(outer) else limit
                while first < limit:
                    run = int(np.searchsorted(ptr, first + 1)) - 1
                    last, row = min(first + 2 * _TILE, limit, ptr[run + 1]), first - base
                    for b in range(low // block_out, (high + block_out - 1) // block_out):
                        top, bottom = max(low, b * block_out), min(high, (b + 1) * block_out)
                        gemm(
                            (y_rows, row * step_out + top, one, step_out),
                            (x_rows, row * step_in + b * block_in, step_in),
                            (outer, (matrix[run] * width_out + top) * block_in, block_in),
                            (bottom - top, last - first, block_in),
                            np.bool_(True),
                        )
                    first = last


@numba.njit(inline="always")
def _stride(width: int) -> int:
    """An odd number of cache lines, so that a column's elements do not evict each other."""
    return 16 * ((width + 15) // 16 | 1)


@numba.njit(cache=True)
def _clear(x: np.ndarray) -> None:
    for i in range(len(x)):
        x[i] = 0


@numba.njit(inline="always")
def _fetch(x: np.ndarray, node: np.ndarray, link: int, width: int) -> None:
    start = node[min(link + _AHEAD, len(node) - 1)] * width
    for at in range(start, start + width, 16):
        prefetch(x, at)


@numba.njit(cache=True)
def _gather(
    links: Arrays,
    weight: np.ndarray,
    first: int,
    last: int,
    x: np.ndarray,
    rows: np.ndarray,
    width: int,
) -> None:
    ptr, node, edge = links
    weight = weight if len(edge) else np.ones(1, weight.dtype)
    _clear(rows[: (last - first) * _stride(width)])
    for pair in range(first, last):
        for k in range(ptr[pair], ptr[pair + 1]):
            _fetch(x, node, k, width)
            scale = splat(weight, edge[k] if len(edge) else 0)
            _add(rows, (pair - first) * _stride(width), x, node[k] * width, width, scale)


@numba.njit(cache=True)
def _scatter(
    links: Arrays,
    weight: np.ndarray,
    first: int,
    last: int,
    rows: np.ndarray,
    out: np.ndarray,
    width: int,
    thread: int,
    threads: int,
) -> None:
    ptr, node, edge = links
    weight = weight if len(edge) else np.ones(1, weight.dtype)
    for pair in range(first, last):
        for k in range(ptr[pair], ptr[pair + 1]):
            if _owner(node[min(k + _AHEAD, len(node) - 1)], threads) == thread:
                _fetch(out, node, k, width)
            if _owner(node[k], threads) == thread:
                scale = splat(weight, edge[k] if len(edge) else 0)
                _add(out, node[k] * width, rows, (pair - first) * _stride(width), width, scale)


@numba.njit(inline="always")
def _add(out: np.ndarray, at: int, x: np.ndarray, start: int, width: int, scale: float) -> None:
    """Adds a scaled row. Whole vectors go apart from the rest, because they need no mask."""
    rest = width % LANES
    for j in range(0, width - rest, LANES):
        store(out, at + j, LANES, load(out, at + j, LANES) + scale * load(x, start + j, LANES))
    if rest:
        j = width - rest
        store(out, at + j, rest, load(out, at + j, rest) + scale * load(x, start + j, rest))


@numba.njit(inline="always")
def _owner(node: int, threads: int) -> int:
    """The one thread that writes to a node. It is asked per link, so it does not divide."""
    return (node & 255) * threads >> 8
