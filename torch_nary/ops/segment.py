"""Products of runs of rows with one block-diagonal matrix per run, on any device.

Run ``s`` is the rows ``ptr[s]:ptr[s + 1]``, and its matrix is ``weight[role[s]]``, of shape
``[blocks, block_in, block_out]``. A full matrix is one block.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor


def segment_matmul(x: Tensor, weight: Tensor, ptr: np.ndarray, role: np.ndarray) -> Tensor:
    """Each row of ``x`` times its run's matrix."""
    _, blocks, block_in, block_out = weight.shape
    out = x.new_empty(len(x), blocks * block_out)
    for rows, r in _runs(ptr, role):
        by_block = x[rows].view(-1, blocks, block_in)
        out[rows] = torch.einsum("nbi,bio->nbo", by_block, weight[r]).flatten(1)
    return out


def segment_outer(
    x: Tensor, grad: Tensor, weight: Tensor, ptr: np.ndarray, role: np.ndarray
) -> Tensor:
    """The gradient of :func:`segment_matmul` with respect to ``weight``."""
    _, blocks, block_in, block_out = weight.shape
    out = x.new_zeros(weight.shape)
    for rows, r in _runs(ptr, role):
        left, right = x[rows].view(-1, blocks, block_in), grad[rows].view(-1, blocks, block_out)
        out[r] = torch.einsum("nbi,nbo->bio", left, right)
    return out


def _runs(ptr: np.ndarray, role: np.ndarray) -> Iterator[tuple[slice, int]]:
    bounds = ptr.tolist()
    return zip(map(slice, bounds, bounds[1:]), role.tolist(), strict=True)
