"""Candidates that are ranked against each other."""

from itertools import chain

import torch
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.pools import SCORES, Pool
from torch_nary.ops.query import Query

_TILE = SCORES // 256  # The most candidates that a CPU scores at a time.


class Candidates:
    """The vectors ``[C, dim]`` of candidates, scored so that equal vectors tie exactly.

    A BLAS rounds a product's last columns differently from the others, which would break ties by
    position. So a repeated vector takes the score of its first occurrence.
    """

    def __init__(self, x: Tensor) -> None:
        self._tiles = [Pool(tile) for tile in (x.split(_TILE) if x.is_cpu else [x])]
        self._space = x.new_empty(0)
        checksum = x.float().contiguous().view(torch.int32).sum(1, dtype=torch.int32)
        _, group, count = checksum.unique(return_inverse=True, return_counts=True)
        suspects = (count[group] > 1).nonzero()[:, 0]
        _, group = x[suspects].unique(dim=0, return_inverse=True)
        first = suspects.scatter_reduce(0, group, suspects, "amin", include_self=False)[group]
        self._copy, self._original = suspects[suspects != first], first[suspects != first]

    def score(self, query: Query) -> Tensor:
        """The scores ``[B, C]``, which may overwrite those of the last call."""
        parts = map(query.score_all, self._tiles)
        out = next(parts)
        if len(self._tiles) > 1:
            first, size = out, len(out) * sum(map(len, self._tiles))
            self._space = self._space if len(self._space) >= size else cpu.empty(out, size)
            out = self._space[:size].view(len(out), -1)
            for columns, part in zip(out.split(_TILE, 1), chain([first], parts), strict=True):
                columns.copy_(part)
        return out.index_copy_(1, self._copy, out.index_select(1, self._original))
