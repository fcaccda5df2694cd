"""Runs of unequal length, kept in flat arrays."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np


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


def best_per_group(group: np.ndarray, score: np.ndarray, most: int) -> np.ndarray:
    """The indices of each group's ``most`` highest scores, by rising group and falling score."""
    order = np.lexsort((-score, group))
    ordered = group[order]
    return order[np.arange(len(order)) - ordered.searchsorted(ordered) < most]


def _run_starts(key: np.ndarray) -> np.ndarray:
    starts = np.ones(len(key), bool)
    np.not_equal(key[1:], key[:-1], out=starts[1:])
    return starts
