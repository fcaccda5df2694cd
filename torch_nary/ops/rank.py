"""The rank of each query's answer among its candidates, with exact ties between equal vectors."""

from itertools import chain

import torch
from torch import Tensor

from torch_nary.errors import DivergenceError
from torch_nary.ops import cpu, cuda
from torch_nary.ops.candidates import SCORES, SharedCandidates
from torch_nary.ops.cpu.rank import count_ahead
from torch_nary.ops.query import Query
from torch_nary.ops.shapes import check_shapes
from torch_nary.ops.shard import Shard

_NAN = "The model gave a score that is NaN, so nothing can be ranked."
_TILE = SCORES // 256  # The most candidates that a CPU scores at a time.


class Candidates:
    """The vectors ``[C, dim]`` of candidates, scored so that equal vectors tie exactly.

    A BLAS rounds a product's last columns differently from the others, which would break ties by
    position. So a repeated vector takes the score of its first occurrence.
    """

    def __init__(self, x: Tensor) -> None:
        self._tiles = [SharedCandidates(tile) for tile in (x.split(_TILE) if x.is_cpu else [x])]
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


def rank(scores: Tensor, answer: Tensor, skip: Tensor, *, shard: Shard | None = None) -> Tensor:
    """The rank of ``scores[b, answer[b]]`` in row ``b``, from 1. Ties take their mean rank.

    The entries ``skip`` (``[2, P]``), which are distinct and not answers, do not compete. With a
    ``shard``, each process has some of the columns, and ``answer`` is −1 where another has it.
    """
    check_shapes("scores[queries,width] answer[queries] skip[2,pairs]", scores, answer, skip)
    shard, own = shard or Shard(), scores.new_zeros(len(scores))
    if scores.size(1):
        own = scores.gather(1, answer.clamp(min=0)[:, None])[:, 0].where(answer >= 0, own)
    shard.sum(own)
    twice, (row, column) = torch.empty_like(answer), skip
    if cpu.compiled_for(scores):
        count_ahead(scores, own, twice, scores.size(1), row, column)
    else:
        if cuda.compiled_for(scores):
            cuda.kernels().count(scores, own, twice, scores.size(1))
        else:
            twice = _ahead(scores, own[:, None]).sum(1).where(~scores.isnan().any(1), -1)
        twice.index_add_(0, row, _ahead(scores[row, column], own[row]), alpha=-1)
    if shard.sum((twice < 0).sum()):
        raise DivergenceError(_NAN)
    return (shard.sum(twice).cpu() + 1).double() / 2


def checked(scores: Tensor) -> Tensor:
    """The scores, unless one is NaN."""
    if scores.numel() and scores.max().isnan():
        raise DivergenceError(_NAN)
    return scores


def _ahead(scores: Tensor, own: Tensor) -> Tensor:
    """2 for a better score and 1 for a tie."""
    return (scores > own).long() + (scores >= own)
