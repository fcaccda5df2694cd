"""Candidates that are ranked against each other."""

import torch
from torch import Tensor

from torch_nary.ops.pools import Pool
from torch_nary.ops.query import Query

_TILE = 2048  # Candidates whose scores, and the temporaries behind them, stay in cache.


class Candidates:
    """The vectors ``[C, dim]`` of candidates, scored so that equal vectors tie exactly.

    A BLAS rounds a product's last columns differently from the others, which would break ties by
    position. So a repeated vector takes the score of its first occurrence.
    """

    def __init__(self, x: Tensor) -> None:
        self._tiles, self._count = [Pool(tile) for tile in x.split(_TILE)], len(x)
        checksum = x.float().contiguous().view(torch.int32).sum(1)
        _, group, count = checksum.unique(return_inverse=True, return_counts=True)
        suspects = (count[group] > 1).nonzero()[:, 0]
        _, group = x[suspects].unique(dim=0, return_inverse=True)
        first = suspects.scatter_reduce(0, group, suspects, "amin", include_self=False)[group]
        self._copy, self._original = suspects[suspects != first], first[suspects != first]

    def __len__(self) -> int:
        return self._count

    def score(self, query: Query, out: Tensor) -> Tensor:
        """Writes the scores into ``out``, of shape ``[B, C]``, and returns it."""
        for tile, columns in zip(self._tiles, out.split(_TILE, dim=1), strict=True):
            columns.copy_(query.score_all(tile))
        return out.index_copy_(1, self._copy, out.index_select(1, self._original))
