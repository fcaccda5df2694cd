"""The dense product of queries with candidates."""

import torch
import torch.nn.functional as F
from torch import Tensor

ROWS = 128
"""Callers cut queries into tiles of a multiple of this height."""


def product(a: Tensor, b: Tensor) -> Tensor:
    """``a @ b.T``.

    On a CPU a large product runs as a 1×1 convolution, which PyTorch hands to oneDNN: on AMD
    processors that is twice as fast as its BLAS. oneDNN generates code for each new shape, so
    only the heights that recur, those of whole tiles, go this way. Products in bfloat16 go to
    oneDNN as they are.
    """
    large = a.numel() * len(b) >= 1 << 25 and not torch.is_autocast_enabled("cpu")
    if not (large and a.is_cpu and len(a) % ROWS == 0 and torch.backends.mkldnn.is_available()):
        return a @ b.T
    image = a.reshape(1, len(a) // 16, 16, -1).permute(0, 3, 1, 2)  # Channels last: no copy.
    return F.conv2d(image, b[:, :, None, None]).permute(0, 2, 3, 1).reshape(len(a), len(b))
