"""Timing, and running a contender in a process of its own."""

import multiprocessing
import resource
import statistics
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import torch

MEMORY_CAP = 16 << 30

# `fit` returns after Ctrl-C, and such a model must not be measured.
warnings.filterwarnings("error", "Training was interrupted")


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The seconds of one call, until a GPU has finished too, and its result."""
    start, result = time.perf_counter(), work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start, result


def measure(work: Callable[[], Any], seconds: float = 3) -> float:
    """The median time of the calls that fill these seconds, and of at least three quick ones."""
    times = [timed(work)[0]]
    while sum(times) < seconds or (len(times) < 3 and sum(times) < 3 * seconds):
        times.append(timed(work)[0])
    return statistics.median(times)


def with_memory(work: Callable[[], Any]) -> tuple[float, int, Any]:
    """The seconds of one call, the bytes that it adds at its peak, and its result. Linux only."""

    def resident(field: str) -> int:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) << 10

    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
        before, (seconds, result) = torch.cuda.memory_allocated(), timed(work)
        return seconds, torch.cuda.max_memory_allocated() - before, result
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, (seconds, result) = resident("VmRSS:"), timed(work)
    return seconds, resident("VmHWM:") - before, result


def isolated(
    function: Callable[..., Any], *args: Any, seconds: int = 120, fork: bool = False
) -> Any:
    """The function's result from a new, capped process, or why there is none, as text.

    A ``fork`` starts at once, but is safe only while this process has computed nothing.
    """
    context = multiprocessing.get_context("fork" if fork else "spawn")
    (ours, theirs), threads = context.Pipe(), torch.get_num_threads()
    process = context.Process(target=_answer, args=(theirs, function, args, threads))
    process.start()
    theirs.close()
    try:
        return ours.recv() if ours.poll(seconds) else f"over {seconds} s"
    except EOFError:  # It has printed why.
        return "failed"
    finally:
        process.kill()
        process.join()


def _answer(pipe: Any, function: Callable[..., Any], args: tuple[Any, ...], threads: int) -> None:
    torch.set_num_threads(threads)  # A forked process starts with one.
    if not torch.cuda.is_available():  # CUDA reserves far more addresses than memory.
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    try:
        pipe.send(function(*args))
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "alloc" not in str(error):
            raise
        pipe.send("out of memory")


def header(*names: str) -> None:
    """Starts a Markdown table."""
    row(names)
    row(["---"] * len(names))


def row(cells: Iterable[Any]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
