"""The switch between Triton kernels and tiled PyTorch on a GPU."""

import os
from importlib import import_module
from typing import Any

import torch
from torch import Tensor


def compiled_for(tensor: Tensor) -> bool:
    """Whether the Triton kernels take this tensor. They are off until a GPU has shown them best."""
    wanted = tensor.is_cuda and os.environ.get("TORCH_NARY_TRITON") == "1"
    return wanted and tensor.dtype == torch.float32


def kernels() -> Any:
    """The module of kernels. It imports Triton, which CPU builds of PyTorch lack."""
    return import_module("torch_nary.ops.triton")
