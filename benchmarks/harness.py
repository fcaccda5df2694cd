"""Timing, and running a contender in a process of its own."""

import multiprocessing
import resource
import statistics
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

MEMORY_CAP = 16 << 30

# `fit` returns after Ctrl-C, and such a model must not be measured.
warnings.filterwarnings("error", "Training was interrupted")


def measure(work: Callable[[], Any], seconds: float = 3) -> tuple[float, float]:
    """The time of the first call, and the median of at least three later ones."""
    times: list[float] = []
    while len(times) < 4 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return times[0], statistics.median(times[1:])


def added_memory(work: Callable[[], Any]) -> int:
    """How far one call raises the resident size, in bytes. Linux only."""

    def read(field: str) -> int:
        return int(Path("/proc/self/status").read_text().split(field)[1].split()[0]) << 10

    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = read("VmRSS:")
    work()
    return read("VmHWM:") - before


def isolated(function: Callable[..., Any], *args: Any, seconds: int = 120) -> Any:
    """The function's result from a new, capped process, or why there is none, as text."""
    cap = (resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    with multiprocessing.get_context("spawn").Pool(1, resource.setrlimit, cap) as pool:
        try:
            return pool.apply_async(function, args).get(seconds)
        except multiprocessing.TimeoutError:
            return f"over {seconds} s"
        except (MemoryError, RuntimeError) as error:
            if isinstance(error, RuntimeError) and "alloc" not in str(error):
                raise
            return f"over {MEMORY_CAP >> 30} GB"


def header(*names: str) -> None:
    """Starts a Markdown table."""
    row(names)
    row(["---"] * len(names))


def row(cells: Iterable[Any]) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
