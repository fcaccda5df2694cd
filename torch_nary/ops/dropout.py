"""Dropout with a cheap mask."""

import torch
import torch.nn.functional as F
from torch import Tensor

_LEVELS = 1 << 16


def dropout(x: Tensor, p: float, training: bool) -> Tensor:
    """``F.dropout``. On a CPU, drawing is most of the cost, so a random word serves four."""
    if not (training and x.is_cpu and 0 < p < 1 - 1 / _LEVELS):
        return F.dropout(x, p, training)
    words = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(1 << 63), None)
    keep = words.view(torch.int16)[: x.numel()].view(x.shape) >= round((p - 0.5) * _LEVELS)
    return x * keep.to(x.dtype).div_(1 - p)
