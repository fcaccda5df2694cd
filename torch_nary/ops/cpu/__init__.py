"""The Numba kernels, and what compiles, caches and launches them."""

from torch_nary.ops.cpu.host import compiled_for, empty, supports
from torch_nary.ops.cpu.launch import in_threads, kernel, threads

__all__ = ["compiled_for", "empty", "in_threads", "kernel", "supports", "threads"]
