"""The kernels that choose each query's entities by PageRank, and list the facts among them."""

from typing import NamedTuple

import numba
import numpy as np

from torch_nary.ops.cpu.launch import kernel

_ONWARD = 0.8  # The share of its mass that an entity passes on.
_HOPS = 8
_FLOOR = 1 / 32  # The least mass that is passed along a fact, times the size of the subgraph.
_VISIBLE = 16  # A visible entity has this many times more of its facts read,
_SPREAD = 4  # and any entity this many times more for PageRank.


class Graph(NamedTuple):
    """The slots of some ``facts``: by fact, with their ``entity`` and ``role``, and by entity.

    Attributes:
        around: For each slot of each entity: its fact's first slot and end, the slot, and the fact.
            Entity ``e`` has the rows ``start[e]:start[e + 1]``.
        roles: In the same runs, the roles of an entity's slots, in rising order.
    """

    facts: int
    entity: np.ndarray
    role: np.ndarray
    start: np.ndarray
    around: np.ndarray
    roles: np.ndarray


class Queries(NamedTuple):
    """Query ``q`` sees ``entity[ptr[q]:ptr[q + 1]]``, and not its ``hidden`` fact, if it has one.

    Attributes:
        bounds: ``[queries, 2]``, the first slot and the end of that fact.
    """

    ptr: np.ndarray
    entity: np.ndarray
    open_role: np.ndarray
    hidden: np.ndarray
    bounds: np.ndarray


@kernel(nogil=True)
def select(
    graph: Graph,
    queries: Queries,
    seeds: np.ndarray,
    count: int,
    everything: bool,
    fan: int,
    part: np.ndarray,
    out: np.ndarray,
    out_rank: np.ndarray,
) -> None:
    """Lists the visible entities, and then up to ``count`` more: the seeds, and the nearest."""
    entities = len(graph.start) - 1
    rank, arriving = np.zeros(entities, np.float32), np.zeros(entities, np.float32)
    seen, taken = np.empty(entities + 1, np.int32), np.zeros(entities, np.bool_)
    for q in part:
        visible = queries.entity[queries.ptr[q] : queries.ptr[q + 1]]
        reached = _pagerank(graph, queries, q, _FLOOR / count, fan, rank, arriving, seen)
        size = _take(visible, taken, out[q], 0, out.shape[1])
        most = size + count
        size = _take(seeds[q], taken, out[q], size, most)
        rest = reached[~taken[reached]]
        room = most - size
        if 0 < room < len(rest):
            least = -np.partition(-rank[rest], room - 1)[room - 1]
            size = _take(rest[rank[rest] > least], taken, out[q], size, most)
            rest = rest[rank[rest] == least]
        size = _take(rest, taken, out[q], size, most)
        if everything:
            size = _take(np.arange(entities), taken, out[q], size, most)
        for k in range(size):
            out_rank[q, k], taken[out[q, k]] = rank[out[q, k]], False
        rank[reached] = 0


@kernel()
def _take(offered: np.ndarray, taken: np.ndarray, out: np.ndarray, size: int, most: int) -> int:
    for e in offered:
        if size < most and e >= 0 and not taken[e]:
            out[size], taken[e], size = e, True, size + 1
    return size


@kernel()
def _pagerank(
    graph: Graph,
    queries: Queries,
    q: int,
    floor: float,
    fan: int,
    rank: np.ndarray,
    arriving: np.ndarray,
    seen: np.ndarray,
) -> np.ndarray:
    """Adds up in ``rank`` the mass that passes each entity, and gives those that got some."""
    visible, count = queries.entity[queries.ptr[q] : queries.ptr[q + 1]], 0
    for e in visible:
        seen[count] = e
        count += rank[e] == 0
        rank[e] = arriving[e] = arriving[e] + 1 / len(visible)
    for hop in range(_HOPS):
        before = count
        for i in range(before):
            e = seen[i]
            if arriving[e] < floor:
                continue
            read = min(_degree(graph, queries, q, e), fan * (_SPREAD if hop else _VISIBLE))
            if not read or (hop and arriving[e] < floor * read):
                continue
            mass, arriving[e] = np.float32(_ONWARD * arriving[e] / read), 0
            for at in range(graph.start[e], graph.start[e + 1]):
                low, high, own, fact = graph.around[at]
                if fact == queries.hidden[q]:
                    continue
                gift = mass / np.float32(max(high - low - 1, 1))
                for s in range(np.uint32(low), np.uint32(high)):
                    if s != own:
                        other = np.uint32(graph.entity[s])
                        seen[np.uint32(count)] = other
                        count += rank[other] == 0
                        rank[other] += gift
                        arriving[other] += gift
                read -= 1
                if not read:
                    break
    arriving[seen[:count]] = 0
    return seen[:count]


