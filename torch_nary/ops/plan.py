"""The grouping of a graph's edges by role and node, made once and kept while the graph lives."""

import weakref
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from torch_nary.ops.cpu.indexing import Arrays, group_edges, span


class Links:
    """Links pair ``p`` to the nodes ``node[ptr[p]:ptr[p + 1]]``, among ``size`` nodes.

    Link ``k`` has the weight of the edge ``edge[k]``, or 1 if ``edge`` is empty.
    """

    def __init__(self, arrays: Arrays, size: int, device: torch.device) -> None:
        self.arrays, self.size, self._device = arrays, size, device

    def gather(self, x: Tensor, edge_weight: Tensor) -> Tensor:
        """A row per pair, from a row per node."""
        pair, node, _ = self.tensors
        return self._add(x, node, pair, len(self.arrays[0]) - 1, edge_weight)

    def scatter(self, x: Tensor, edge_weight: Tensor) -> Tensor:
        """A row per node, from a row per pair: the transpose of :meth:`gather`."""
        pair, node, _ = self.tensors
        return self._add(x, pair, node, self.size, edge_weight)

    @cached_property
    def tensors(self) -> tuple[Tensor, ...]:
        """Each link's pair, node and edge."""
        ptr, node, edge = self.arrays
        pair = np.repeat(np.arange(len(ptr) - 1), np.diff(ptr))
        return tuple(torch.from_numpy(array).to(self._device) for array in (pair, node, edge))

    def _add(self, x: Tensor, take: Tensor, put: Tensor, size: int, edge_weight: Tensor) -> Tensor:
        rows, edge = x.index_select(0, take), self.tensors[2]
        if len(edge):
            rows *= edge_weight.index_select(0, edge)[:, None]
        return x.new_zeros(size, x.size(1)).index_add_(0, put, rows)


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
            _check_spans([span(ids) for ids in (*ends, roles)], size)
        self.pairs_at_source, self.used_roles, self.ptr, self.target_pair, near, far = group_edges(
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
            self._shares[aggr, dtype] = torch.from_numpy(share).to(dtype).to(self.device)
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
