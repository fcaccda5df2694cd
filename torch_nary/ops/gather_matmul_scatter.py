"""One pass over a graph's edges: gather rows, multiply them by role, and scatter them.

The forward and the backward pass of the role matmul are both this, in opposite directions.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.cpu.gather_matmul_scatter import gather_matmul_scatter
from torch_nary.ops.plan import Links, plan_for


class GatherMatmulScatter:
    """Sends rows along edges, with one product per distinct (role, node) pair.

    ``size`` counts the sources, the targets and the roles.
    """

    def __init__(self, edge_index: Tensor, role: Tensor, size: tuple[int, int, int]) -> None:
        self._plan = plan = plan_for(edge_index, role, size)
        self._matrix = plan.used_roles  # Which matrix each of the plan's runs takes.

    @property
    def group(self) -> Tensor:
        """For each edge, an id below the number of edges for its (role, target)."""
        return self._plan.tensor(self._plan.target_pair)

    def share(self, aggr: str, dtype: torch.dtype) -> Tensor | None:
        """For each edge, one over the count that ``aggr`` divides by, or ``None`` if not known."""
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
                out = end.scatter(_segment_matmul(rows, matrices.contiguous(), *runs), scale)
            if y is not None:
                outer = _segment_outer(end.gather(y, scale), rows, matrices.mT, *runs)
            return out, outer
        if product:
            out = cpu.empty(x, end.size, blocks * block_out)
        if y is not None:
            outer = cpu.empty(x, count, blocks, block_out, block_in)
        if product and not matrices.is_contiguous():
            matrices = cpu.empty(x, *matrices.shape).copy_(matrices)
        gather_matmul_scatter(
            *(*runs, *start.arrays, *end.arrays, scale),
            *(x, matrices if product else nothing, nothing if y is None else y, out, outer),
            *(blocks, block_in, block_out, cpu.threads()),
        )
        return out, outer


def _segment_matmul(x: Tensor, weight: Tensor, ptr: np.ndarray, role: np.ndarray) -> Tensor:
    """The rows ``ptr[s]:ptr[s + 1]`` times the block-diagonal matrix ``weight[role[s]]``."""
    _, blocks, block_in, block_out = weight.shape
    out = x.new_empty(len(x), blocks * block_out)
    for rows, r in _runs(ptr, role):
        by_block = x[rows].view(-1, blocks, block_in)
        out[rows] = torch.einsum("nbi,bio->nbo", by_block, weight[r]).flatten(1)
    return out


def _segment_outer(
    x: Tensor, grad: Tensor, weight: Tensor, ptr: np.ndarray, role: np.ndarray
) -> Tensor:
    """The gradient of :func:`_segment_matmul` with respect to ``weight``."""
    _, blocks, block_in, block_out = weight.shape
    out = x.new_zeros(weight.shape)
    for rows, r in _runs(ptr, role):
        left, right = x[rows].view(-1, blocks, block_in), grad[rows].view(-1, blocks, block_out)
        out[r] = torch.einsum("nbi,nbo->bio", left, right)
    return out


def _runs(ptr: np.ndarray, role: np.ndarray) -> Iterator[tuple[slice, int]]:
    bounds = ptr.tolist()
    return zip(map(slice, bounds, bounds[1:]), role.tolist(), strict=True)
