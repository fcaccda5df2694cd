"""The role matmul on a GPU, where sorting the edges costs less than checking a kept plan."""

from functools import cached_property

import torch
from torch import Tensor

from torch_nary.ops import cuda
from torch_nary.ops.plan import check_edges


class PerEdgeMatmul:
    """A ``GatherMatmulScatter`` that does one product per edge, all in one Triton kernel."""

    def __init__(self, edge_index: Tensor, role: Tensor, size: tuple[int, int, int]) -> None:
        self._ids, self._size = torch.cat([edge_index, role[None]]).long(), size
        check_edges(self._ids, size)
        _, target, self._matrix = self._ids
        self._key = target.add(self._matrix, alpha=size[1])
        self._sorted, self._order = self._key.sort()

    @cached_property
    def group(self) -> Tensor:
        return torch.searchsorted(self._sorted, self._key)

    def share(self, aggr: str, dtype: torch.dtype) -> Tensor | None:
        return None

    def pack(self) -> Tensor:
        used, self._matrix = self._ids[2].unique(return_inverse=True)
        return used

    def send(
        self,
        back: bool,
        scale: Tensor,
        x: Tensor,
        matrices: Tensor,
        y: Tensor | None = None,
        product: bool = True,
    ) -> tuple[Tensor, Tensor]:
        ends = (self._ids[int(back)], self._ids[1 - back])
        return self._run(*ends, self._size[1 - back] * product, scale, x, matrices, y)

    def dots(self, x: Tensor, matrices: Tensor, grad: Tensor) -> Tensor:
        (source, target, _), count = self._ids, len(self._key)
        each = torch.arange(count, device=x.device)
        rows = self._run(source, each, count, x.new_ones(count), x, matrices, None)[0]
        return torch.linalg.vecdot(rows, grad.index_select(0, target))

    def _run(
        self,
        take: Tensor,
        put: Tensor,
        size: int,
        scale: Tensor,
        x: Tensor,
        matrices: Tensor,
        y: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        count, blocks, block_in, block_out = matrices.shape
        out = x.new_zeros(size, blocks * block_out)
        outer = x.new_zeros(0 if y is None else count, blocks, block_out, block_in)
        inputs = (t.contiguous() for t in (scale, x, x if y is None else y))
        cuda.kernels().per_edge_matmul(
            self._order, take, put, self._matrix, *inputs, matrices, out, outer
        )
        return out, outer
