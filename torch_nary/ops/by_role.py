"""Rows times matrices that are chosen by id."""

import torch
from torch import Tensor

from torch_nary.ops.role_matmul import role_matmul


def by_role(x: Tensor, weight: Tensor, role: Tensor) -> Tensor:
    """``out[i] = x[i] @ weight[role[i]]``, with no matrix copied per row."""
    loops = torch.arange(len(x), device=x.device).repeat(2, 1)
    return role_matmul(x, weight, None, None, loops, role, len(x))
