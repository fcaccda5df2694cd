"""The two ways in which queries meet candidates: all share them, or each has its own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from torch_nary.ops import cpu, cuda
from torch_nary.ops.cpu.gather_score import ABSOLUTE, SIGNED
from torch_nary.ops.functional import normalize
from torch_nary.ops.gather_score import gather_score
from torch_nary.ops.l1 import l1_distance
from torch_nary.ops.product import product
from torch_nary.ops.rows import TableRows
from torch_nary.ops.shapes import check_shapes

Each = Callable[[Tensor], Tensor]
"""Takes candidates ``[copies, B, dim]`` to scores ``[copies, B]``."""

SCORES = 7 << 20
"""The most scores to make at a time: under 32 MB, the largest block that glibc recycles."""

_TILE = 1 << 22  # Elements of candidates that plain PyTorch holds at a time.


class SharedCandidates:
    """The vectors ``[C, dim]`` of the candidates that all queries of a batch score."""

    def __init__(self, x: Tensor) -> None:
        self.x = x

    def __len__(self) -> int:
        return len(self.x)

    def dot(self, vector: Tensor) -> Tensor:
        return product(vector, self.x)

    def squares(self, weight: Tensor) -> Tensor:
        return product(weight, self._square)

    @cached_property
    def _square(self) -> Tensor:
        return self.x.square()

    def l1(self, scale: Tensor, shift: Tensor) -> Tensor:
        return l1_distance(scale, shift, self.x)

    def map(self, each: Each, queries: int) -> Tensor:
        """Any score, a tile of candidates at a time."""
        return _tiled(each, self.x[:, None].expand(-1, queries, -1), queries * self.x.size(1))


@dataclass(frozen=True)
class PerQueryCandidates:
    """``K`` candidates for each query, read from a table as they are scored.

    Attributes:
        rows: The table.
        index: ``[B, K]``, the rows that each query scores. The score of a row −1 means nothing.
        unit: Whether rows are scaled to unit length.
        form: What else is done to a row first. No fused kernel can do it.
    """

    rows: TableRows
    index: Tensor
    unit: bool = False
    form: Callable[[Tensor], Tensor] | None = None

    def __len__(self) -> int:
        return self.index.size(1)

    def dot(self, vector: Tensor) -> Tensor:
        return self.sum(SIGNED, vector, torch.zeros_like(vector))

    def l1(self, scale: Tensor, shift: Tensor) -> Tensor:
        return self.sum(ABSOLUTE, scale, shift)

    def sum(self, power: int, scale: Tensor, shift: Tensor) -> Tensor:
        """The sum over the channels of ``scale ∘ e + shift``: signed, absolute or squared."""
        table = self.rows.table
        signature = "scale[queries,dim] shift[queries,dim] index[queries,k] table[rows,dim]"
        check_shapes(signature, scale, shift, self.index, table)
        if self.form is None and (cpu.compiled_for(table) or cuda.compiled_for(table)):
            return gather_score(power, scale, shift, self.rows, self.index, self.unit)

        def each(x: Tensor) -> Tensor:
            x = torch.addcmul(shift, scale, x)
            return (x if power == SIGNED else x.abs() ** power).sum(-1)

        return self.map(each, len(scale))

    def map(self, each: Each, queries: int) -> Tensor:
        """Any score, a tile of candidates at a time."""

        def tile(index: Tensor) -> Tensor:
            x = self.rows.take(index.flatten().clamp(min=0))
            x = normalize(x) if self.unit else x
            return each((self.form(x) if self.form else x).unflatten(0, index.shape))

        return _tiled(tile, self.index.T, queries * self.rows.table.size(1))


AnyCandidates = SharedCandidates | PerQueryCandidates


def _tiled(score: Each, candidates: Tensor, elements: int) -> Tensor:
    tiles = candidates.split(max(1, _TILE // max(1, elements)))
    if len(tiles) > 1 and torch.is_grad_enabled() and not cuda.recording(candidates):
        score = partial(checkpoint, score, use_reentrant=False)
    return torch.cat([score(tile) for tile in tiles]).T
