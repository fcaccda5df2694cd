"""The Triton kernels: which tensors they take, and their import on first use."""

import os
from importlib import import_module
from typing import Any

import torch
from torch import Tensor


def compiled_for(tensor: Tensor) -> bool:
    """Whether the Triton kernels take this tensor. They are off until a GPU has shown them best."""
    suits = tensor.is_cuda and tensor.dtype == torch.float32
    return suits and os.environ.get("TORCH_NARY_TRITON") == "1"


def kernels() -> Any:
    """The module of kernels. It imports Triton, which CPU builds of PyTorch lack."""
    return import_module("torch_nary.ops.cuda.triton")


def recording(tensor: Tensor) -> bool:
    """Whether work on this tensor is going into a CUDA graph, so that no value can be read."""
    return tensor.is_cuda and torch.cuda.is_current_stream_capturing()