@kernel(nogil=True)
def induce(
    graph: Graph,
    queries: Queries,
    n_id: np.ndarray,
    first: np.ndarray,
    fan: int,
    x: np.ndarray,
    visible: np.ndarray,
    part: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The (node, fact node, role) of each slot, and each fact node's fact.

    Query ``q`` has the nodes ``first[q]:first[q + 1]``. Also writes each node's degree and facts in
    the open role to ``x[:, 1:]``, and each visible slot's node to ``visible``.
    """
    node, taken = np.full(len(graph.start), -1, np.int32), np.zeros(graph.facts, np.bool_)
    reads = np.empty(first[part[-1] + 1] - first[part[0]] if len(part) else 0, np.int64)
    for q in part:
        for i in range(first[q], first[q + 1]):
            x[i, 1] = degree = _degree(graph, queries, q, n_id[i])
            x[i, 2] = _in_open_role(graph, queries, q, n_id[i])
            shown = n_id[i] in queries.entity[queries.ptr[q] : queries.ptr[q + 1]]
            reads[i - first[part[0]]] = min(degree, fan * (_VISIBLE if shown else 1))
    found, facts, slots = np.empty((reads.sum() + 1, 3), np.int32), 0, 0
    ends = np.empty(len(part), np.int64)
    for k, q in enumerate(part):
        nodes, begin = n_id[first[q] : first[q + 1]], facts
        node[nodes] = 0
        for i in range(first[q], first[q + 1]):
            read, at = reads[i - first[part[0]]], graph.start[n_id[i]]
            while read:
                low, high, _, fact = graph.around[np.uint32(at)]
                at += 1
                if fact != queries.hidden[q]:
                    read, inside = read - 1, 0
                    for s in range(np.uint32(low), np.uint32(high)):
                        inside += node[np.uint32(graph.entity[s])] + 1
                    if inside > 1 and not taken[fact]:
                        found[facts], taken[fact] = (low, high, fact), True
                        facts, slots = facts + 1, slots + inside
        node[nodes], taken[found[begin:facts, 2]], ends[k] = -1, False, facts

    out, slots, f = np.empty((3, slots), np.int64), 0, 0
    for k, q in enumerate(part):
        nodes = n_id[first[q] : first[q + 1]]
        node[nodes] = np.arange(first[q], first[q + 1])
        for v in range(queries.ptr[q], queries.ptr[q + 1]):
            visible[v] = node[queries.entity[v]]
        while f < ends[k]:
            for s in range(found[f, 0], found[f, 1]):
                if node[graph.entity[s]] >= 0:
                    out[0, slots], out[1, slots] = node[graph.entity[s]], f
                    out[2, slots], slots = graph.role[s], slots + 1
            f += 1
        node[nodes] = -1
    return out, found[:facts, 2].astype(np.int64)


@numba.njit(forceinline=True)
def _degree(graph: Graph, queries: Queries, q: int, entity: int) -> int:
    degree = graph.start[entity + 1] - graph.start[entity]
    for s in range(queries.bounds[q, 0], queries.bounds[q, 1]):
        degree -= graph.entity[s] == entity
    return degree


@numba.njit(forceinline=True)
def _in_open_role(graph: Graph, queries: Queries, q: int, entity: int) -> int:
    roles, role = graph.roles[graph.start[entity] : graph.start[entity + 1]], queries.open_role[q]
    count = np.searchsorted(roles, role, "right") - np.searchsorted(roles, role)
    for s in range(queries.bounds[q, 0], queries.bounds[q, 1]):
        count -= graph.entity[s] == entity and graph.role[s] == role
    return count
