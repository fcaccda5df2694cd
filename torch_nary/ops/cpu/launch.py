"""Compiling Numba kernels, and running them safely from any thread and in forked processes."""

import inspect
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, lru_cache, update_wrapper
from typing import Any, TypeVar

import numba
import numpy as np
import torch
from numba.core.compiler_lock import global_compiler_lock
from torch import Tensor

from torch_nary.ops.cpu.cache import compile_cached
from torch_nary.ops.shapes import match_shapes, operands

Task = TypeVar("Task")
Result = TypeVar("Result")

# The dtypes of each kind of operand. Those of a kind other than "int" must also be the same.
_DTYPES = {
    "float": ("float32", "float64"),
    "single": ("float32",),
    "short": ("float32", "bfloat16"),
    "int": ("uint8", "int8", "int16", "int32", "int64"),
}
_workqueue = threading.Lock()  # That threading layer aborts if two threads enter it.
_caller = threading.local()  # Numba counts threads for each calling thread.
_threads_lost = False  # Whether this process was forked from one in which Numba had threads.


def kernel(signature: str = "", **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """``numba.njit(**options)``, cached on disk for as long as the code it may call is unchanged.

    With ``parallel=True`` or a ``signature`` the result is a :class:`Launcher`, to be called from
    Python. Otherwise other kernels may call it too.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        if signature or options.get("parallel"):
            return Launcher(function, signature, {"nogil": True} | options)
        return compile_cached(function, options)

    return decorate


class Launcher:
    """Calls a kernel with tensors, after checking them against its signature.

    :mod:`torch_nary.ops.shapes` describes signatures. An integer argument that is named as a
    dimension must equal it. The kernel sees each tensor as a flat array, and a NumPy array as it
    is. Arguments are positional.
    """

    def __init__(self, function: Callable[..., Any], signature: str, options: dict[str, Any]):
        update_wrapper(self, function)
        self.signature, self._function, self._options = signature, function, options
        self._compiled = compile_cached(function, options)
        names, arrays = list(inspect.signature(function).parameters), operands(signature)
        dims = {f for a in arrays for dim in a.dims for f in dim.replace("+", "*").split("*")}
        self._arrays = [names.index(a.name) for a in arrays]
        self._written = [(a.name, names.index(a.name)) for a in arrays if a.written]
        self._sizes = [(name, i) for i, name in enumerate(names) if name in dims]

    def __call__(self, *args: Any) -> Any:
        arrays, flat = [args[i] for i in self._arrays], list(args)
        sizes = tuple([(name, args[i]) for name, i in self._sizes])
        match_shapes(self.signature, tuple([a.shape for a in arrays]), sizes)
        _match_dtypes(self.signature, tuple([a.dtype for a in arrays]))
        for name, i in self._written:  # Any other tensor would be copied, and the result lost.
            if isinstance(out := args[i], Tensor) and not (out.is_cpu and out.is_contiguous()):
                raise ValueError(f"{name} is written, so it must be contiguous and on the CPU.")
        for i, array in zip(self._arrays, arrays, strict=True):
            if type(array) is not np.ndarray:
                flat[i] = _flat(array)
        if _threads_lost:
            return self._serial(*flat)
        with _threading_layer():
            return self._compiled(*flat)

    @cached_property
    def _serial(self) -> Any:
        """The kernel without threads. GNU OpenMP kills a forked process that enters it at all."""
        return compile_cached(self._function, self._options | {"parallel": False})


def threads() -> int:
    """The number of threads that kernels use: PyTorch's, so that one setting governs both."""
    return min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS)


def in_threads(function: Callable[[Task], Result], tasks: Sequence[Task]) -> list[Result]:
    """Maps a function that releases the interpreter's lock over tasks of unequal size."""
    if len(tasks) == 1 or threads() == 1:
        return list(map(function, tasks))
    with ThreadPoolExecutor(threads()) as pool:  # One that was kept would not survive a fork.
        return list(pool.map(function, tasks))


def _threading_layer() -> AbstractContextManager[Any]:
    """Gives Numba this thread's count. Returns what to hold while a threaded kernel runs."""
    if (count := torch.get_num_threads()) != getattr(_caller, "threads", None):
        with global_compiler_lock:  # So that no fork sees the layer half started.
            numba.set_num_threads(threads())
        if torch.get_num_threads() != count:  # Numba's start-up resets a shared OpenMP runtime.
            torch.set_num_threads(count)
        _caller.guard = _workqueue if numba.threading_layer() == "workqueue" else nullcontext()
        _caller.threads = count
    return _caller.guard


@lru_cache(maxsize=256)
def _match_dtypes(signature: str, dtypes: tuple[Any, ...]) -> None:
    first: dict[str, tuple[str, str]] = {}
    for (name, kind, *_), dtype in zip(operands(signature), dtypes, strict=True):
        dtype = str(dtype).removeprefix("torch.")
        if dtype not in _DTYPES[kind]:
            raise ValueError(f"{name} must be {' or '.join(_DTYPES[kind])}, not {dtype}.")
        other, expected = first.setdefault(kind, (name, dtype))
        if dtype != expected and kind != "int":
            raise ValueError(f"{name} is {dtype}, but {other} is {expected}.")


def _flat(tensor: Tensor) -> np.ndarray:
    if tensor.dtype == torch.bfloat16:
        tensor = tensor.view(torch.int16)
    return tensor.numpy(force=True).ravel()


def _enter_child() -> None:
    """A fork copies no threads, and PyTorch's OpenMP would wait for the parent's for ever."""
    global _threads_lost
    global_compiler_lock.release()
    torch.set_num_threads(1)
    try:
        _threads_lost = bool(numba.threading_layer())
    except ValueError:  # Numba has not started any.
        _threads_lost = False


if hasattr(os, "register_at_fork"):
    # A child could never compile if another thread held the compiler's lock during the fork.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=_enter_child,
    )
