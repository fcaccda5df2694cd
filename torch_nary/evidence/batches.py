"""Slots in batches of one role, for scores that start from that role's counts."""

from collections.abc import Iterator

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.data.ragged import split_by

_SCORES, _QUERIES = 1 << 21, 512  # The most per batch.


def batches_by_role(
    kb: KnowledgeBase, slots: np.ndarray
) -> Iterator[tuple[int, np.ndarray, list[np.ndarray]]]:
    """Each role among ``slots``, its candidates, and its slots in batches."""
    words, slots = kb.vocabulary, slots[kb.role[slots].argsort(kind="stable")]
    for role, group in split_by(kb.role[slots], slots):
        candidates = words.candidates[words.role_type[role]]
        size = np.clip(_SCORES // len(candidates), 1, _QUERIES)
        yield role, candidates, np.split(group, np.arange(size, len(group), size))
