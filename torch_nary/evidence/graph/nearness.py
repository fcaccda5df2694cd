"""Counting the facts that are near a candidate fact in time, or in another value that it has."""

import numba
import numpy as np

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.data.ragged import equal_runs
from torch_nary.evidence.hashing import mix
from torch_nary.ops import cpu

_WINDOWS = np.array([0, 1, 3, 10, 30, 100])  # In distinct values, of every 365 or fewer.
_GROUPS, _PAIR = 7, 1
_PLACES = (1 << 24) - 1  # The low bits of a key, which hold a value's place in its type's order.

NEARNESS = _GROUPS * (len(_WINDOWS) + 1)
"""The features of a candidate."""


class NearnessIndex:
    """The facts that have a value beside two entities, by who takes part and then by that value.

    Of a longer fact, the entities in its two lowest roles count, and the value in its lowest one.
    """

    def __init__(self, kb: KnowledgeBase) -> None:
        self._kb, vocabulary = kb, kb.vocabulary
        seen = np.bincount(kb.entity, minlength=kb.num_entities) > 0
        self._values = {
            k: vocabulary.coordinates[e[seen[e]]] for k, e in vocabulary.in_order.items()
        }
        self._place = np.full(kb.num_entities, -1)
        self._width = np.ones(len(vocabulary.types), np.int64)
        for kind, own in vocabulary.in_order.items():
            self._place[own] = self._values[kind].searchsorted(vocabulary.coordinates[own])
            self._width[kind] = max(len(self._values[kind]) // 365, 1)
        self._own = self._keys_of(*self._three(kb.fact, kb.role, kb.entity, len(kb)))
        self._entry = np.flatnonzero(self._own)
        self._entry = self._entry[self._own.ravel()[self._entry].argsort(kind="stable")]
        self._keys = self._own.ravel()[self._entry]

    def features(self, queries: QueryBatch, entity: np.ndarray, leave_one_out: bool) -> np.ndarray:
        """``[queries, k, NEARNESS]``: 1 plus the facts in each window around each candidate's fact.

        The groups are the facts of the same two entities in these roles, in any, and in this order;
        and those of each entity, in its role and in any. A last window looks only backwards.
        """
        keys, kind = self._candidates(queries, entity)
        own = self._own[queries.fact] if leave_one_out else np.zeros((len(queries), 0), np.int64)
        return _count(self._keys, keys, own, self._width[kind])

    def meetings(self, queries: QueryBatch, entity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest fact of each candidate's two entities, or −1; and how much later it is."""
        keys, kind = self._candidates(queries, entity)
        wanted, coordinates = keys[..., _PAIR], self._kb.vocabulary.coordinates
        fact, gap = np.full(entity.shape, -1), np.zeros(entity.shape)
        given = np.full(len(queries), np.nan)
        query, _, value = queries.given_values()
        given[query[::-1]] = value[::-1]
        start, stop = equal_runs(self._keys & ~_PLACES, (wanted & ~_PLACES).ravel())
        for i in np.flatnonzero(stop > start).tolist():
            q, j = divmod(i, entity.shape[1])
            asked = np.nan_to_num(coordinates[entity[q, j]], nan=given[q])
            gaps = self._values[kind[q]][self._keys[start[i] : stop[i]] & _PLACES] - asked
            at = abs(gaps).argmin()
            if (
                abs((self._keys[start[i] + at] & _PLACES) - (wanted[q, j] & _PLACES))
                <= 10 * self._width[kind[q]]
            ):
                fact[q, j], gap[q, j] = self._entry[start[i] + at] // _GROUPS, gaps[at]
        return fact, gap

    def _candidates(self, queries: QueryBatch, entity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The keys of the candidates' facts, ``[queries, k, groups]``; and each type of value."""
        queries, count, stand_in = (
            queries.with_nearest_values(),
            len(queries),
            self._kb.num_entities,
        )
        owner = np.r_[queries.query, np.arange(count)]
        asked = np.r_[queries.entity, np.full(count, stand_in)]
        role, three = self._three(owner, np.r_[queries.role, queries.open_role], asked, count)
        three = np.where(three[:, None] == stand_in, entity[..., None], three[:, None])
        keys = self._keys_of(role.repeat(entity.shape[1], 0), three.reshape(-1, 3))
        return keys.reshape(*entity.shape, _GROUPS), self._kb.vocabulary.role_type[role[:, 2]]

    def _three(
        self, owner: np.ndarray, role: np.ndarray, entity: np.ndarray, count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """``[count, 3]``: the roles and the entities of two slots and of a value's, or −1."""
        measured, slots = self._kb.vocabulary.measured[role], np.full((count, 3), -1)
        for mask, first, size in ((~measured, 0, 2), (measured, 2, 1)):
            own = np.flatnonzero(mask)
            own = own[np.lexsort((role[own], owner[own]))]
            rank = np.arange(len(own)) - owner[own].searchsorted(owner[own])
            slots[owner[own[rank < size]], first + rank[rank < size]] = own[rank < size]
        return np.append(role, -1)[slots], np.append(entity, -1)[slots]

    def _keys_of(self, role: np.ndarray, entity: np.ndarray) -> np.ndarray:
        place = np.where((entity >= 0).all(1), self._place[entity[:, 2]], -1)
        return _keys(role, entity, self._kb.vocabulary.role_type[role[:, 2]], place)


@cpu.kernel(nogil=True)
def _keys(role: np.ndarray, entity: np.ndarray, kind: np.ndarray, place: np.ndarray) -> np.ndarray:
    """``[facts, groups]``: a hash of each group, over the value's place. With no place, it is 0."""
    keys = np.zeros((len(role), _GROUPS), np.int64)
    for i in np.flatnonzero(place >= 0):
        a, b, seed = entity[i, 0], entity[i, 1], mix(kind[i], 0)
        first, second = mix(mix(seed, a), role[i, 0]), mix(mix(seed, b), role[i, 1])
        pairs = (
            mix(first, second),
            mix(mix(seed + 1, min(a, b)), max(a, b)),
            mix(mix(seed + 2, a), b),
        )
        for g, key in enumerate((*pairs, first, second, mix(seed + 3, a), mix(seed + 3, b))):
            keys[i, g] = key & ~_PLACES | min(place[i], _PLACES)
    return keys


@numba.njit(inline="always")
def _around(key: int, window: int, width: int) -> tuple[int, int]:
    """The least and the greatest key of a window."""
    place = key & _PLACES
    if window == len(_WINDOWS):
        return key - min(10 * width, place), key - 1
    reach = _WINDOWS[window] * width
    return key - min(reach, place), key + min(reach, _PLACES - place)


@cpu.kernel(nogil=True)
def _count(keys: np.ndarray, wanted: np.ndarray, own: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Counts ``keys`` around the ``wanted`` ones, but for each query's ``own``."""
    windows = len(_WINDOWS) + 1
    out = np.ones((*wanted.shape[:2], NEARNESS), np.float32)
    for q, j, g in np.ndindex(wanted.shape):
        key, counts = wanted[q, j, g], out[q, j, g * windows :]
        if j and key == wanted[q, j - 1, g]:
            counts[:windows] = out[q, j - 1, g * windows : (g + 1) * windows]
            continue
        least, greatest = _around(key, windows - 2, width[q])
        run = keys[np.searchsorted(keys, least) :]
        if not key or not len(run) or run[0] > greatest:
            continue
        run = run[: np.searchsorted(run, greatest, "right")]
        for w in range(windows):
            least, greatest = _around(key, w, width[q])
            counts[w] += np.searchsorted(run, greatest, "right") - np.searchsorted(run, least)
            for mine in own[q]:
                counts[w] -= least <= mine <= greatest
    return out
