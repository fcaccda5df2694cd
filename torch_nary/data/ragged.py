"""Runs of unequal length, kept in flat arrays."""

import numpy as np


def pointers(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def expand(start: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For every element of the runs ``start[i] : start[i] + lengths[i]``: ``i``, and its index."""
    run = np.repeat(np.arange(len(start)), lengths)
    return run, np.arange(len(run)) + np.repeat(start - pointers(lengths)[:-1], lengths)
