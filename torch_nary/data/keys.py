"""64-bit keys for facts and queries.

A key is a sum of hashes, one per slot, so it ignores the slots' order and counts their repeats.
Among ten million facts, the chance that any two share a key is about three in a million.
"""

import numpy as np

_RELATION, _OPEN = -1, -2  # In place of an entity, whose ids are never negative.


def slot_keys(role: np.ndarray, entity: np.ndarray | int) -> np.ndarray:
    """A hash of each (role, entity), by the SplitMix64 finaliser."""
    z = ((role << 34) + entity + 3).view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        z ^= z >> np.uint64(shift)
        z *= np.uint64(factor)
    return z ^ (z >> np.uint64(31))


def fact_keys(
    relation: np.ndarray, ptr: np.ndarray, role: np.ndarray, entity: np.ndarray
) -> np.ndarray:
    """A key per fact: equal for the same relation and the same multiset of slots."""
    return slot_keys(relation, _RELATION) + np.add.reduceat(slot_keys(role, entity), ptr[:-1])


def query_keys(fact_key: np.ndarray, role: np.ndarray, entity: np.ndarray) -> np.ndarray:
    """The key of each fact with the slot (role, entity) opened."""
    return fact_key - slot_keys(role, entity) + slot_keys(role, _OPEN)
