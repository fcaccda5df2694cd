"""Runs of unequal length, kept in flat arrays."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

_SHUFFLED = 20_000_000  # The most elements that are listed in order to be dealt.


def pointers(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts, and where the last one ends."""
    ptr = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=ptr[1:])
    return ptr


def expand(start: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every element of the runs ``start[i] : start[i] + lengths[i]``: ``i``, and its index."""
    run = np.arange(len(start)).repeat(lengths)
    return run, np.arange(len(run)) + (start - pointers(lengths)[:-1])[run]


def distinct(ids: np.ndarray) -> np.ndarray:
    """``np.unique``, which hashes integers and is several times slower than this sort."""
    ids = np.sort(ids, axis=None)
    return ids[_run_starts(ids)]


def equal_runs(ordered: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each key's run starts and stops in an array that rises."""
    order, (start, stop) = keys.argsort(), np.empty((2, len(keys)), np.int64)
    keys = keys[order]  # Searches in rising order find most of their path in the cache.
    start[order], stop[order] = ordered.searchsorted(keys), ordered.searchsorted(keys, "right")
    return start, stop


def count_in(ordered: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """How often each key occurs in an array that rises."""
    start, stop = equal_runs(ordered, keys)
    return stop - start


def split_by(key: np.ndarray, values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each run of equal keys, and its values."""
    bounds = [*np.flatnonzero(_run_starts(key)).tolist(), len(key)]
    return ((int(key[a]), values[a:b]) for a, b in pairwise(bounds))


def deal(lengths: np.ndarray, sizes: Sequence[int], rng: np.random.Generator) -> list[np.ndarray]:
    """How many elements of each run fall in random parts of these ``sizes``, and in the rest."""
    if (total := lengths.sum()) <= max(len(lengths), _SHUFFLED):
        run = rng.permutation(np.arange(len(lengths)).repeat(lengths))
        parts = np.split(run, np.cumsum(sizes))
        return [np.bincount(part, minlength=len(lengths)) for part in parts]
    parts = []
    for size in sizes:  # Among this many elements, the sizes need not be exact.
        parts.append(rng.binomial(lengths, size / total))
        lengths, total = lengths - parts[-1], total - size
    return [*parts, lengths]


def _run_starts(key: np.ndarray) -> np.ndarray:
    starts = np.ones(len(key), bool)
    np.not_equal(key[1:], key[:-1], out=starts[1:])
    return starts
