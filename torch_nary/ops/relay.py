"""One pass over a plan's pairs: gather rows, multiply them by role, and scatter them.

The forward and the backward pass of the role matmul are both this, in opposite directions. On a
CPU it is one kernel, which takes the pairs a cacheful at a time and never holds them all.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.gemm import gemm
from torch_nary.ops.plan import plan_for
from torch_nary.ops.scatter import AHEAD, add_row, owner, prefetch_row
from torch_nary.ops.segment import segment_matmul, segment_outer
from torch_nary.ops.simd import aligned, splat
from torch_nary.ops.sparse import Arrays, Links

_TILE = 48  # Rows that stay in the nearest cache while a matrix passes over them.
_CHUNK = 1 << 15  # Elements per thread in each of the buffers between gathering and scattering.


class Relay:
    """Sends rows along some edges. ``size`` counts the sources, the targets and the roles."""

    def __init__(self, edge_index: Tensor, role: Tensor, size: tuple[int, int, int]) -> None:
        self._plan = plan = plan_for(edge_index, role, size)
        self._matrix = plan.used_roles  # Which matrix each of the plan's runs takes.

    @property
    def group(self) -> Tensor:
        """For each edge, an id below the number of edges for its (role, target)."""
        return self._plan.tensor(self._plan.target_pair)

    def share(self, aggr: str, dtype: torch.dtype) -> Tensor | None:
        """One over each edge's degree, if that is at hand."""
        return self._plan.share(aggr, dtype)

    def pack(self) -> Tensor:
        """The roles that have edges. From here on, ``matrices`` are those of just these."""
        self._matrix = np.arange(len(self._matrix))
        return self._plan.tensor(self._plan.used_roles)

    def send(
        self,
        back: bool,
        scale: Tensor,
        x: Tensor,
        matrices: Tensor,
        y: Tensor | None = None,
        product: bool = True,
    ) -> tuple[Tensor, Tensor]:
        """Sends ``x`` to the targets, or ``back`` to the sources, with a ``scale`` per edge.

        Returns the result, if ``product``, and the gradient of its dot product with ``y`` for the
        transposed matrices, if ``y`` is given. The one that is not asked for is empty.
        """
        plan = self._plan
        links = (plan.target, plan.source) if back else (plan.source, plan.target)
        return self._run(*links, scale, x, matrices, y, product)

    def dots(self, x: Tensor, matrices: Tensor, grad: Tensor) -> Tensor:
        """For each edge, the dot product of what it sends with its target's row of ``grad``."""
        plan = self._plan
        if plan.pairs_at_source:
            near, far, inputs, others = plan.source, plan.target, (x, matrices), grad
        else:
            near, far, inputs, others = plan.target, plan.source, (grad, matrices.mT), x
        rows = self._run(near, plan.each_pair(), x.new_empty(0), *inputs, None, True)[0]
        pair, node, edge = far.tensors
        dots = torch.linalg.vecdot(rows.index_select(0, pair), others.index_select(0, node))
        return torch.empty_like(dots).index_copy_(0, edge, dots)

    def _run(
        self,
        start: Links,
        end: Links,
        scale: Tensor,
        x: Tensor,
        matrices: Tensor,
        y: Tensor | None,
        product: bool,
    ) -> tuple[Tensor, Tensor]:
        runs, (count, blocks, block_in, block_out) = (self._plan.ptr, self._matrix), matrices.shape
        out = outer = nothing = x.new_empty(0)
        if not cpu.compiled_for(x):
            rows = start.gather(x, scale)
            if product:
                out = end.scatter(segment_matmul(rows, matrices.contiguous(), *runs), scale)
            if y is not None:
                outer = segment_outer(end.gather(y, scale), rows, matrices.mT, *runs)
            return out, outer
        if product:
            out = cpu.empty(x, end.size, blocks * block_out)
        if y is not None:
            outer = cpu.empty(x, count, blocks, block_out, block_in)
        if product and not matrices.is_contiguous():
            matrices = cpu.empty(x, *matrices.shape).copy_(matrices)
        _relay(
            *(*runs, *start.arrays, *end.arrays, scale),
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
    prefetch_row(x, node[min(link + AHEAD, len(node) - 1)] * width, width)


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
            add_row(rows, (pair - first) * _stride(width), x, node[k] * width, width, scale)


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
            if owner(node[min(k + AHEAD, len(node) - 1)], threads) == thread:
                _fetch(out, node, k, width)
            if owner(node[k], threads) == thread:
                scale = splat(weight, edge[k] if len(edge) else 0)
                add_row(out, node[k] * width, rows, (pair - first) * _stride(width), width, scale)
