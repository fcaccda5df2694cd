"""How well a candidate's other roles go with the open one, which stands in for its type."""

import numba
import numpy as np

from torch_nary.evidence.graph.fact_index import WalkGraph, WalkQueries, slots_in_role
from torch_nary.ops import cpu

AFFINITIES = 4
_HOLDERS = 512  # The most entities of the open role whose other roles are counted.


@cpu.kernel(nogil=True)
def affinities(
    graph: WalkGraph, queries: WalkQueries, part: np.ndarray, entity: np.ndarray, out: np.ndarray
) -> None:
    """Fills ``out[q, k]`` for the ``k``-th ``entity`` of each query ``q`` in ``part``.

    Each of its other roles has a share of other entities that also have the open role. The figures
    are the largest, the least and the geometric mean of these shares, and 1 more than their number.
    """
    holders = np.diff(graph.role_start)
    both, role, step = np.zeros(len(holders), np.float32), -1, 1
    for i, q in enumerate(part):
        if queries.open_role[q] != role:
            role, both[:] = queries.open_role[q], 0
            step = holders[role] // _HOLDERS + 1
            for pair in graph.by_role[graph.role_start[role] : graph.role_start[role + 1] : step]:
                _count(graph, graph.pairs[pair] >> 32, both, step)
        # An answer that has the open role only in its hidden fact must not count for the others.
        gone = queries.hidden[q] >= 0 and step == 1
        gone = gone and len(slots_in_role(graph, queries.answer[q], role)) == 1
        if gone:
            _count(graph, queries.answer[q], both, -1)
        for k, e in enumerate(entity[i]):
            own = len(slots_in_role(graph, e, role)) > 0 and not (gone and e == queries.answer[q])
            largest, least, logs, count = 1e-3, 1.0, 0.0, 0
            for pair in range(graph.first_pair[e], graph.first_pair[e + 1]):
                other = graph.pairs[pair] & 0xFFFFFFFF
                if other != role:
                    share = (max(both[other] - own, 0) + 0.05) / (holders[other] + 1)
                    largest, least = max(largest, share), min(least, share)
                    logs, count = logs + np.log(np.float32(share)), count + 1
            out[q, k, 0], out[q, k, 1] = largest, least
            out[q, k, 2], out[q, k, 3] = np.exp((logs - 3) / (count + 1)), count + 1
        if gone:
            _count(graph, queries.answer[q], both, 1)


@numba.njit(inline="always")
def _count(graph: WalkGraph, entity: int, both: np.ndarray, weight: int) -> None:
    for pair in range(graph.first_pair[entity], graph.first_pair[entity + 1]):
        both[graph.pairs[pair] & 0xFFFFFFFF] += weight
