"""The rank of each query's answer among its candidates."""

import numba
import numpy as np
import torch
from torch import Tensor

from torch_nary.errors import DivergenceError
from torch_nary.ops import cpu, gpu
from torch_nary.ops.shapes import check_shapes
from torch_nary.ops.shard import Shard

_NAN = "The model gave a score that is NaN, so nothing can be ranked."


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
        _count(scores, own, twice, scores.size(1), row, column)
    else:
        if gpu.compiled_for(scores):
            gpu.kernels().count(scores, own, twice, scores.size(1))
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


@cpu.kernel(
    "scores[queries,width] own[queries] rows:int[pairs] columns:int[pairs] -> twice:int[queries]",
    parallel=True,
)
def _count(
    scores: np.ndarray,
    own: np.ndarray,
    twice: np.ndarray,
    width: int,
    rows: np.ndarray,
    columns: np.ndarray,
) -> None:
    for b in numba.prange(len(own)):
        row, mine = scores[b * width : (b + 1) * width], own[b]
        total = numbers = 0
        for c in range(width):
            total += (row[c] > mine) + (row[c] >= mine)
            numbers += row[c] == row[c]
        twice[b] = total if numbers == width else -1
    for p in range(len(rows)):
        if not (0 <= rows[p] < len(own) and 0 <= columns[p] < width):
            raise IndexError("An entry to skip lies outside the scores.")
        score, best = scores[rows[p] * width + columns[p]], own[rows[p]]
        twice[rows[p]] -= (score > best) + (score >= best)
