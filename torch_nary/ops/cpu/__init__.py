"""The Numba kernels: which tensors they take, the memory for their results, and their launcher."""

import functools
import math

import numpy as np
import torch
from llvmlite import binding
from torch import Tensor

from torch_nary.ops.cpu.launch import in_threads, kernel, threads

__all__ = ["compiled_for", "empty", "in_threads", "kernel", "supports", "threads"]

_STORED = {torch.float32: np.float32, torch.float64: np.float64, torch.bfloat16: np.int16}
_LARGE = 1 << 16


def supports(feature: str) -> bool:
    """Whether this processor has an instruction set, by LLVM's name for it.

    Compiled code must not depend on this, because it may be compiled for another processor.
    """
    return f"+{feature}" in binding.get_host_cpu_features().flatten().split(",")


def compiled_for(tensor: Tensor) -> bool:
    """Whether the kernels take this tensor. Others go through plain PyTorch."""
    return tensor.is_cpu and tensor.dtype in (torch.float32, torch.float64)


def empty(like: Tensor, *shape: int) -> Tensor:
    """An uninitialised output for a kernel.

    Faulting in a large result in small pages takes several times longer than computing it. NumPy
    asks Linux for huge pages and PyTorch does not, and glibc recycles PyTorch's aligned blocks
    only for smaller ones.
    """
    if (size := math.prod(shape)) < _LARGE or not like.is_cpu or like.dtype not in _STORED:
        return like.new_empty(shape)
    _recycle_large_blocks()
    space = np.empty(size + 32, _STORED[like.dtype])
    start = -space.ctypes.data % 64 // space.itemsize  # On a cache line, as PyTorch's are.
    out = torch.from_numpy(space[start : start + size].reshape(shape))
    return out if out.dtype == like.dtype else out.view(like.dtype)


@functools.cache
def _recycle_large_blocks() -> None:
    """Frees one large block, which is never touched, before the first large result.

    Until it has seen that, glibc hands freed memory back to the system, to be faulted in again by
    the next batch: see ``M_MMAP_THRESHOLD`` in mallopt(3).
    """
    np.empty(31 << 20, np.uint8)
