"""NodePiece's tokens: anchors, each entity's nearest ones, and its commonest roles."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numba
import numpy as np

from torch_nary.files import replacing
from torch_nary.ops import cpu
from torch_nary.ops.cpu.indexing import counting_sort, top

FAR = 27
"""The distance of a missing anchor. The search stops short of it."""

_VERSION = 1  # Of the method, for the cache's keys.


class Slots(NamedTuple):
    """A graph: each slot's entity, fact and role."""

    entity: np.ndarray
    fact: np.ndarray
    role: np.ndarray
    num_entities: int


class Tokens(NamedTuple):
    """A row per entity. Missing anchors and roles have the id after the last one."""

    anchors: np.ndarray
    distances: np.ndarray
    roles: np.ndarray


def find_tokens(
    slots: Slots, num_anchors: int, num_roles: int, k: int, m: int, seed: int, cache: Path | None
) -> Tokens:
    """The ``k`` nearest anchors and ``m`` roles of every entity. A bad cache costs only time."""
    if cache:
        settings = (_VERSION, slots.num_entities, num_anchors, num_roles, k, m, seed)
        key = hashlib.sha256(repr(settings).encode())
        for array in slots[:3]:
            key.update(array.data)
        path = cache / f"tokens-{key.hexdigest()[:32]}.npz"
        unreadable = suppress(OSError, EOFError, ValueError, BadZipFile)
        with unreadable, path.open("rb") as file, np.load(file) as saved:
            return Tokens(*saved.values())
        tokens = find_tokens(slots, num_anchors, num_roles, k, m, seed, None)
        with suppress(OSError), replacing(path) as temporary, temporary.open("wb") as out:
            np.savez(out, *tokens)
        return tokens

    tokens = _blank(slots.num_entities, k, m, num_anchors, num_roles)
    chosen = choose_anchors(slots, num_anchors, seed)
    tokens.anchors[chosen, :1], tokens.distances[chosen, :1] = np.arange(len(chosen))[:, None], 0
    _spell(tokens, slots, np.unique(slots.entity), num_roles)
    return tokens


def extend_tokens(
    known: Tokens, slots: Slots, num_anchors: int, num_roles: int
) -> tuple[np.ndarray, Tokens]:
    """The entities of ``slots`` that have no tokens in ``known``, and their tokens."""
    k, m = known.anchors.shape[1], known.roles.shape[1]
    tokens = _blank(max(slots.num_entities, len(known.roles)), k, m, num_anchors, num_roles)
    for array, old in zip(tokens, known, strict=True):
        array[: len(old)] = old
    new = np.unique(slots.entity)
    new = new[(tokens.distances[new] == FAR).all(1) & (tokens.roles[new] == num_roles).all(1)]
    _spell(tokens, slots, new, num_roles)
    return new, Tokens(*(array[new] for array in tokens))


def choose_anchors(slots: Slots, count: int, seed: int) -> np.ndarray:
    """Up to ``count`` distinct entities with facts: 40% by degree, 40% by PageRank, 20% by lot."""
    degree = np.bincount(slots.entity, minlength=slots.num_entities)
    merits = (degree, _page_rank(slots.entity, slots.fact, degree))
    lot = np.random.default_rng(seed).random(len(degree))
    chosen = np.empty(0, np.int64)
    for merit, share in zip((*merits, lot), (0.4, 0.8, 1), strict=True):
        order = np.argsort(-merit, kind="stable")
        order = order[(degree[order] > 0) & ~np.isin(order, chosen)]
        chosen = np.concatenate([chosen, order[: round(share * count) - len(chosen)]])
    return chosen


def _blank(entities: int, k: int, m: int, num_anchors: int, num_roles: int) -> Tokens:
    return Tokens(
        np.full((entities, k), num_anchors, np.int32),
        np.full((entities, k), FAR, np.uint8),
        np.full((entities, m), num_roles, np.int32),
    )


def _spell(tokens: Tokens, slots: Slots, entities: np.ndarray, num_roles: int) -> None:
    """Fills in the tokens of ``entities``, by a breadth-first search from all anchors at once."""
    # An entity looks first at its facts with the rarest partners, which say most about it.
    crowd = np.bincount(slots.fact, np.bincount(slots.entity)[slots.entity])
    by_fact, fact_ptr = counting_sort(slots.fact, len(crowd))
    order = np.argsort(crowd[slots.fact], kind="stable")
    by_entity, ptr = counting_sort(slots.entity[order], len(tokens.roles))
    order = order[by_entity]
    _commonest(entities, ptr, slots.role[order], num_roles, tokens.roles)
    graph = (ptr, slots.fact[order], fact_ptr, slots.entity[by_fact])
    for distance in range(1, FAR):
        entities = entities[(tokens.distances[entities, -1:] == FAR).any(1)]
        _adopt(entities, *graph, distance, tokens.anchors, tokens.distances)


@cpu.kernel()
def _page_rank(entity: np.ndarray, fact: np.ndarray, degree: np.ndarray) -> np.ndarray:
    """For a walk that goes to one of an entity's facts, and on to another of that fact's slots."""
    arity, rank = np.bincount(fact), np.ones(len(degree))
    for _ in range(20):
        sent, held = rank / np.maximum(degree, 1), np.zeros(len(arity))
        for slot in range(len(fact)):
            held[fact[slot]] += sent[entity[slot]]
        rank = np.full(len(degree), 0.15)
        for slot in range(len(fact)):
            e, f = entity[slot], fact[slot]
            rank[e] += 0.85 * (held[f] - sent[e]) / max(arity[f] - 1, 1)
    return rank


@cpu.kernel("entities:int[n] ptr:int[all+1] role:int[slots] -> out:int[all,m]", parallel=True)
def _commonest(
    entities: np.ndarray, ptr: np.ndarray, role: np.ndarray, num_roles: int, out: np.ndarray
) -> None:
    for i in numba.prange(len(entities) if out.shape[1] else 0):
        e = entities[i]
        own = np.sort(role[ptr[e] : ptr[e + 1]])
        count = np.zeros(len(own), np.int64)
        for r in own[own < num_roles]:
            count[np.searchsorted(own, r)] += 1
        best = np.sort(own[top(count, out.shape[1])])
        for j in range(len(best)):
            out[e, j] = best[j]


@cpu.kernel(
    "entities:int[n] ptr:int[all+1] fact:int[slots] fact_ptr:int[bounds] member:int[slots] "
    "-> anchors:int[all,k] distances:int[all,k]",
    parallel=True,
)
def _adopt(
    entities: np.ndarray,
    ptr: np.ndarray,
    fact: np.ndarray,
    fact_ptr: np.ndarray,
    member: np.ndarray,
    distance: int,
    anchors: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Each entity takes the anchors that its neighbours have one step nearer, while it has room.

    A thread may read a row that another is writing, but only at the nearer distance.
    """
    k = anchors.shape[1]
    for i in numba.prange(len(entities)):
        e, count = entities[i], 0
        while distances[e, count] < FAR:
            count += 1
        for f in fact[ptr[e] : ptr[e + 1]]:
            for other in member[fact_ptr[f] : fact_ptr[f + 1]]:
                for j in range(k):
                    if count < k and distances[other, j] == distance - 1:
                        anchor, place = anchors[other, j], 0
                        while place < count and anchors[e, place] != anchor:
                            place += 1
                        if place == count:
                            anchors[e, count], distances[e, count] = anchor, distance
                            count += 1
            if count == k:
                break
