"""The rows of a table that a step reads, and the sum of their gradients."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from torch_nary.ops.bags import add_rows


@dataclass(frozen=True)
class Rows:
    """Row ``i`` is ``table[source[i]]``, or ``table[i]`` if there is no ``source``.

    With ``grad``, of one row each, backward passes add to it and leave ``table.grad`` alone. So
    no reader makes a gradient of the table's size.
    """

    table: Tensor
    source: Tensor | None = None
    grad: Tensor | None = None

    @classmethod
    def collecting(cls, table: Tensor, grad: Tensor, source: Tensor | None = None) -> Self:
        """Rows whose gradients go to ``grad``, which is zeroed."""
        return cls(table.detach().requires_grad_(), source, grad.zero_())

    def locate(self, index: Tensor) -> Tensor:
        """Where these rows are in the table."""
        return index if self.source is None else self.source.take(index)

    def take(self, index: Tensor) -> Tensor:
        """The vectors of the rows ``index``, which has one dimension."""
        if self.grad is None:
            return self.table.index_select(0, self.locate(index))
        return _Take.apply(self.table, self, index)


class _Take(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, rows: Rows, index: Tensor) -> Tensor:
        ctx.total, ctx.index = rows.grad, index
        return table.index_select(0, rows.locate(index))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, None, None]:
        add_rows(ctx.total, ctx.index, grad)
        return None, None, None
