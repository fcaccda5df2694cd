"""How a role-typed graph is multiplied: worked out once per graph, and kept while it lives."""

import weakref
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from torch_nary.ops import cpu
from torch_nary.ops.sparse import Arrays, Links, counting_sort


class Plan:
    """Edges grouped into distinct (role, node) pairs, sorted by role.

    The nodes are the sources or the targets, whichever gives fewer pairs, because each pair
    costs one vector-matrix product. The other side carries the edges and their weights.

    Attributes:
        used_roles: The roles that have edges.
        ptr: Where the pairs of each of those start.
        source: The links from the pairs to the sources.
        target: The links from the pairs to the targets.
        target_pair: For each edge, an id below the number of edges for its (role, target).
    """

    def __init__(self, edge_index: Tensor, role: Tensor, size: tuple[int, int, int]) -> None:
        self.size, self.device = size, role.device
        self._copies = [t.numpy().copy() if t.is_cpu else t.clone() for t in (edge_index, role)]
        ends, roles = (
            np.ascontiguousarray(t if isinstance(t, np.ndarray) else t.cpu().numpy(), np.int64)
            for t in self._copies
        )
        if len(roles):
            _check_spans([_span(ids) for ids in (*ends, roles)], size)
        self.pairs_at_source, self.used_roles, self.ptr, self.target_pair, near, far = _group(
            ends, roles, *size
        )
        source, target = (near, far) if self.pairs_at_source else (far, near)
        self.source = Links(source, size[0], self.device)
        self.target = Links(target, size[1], self.device)
        self._groups = {"mean": self.target_pair, "degree": ends[1]}
        self._shares: dict[tuple[str, torch.dtype], Tensor] = {}

    def share(self, aggr: str, dtype: torch.dtype) -> Tensor:
        """For each edge, one over the number of edges that ``aggr`` averages it with."""
        if (aggr, dtype) not in self._shares:
            group = self._groups[aggr] if aggr in self._groups else np.arange(len(self.target_pair))
            share = 1 / np.bincount(group)[group]
            self._shares[aggr, dtype] = torch.from_numpy(share).to(self.device, dtype)
        return self._shares[aggr, dtype]

    def tensor(self, array: np.ndarray) -> Tensor:
        """An array on the edges' device."""
        return torch.from_numpy(array).to(self.device)

    def each_pair(self) -> Links:
        """The links from the pairs to themselves."""
        ids = np.arange(self.ptr[-1] + 1)
        return Links((ids, ids[:-1], ids[:0]), len(ids) - 1, self.device)

    def fits(self, edge_index: Tensor, role: Tensor, size: tuple[int, int, int]) -> bool:
        """Compares contents, because a version counter misses writes made through NumPy."""
        return (size, role.device) == (self.size, self.device) and all(
            np.array_equal(copy, t.numpy()) if isinstance(copy, np.ndarray) else copy.equal(t)
            for copy, t in zip(self._copies, (edge_index, role), strict=True)
        )


_plans: dict[int, tuple[Plan, weakref.ref[Tensor]]] = {}


def plan_for(edge_index: Tensor, role: Tensor, size: tuple[int, int, int]) -> Plan:
    """The plan for these edges. ``size`` counts the sources, the targets and the roles."""
    key, plans = id(edge_index), _plans
    entry = plans.get(key)
    if entry is None or not entry[0].fits(edge_index, role, size):
        watch = weakref.ref(edge_index, lambda _: plans.pop(key, None))
        entry = plans[key] = Plan(edge_index, role, size), watch
    return entry[0]


def check_edges(ids: Tensor, size: tuple[int, int, int]) -> None:
    """Refuses edges ``[3, E]`` whose source, target or role does not exist."""
    if ids.numel():
        _check_spans(torch.stack(ids.aminmax(dim=1), 1).tolist(), size)


def _check_spans(spans: Sequence[Sequence[int]], size: tuple[int, int, int]) -> None:
    for name, (low, high), bound in zip(("source", "target", "role"), spans, size, strict=True):
        if low < 0 or high >= bound:
            raise IndexError(
                f"Found {name} ids from {low} to {high}, "
                f"but there are {bound} {name}s, numbered from 0."
            )


@cpu.kernel()
def _span(ids: np.ndarray) -> tuple[int, int]:
    """Several times quicker than NumPy on a few ids."""
    low = high = ids[0]
    for i in range(len(ids)):
        low, high = min(low, ids[i]), max(high, ids[i])
    return low, high


@cpu.kernel()
def _group(
    ends: np.ndarray, role: np.ndarray, num_sources: int, num_targets: int, num_roles: int
) -> tuple[bool, np.ndarray, np.ndarray, np.ndarray, Arrays, Arrays]:
    """The attributes of a :class:`Plan`, and the links to the pairs' own and other nodes."""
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


@cpu.kernel()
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
