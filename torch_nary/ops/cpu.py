"""The bridge between tensors and Numba kernels."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba
import numpy as np
import torch
from llvmlite import binding
from torch import Tensor

Task = TypeVar("Task")
Result = TypeVar("Result")

_STORED = {torch.float32: np.float32, torch.float64: np.float64, torch.bfloat16: np.int16}
_LARGE = 1 << 16
_latest = threading.local()  # Numba counts threads for each calling thread.

# glibc hands freed memory back to the system, to be faulted in again by the next batch, until it
# has seen a block this large freed: see M_MMAP_THRESHOLD in mallopt(3). The block is never touched.
np.empty(31 << 20, np.uint8)


def supports(feature: str) -> bool:
    """Whether this processor has an instruction set, by LLVM's name for it."""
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
    space = np.empty(size + 32, _STORED[like.dtype])
    start = -space.ctypes.data % 64 // space.itemsize  # On a cache line, as PyTorch's are.
    out = torch.from_numpy(space[start : start + size].reshape(shape))
    return out if out.dtype == like.dtype else out.view(like.dtype)


def threads() -> int:
    """The number of threads that kernels use: PyTorch's, so that one setting governs both."""
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)


def in_threads(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Maps a function that releases the interpreter's lock over tasks of unequal size."""
    if len(tasks) == 1:
        return [function(tasks[0])]
    with ThreadPoolExecutor(threads()) as pool:
        return list(pool.map(function, tasks))


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compiles a threaded kernel, cached on disk, that is called with tensors.

    The kernel sees each tensor as a flat array. Tensors that it writes must be contiguous.
    """
    compiled = numba.njit(parallel=True, cache=True, nogil=True)(function)

    def launch(*args: Any) -> None:
        if (count := torch.get_num_threads()) != getattr(_latest, "threads", None):
            numba.set_num_threads(threads())
            torch.set_num_threads(count)  # Numba's start-up resets a shared OpenMP runtime.
            _latest.threads = count
        compiled(*[_flat(a) if isinstance(a, Tensor) else a for a in args])

    return launch


def _flat(tensor: Tensor) -> np.ndarray:
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.view(torch.int16)
    return tensor.numpy(force=True).ravel()
