"""Candidates that are ranked against each other."""

import torch
from torch import Tensor

from torch_nary.ops.query import Query


class Candidates:
    """The vectors ``[C, dim]`` of candidates, scored so that equal vectors tie exactly.

    A BLAS rounds a product's last columns differently from the others, which would break ties by
    position. So a repeated vector takes the score of its first occurrence.
    """

    def __init__(self, x: Tensor) -> None:
        self.x = x
        checksum = x.float().contiguous().view(torch.int32).sum(1)
        _, group, count = checksum.unique(return_inverse=True, return_counts=True)
        suspects = (count[group] > 1).nonzero()[:, 0]
        _, group = x[suspects].unique(dim=0, return_inverse=True)
        first = suspects.scatter_reduce(0, group, suspects, "amin", include_self=False)[group]
        self._copy, self._original = suspects[suspects != first], first[suspects != first]

    def score(self, query: Query) -> Tensor:
        """The scores ``[B, C]``."""
        scores = query.score_all(self.x)
        return scores.index_copy_(1, self._copy, scores.index_select(1, self._original))
