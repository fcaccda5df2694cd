"""Compiled routines on NumPy arrays of ids: sorting, grouping and selecting."""

import numpy as np

from torch_nary.ops.cpu.launch import kernel

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The ``ptr``, ``node`` and ``edge`` of a :class:`~torch_nary.ops.plan.Links`."""


@kernel()
def counting_sort(keys: np.ndarray, num_keys: int) -> tuple[np.ndarray, np.ndarray]:
    """The stable order of ``keys``, and where each key's run starts in it."""
    ptr = np.zeros(num_keys + 1, np.int64)
    for key in keys:
        ptr[key + 1] += 1
    ptr = ptr.cumsum()
    cursor = ptr[:-1].copy()
    order = np.empty(len(keys), np.int64)
    for i, key in enumerate(keys):
        order[cursor[key]] = i
        cursor[key] += 1
    return order, ptr


@kernel()
def columns_in_runs(
    start: np.ndarray, stop: np.ndarray, ids: np.ndarray, column: np.ndarray, but: np.ndarray
) -> np.ndarray:
    """``[2, P]``: each ``q`` with the columns of ``ids[start[q]:stop[q]]``, apart from ``but[q]``.

    An id whose column is negative has none.
    """
    pairs, count = np.empty((2, (stop - start).sum() + 1), np.int64), 0
    for q in range(len(start)):
        for i in ids[start[q] : stop[q]]:
            pairs[0, count], pairs[1, count] = q, column[i]
            count += (column[i] >= 0) & (i != but[q])
    return pairs[:, :count]


@kernel()
def top(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of up to ``count`` positive values, largest first. Earlier ones win ties."""
    best, at = np.zeros(count, values.dtype), np.zeros(count, np.int64)
    least = best[-1]
    for i in range(len(values)):
        if values[i] > least:
            k = count - 1
            while k and best[k - 1] < values[i]:
                best[k], at[k] = best[k - 1], at[k - 1]
                k -= 1
            best[k], at[k] = values[i], i
            least = best[-1]
    return at[: np.count_nonzero(best)]


@kernel()
def span(ids: np.ndarray) -> tuple[int, int]:
    """The least and the greatest id. On a few ids it is several times quicker than NumPy."""
    low = high = ids[0]
    for i in range(len(ids)):
        low, high = min(low, ids[i]), max(high, ids[i])
    return low, high


@kernel()
def group_edges(
    ends: np.ndarray, role: np.ndarray, num_sources: int, num_targets: int, num_roles: int
) -> tuple[bool, np.ndarray, np.ndarray, np.ndarray, Arrays, Arrays]:
    """The attributes of a ``Plan``, and the links to the pairs' own and other nodes."""
    order, ptr = counting_sort(role, num_roles)
    by_source = _pairs(ends[0], num_sources, order, ptr)
    by_target = _pairs(ends[1], num_targets, order, ptr)
    at_source = len(by_source[1]) <= len(by_target[1])
    pair, node, first = by_source if at_source else by_target
    edge, edge_ptr = counting_sort(pair, len(node))
    other = np.empty_like(edge)
    for k in range(len(edge)):
        other[k] = ends[1 if at_source else 0, edge[k]]
    used, count = np.empty(num_roles, np.int64), 0
    for r in range(num_roles):
        if first[r + 1] > first[r]:
            used[count], first[count + 1], count = r, first[r + 1], count + 1
    near = (np.arange(len(node) + 1), node, edge[:0])
    return at_source, used[:count], first[: count + 1], by_target[0], near, (edge_ptr, other, edge)


@kernel()
def _pairs(
    node: np.ndarray, num_nodes: int, order: np.ndarray, ptr: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge's pair, each pair's node, and each role's first pair, from the edges by role."""
    pair, pair_node, first = np.empty_like(order), np.empty_like(order), np.zeros_like(ptr)
    latest = np.full(num_nodes, -1)
    total = 0
    for r in range(len(ptr) - 1):
        for edge in order[ptr[r] : ptr[r + 1]]:
            if latest[node[edge]] < first[r]:
                latest[node[edge]], pair_node[total] = total, node[edge]
                total += 1
            pair[edge] = latest[node[edge]]
        first[r + 1] = total
    return pair, pair_node[:total].copy(), first
