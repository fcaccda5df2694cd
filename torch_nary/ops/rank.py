"""The rank of each query's answer among its candidates."""

import numba
import numpy as np
import torch
from torch import Tensor

from torch_nary.errors import DivergenceError
from torch_nary.ops import cpu
from torch_nary.ops.shard import Shard


def rank(scores: Tensor, answer: Tensor, skip: Tensor, *, shard: Shard | None = None) -> Tensor:
    """The rank of ``scores[b, answer[b]]`` in row ``b``, from 1. Ties take their mean rank.

    The entries ``skip`` (``[2, P]``), which are distinct and not answers, do not compete. With a
    ``shard``, each process has some of the columns, and ``answer`` is −1 where another has it.
    """
    shard, here = shard or Shard(), (answer >= 0).nonzero()[:, 0]
    own = shard.sum(scores.new_zeros(len(scores)).index_put_((here,), scores[here, answer[here]]))
    if cpu.compiled_for(scores):
        twice = torch.empty_like(answer)
        _count(scores, own, twice, scores.size(1))
    else:
        twice = _ahead(scores, own[:, None]).sum(1).where(~scores.isnan().any(1), -1)
    if shard.sum((twice < 0).sum()):
        raise DivergenceError("The model gave a score that is NaN, so nothing can be ranked.")
    row, column = skip
    twice.index_add_(0, row, _ahead(scores[row, column], own[row]), alpha=-1)
    return (shard.sum(twice).cpu() + 1).double() / 2


def _ahead(scores: Tensor, own: Tensor) -> Tensor:
    """2 for a better score and 1 for a tie."""
    return (scores > own).long() + (scores >= own)


@cpu.kernel
def _count(scores: np.ndarray, own: np.ndarray, twice: np.ndarray, width: int) -> None:
    for b in numba.prange(len(own)):
        row, mine = scores[b * width : (b + 1) * width], own[b]
        total = numbers = 0
        for c in range(width):
            total += (row[c] > mine) + (row[c] >= mine)
            numbers += row[c] == row[c]
        twice[b] = total if numbers == width else -1
