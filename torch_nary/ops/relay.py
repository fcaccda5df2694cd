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
from torch_nary.ops.scatter import AHEAD, add_row, prefetch_row
from torch_nary.ops.segment import segment_matmul, segment_outer
from torch_nary.ops.simd import LANES, aligned, fill, splat, store, zero
from torch_nary.ops.sparse import Arrays, Links

_TILE = 64  # Rows that stay in the nearest cache while a matrix passes over them.
_LINE = 16  # Elements in a cache line.

Channels = tuple[int, int, int]
"""Some channels of a table's rows: the rows' width, the first channel, and how many."""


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


@cpu.kernel(
    "ptr:int[runs+1] matrix:int[runs] weight?[edges] "
    "start_ptr:int[bounds] start_node:int[starts] start_edge:int?[starts] "
    "end_ptr:int[bounds] end_node:int[ends] end_edge:int?[ends] "
    "x[sources,blocks*block_in] matrices?[count,blocks,block_in,block_out] "
    "y?[targets,blocks*block_out] "
    "-> out?[targets,blocks*block_out] outer?[count,blocks,block_out,block_in]",
    parallel=True,
)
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
    width_in, width_out = blocks * block_in, blocks * block_out
    # Threads share out the output channels, in whole blocks or cache lines. So none waits for
    # another, or reads what another wrote.
    unit = block_out if blocks > 1 else _LINE
    units = (width_out + unit - 1) // unit
    parts = max(1, min(threads, units, width_out // (2 * _LINE if width_out % _LINE else _LINE)))
    # Numba counts references, atomically, to an array that is made inside the loop.
    size_in, size_out = _TILE * _stride(width_in), _TILE * _stride(width_out)
    inputs, outputs = aligned(parts * size_in, x), aligned(parts * size_out, x)
    for part in numba.prange(parts):
        low: Any = units * np.int64(part) // parts * unit
        high: Any = min(units * np.int64(part + 1) // parts * unit, width_out)
        first_block, last_block = low // block_out, (high + block_out - 1) // block_out
        ins: Any = (width_in, first_block * block_in, (last_block - first_block) * block_in)
        outs: Any = (width_out, low, high - low)
        step_in, step_out, columns = _stride(ins[2]), _stride(outs[2]), min(block_out, high - low)
        x_rows, rows = inputs[np.int64(part) * size_in :], outputs[np.int64(part) * size_out :]
        start, end = (start_ptr, start_node, start_edge), (end_ptr, end_node, end_edge)
        one: Any = np.int64(1)  # A literal would compile `gemm` again.
        _clear(out, outs)
        _clear(outer, (width_out * block_in, low * block_in, (high - low) * block_in))
        for run in range(len(ptr) - 1):
            for first in range(ptr[run], ptr[run + 1], _TILE):
                last = min(first + _TILE, ptr[run + 1])
                _gather(start, weight, first, last, x, ins, x_rows)
                if len(out):
                    for b in range(last_block - first_block):
                        block = matrix[run] * blocks + first_block + b
                        gemm(
                            (x_rows, b * block_in, step_in, one),
                            (matrices, block * block_in * block_out + low % block_out, block_out),
                            (rows, b * block_out, step_out),
                            (last - first, block_in, columns),
                            np.bool_(False),
                        )
                    _scatter(end, weight, first, last, rows, out, outs)
                if len(outer):
                    _gather(end, weight, first, last, y, outs, rows)
                    for b in range(last_block - first_block):
                        top = matrix[run] * width_out + low + b * block_out
                        gemm(
                            (rows, b * block_out, one, step_out),
                            (x_rows, b * block_in, step_in),
                            (outer, top * block_in, block_in),
                            (columns, last - first, block_in),
                            np.bool_(True),
                        )


@numba.njit(inline="always")
def _stride(width: int) -> int:
    """An odd number of cache lines, so that a column's elements do not evict each other."""
    return _LINE * ((width + _LINE - 1) // _LINE | 1)


@cpu.kernel()
def _clear(x: np.ndarray, channels: Channels) -> None:
    width, low, count = channels
    for row in range(low, len(x), width):
        for at in range(0, count, LANES):
            store(x, row + at, count - at, zero(x))


@cpu.kernel()
def _gather(
    links: Arrays,
    weight: np.ndarray,
    first: int,
    last: int,
    x: np.ndarray,
    channels: Channels,
    rows: np.ndarray,
) -> None:
    (ptr, node, edge), (width, low, count) = links, channels
    step = _stride(count)
    _clear(rows[: (last - first) * step], (step, np.int64(0), step))
    for pair in range(first, last):
        for k in range(ptr[pair], ptr[pair + 1]):
            prefetch_row(x, node[min(k + AHEAD, len(node) - 1)] * width + low, count)
            scale = splat(weight, edge[k]) if len(edge) else fill(x, 1)
            add_row(rows, (pair - first) * step, x, node[k] * width + low, count, scale)


@cpu.kernel()
def _scatter(
    links: Arrays,
    weight: np.ndarray,
    first: int,
    last: int,
    rows: np.ndarray,
    out: np.ndarray,
    channels: Channels,
) -> None:
    (ptr, node, edge), (width, low, count) = links, channels
    step = _stride(count)
    for pair in range(first, last):
        for k in range(ptr[pair], ptr[pair + 1]):
            prefetch_row(out, node[min(k + AHEAD, len(node) - 1)] * width + low, count)
            scale = splat(weight, edge[k]) if len(edge) else fill(out, 1)
            add_row(out, node[k] * width + low, rows, (pair - first) * step, count, scale)
