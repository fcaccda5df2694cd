"""64-bit keys for facts and queries.

A key is a sum of hashes, one per slot, so it ignores the slots' order and counts their repeats.
Among ten million facts, the chance that any two share a key is about three in a million.
"""

import numpy as np

RELATION, OPEN = -1, -2  # In place of an entity, whose ids are never negative.


def slot_keys(role: np.ndarray, entity: np.ndarray | int) -> np.ndarray:
    """A hash of each (role, entity), by the SplitMix64 finaliser."""
    z = ((role << 34) + 3 + entity).view(np.uint64)
    z *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z ^= z >> np.uint64(shift)
        z *= np.uint64(factor)
    z ^= z >> np.uint64(31)
    return z


def fact_keys(
    relation: np.ndarray, ptr: np.ndarray, role: np.ndarray, entity: np.ndarray
) -> np.ndarray:
    """A key per fact: equal for the same relation and the same multiset of slots."""
    return slot_keys(relation, RELATION) + np.add.reduceat(slot_keys(role, entity), ptr[:-1])


class KeySet:
    """A table of the keys' last bits turns most others away, before any search."""

    def __init__(self, keys: np.ndarray) -> None:
        self._keys, self._mask = np.sort(keys), (8 << len(keys).bit_length()) - 1
        self._table = np.zeros(self._mask + 1, bool)
        self._table[keys.view(np.int64) & self._mask] = True

    def may_have(self, keys: np.ndarray) -> np.ndarray:
        """A mask of the keys that are in the set, and of at most one in eight of the others."""
        return self._table.take(keys.view(np.int64) & self._mask)

    def has(self, keys: np.ndarray) -> np.ndarray:
        """A mask of the keys, of any shape, that are in the set."""
        found = self.may_have(keys)
        maybe = keys[found]
        found[found] = self._keys.take(self._keys.searchsorted(maybe), mode="clip") == maybe
        return found
