"""How a role-typed graph is multiplied: worked out once per graph, and kept while it lives."""

import numba
import numpy as np
import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

from torch_nary.ops.sparse import Pattern, counting_sort


class Side:
    """The sources or the targets of the edges, linked to the plan's (role, node) pairs."""

    def __init__(self, pair: Tensor, node: Tensor, size: tuple[int, int], weighted: bool) -> None:
        self._gather, self._scatter = Pattern(pair, node, size[0]), Pattern(node, pair, size[1])
        self._weighted = weighted

    def gather(self, x: Tensor, edge_weight: Tensor) -> Tensor:
        """A row per pair, from a row per node."""
        return self._gather.matmul(x, edge_weight if self._weighted else None)

    def scatter(self, x: Tensor, edge_weight: Tensor) -> Tensor:
        """A row per node, from a row per pair: the transpose of :meth:`gather`."""
        return self._scatter.matmul(x, edge_weight if self._weighted else None)


class Plan:
    """Edges grouped into distinct (role, node) pairs, sorted by role.

    The nodes are the sources or the targets, whichever gives fewer pairs, because each pair
    costs one vector-matrix product. The other side carries the edges and their weights.
    """

    def __init__(self, edge_index: Tensor, role: Tensor, size: tuple[int, int, int]) -> None:
        self.edge_index, self.role, self.size = edge_index.clone(), role.clone(), size
        columns = [t.cpu().long().contiguous().numpy() for t in (*self.edge_index, self.role)]
        for name, ids, bound in zip(("source", "target", "role"), columns, size, strict=True):
            if len(ids) and (ids.min() < 0 or ids.max() >= bound):
                raise IndexError(
                    f"Found {name} ids from {ids.min()} to {ids.max()}, "
                    f"but there are {bound} {name}s, numbered from 0."
                )

        def tensor(array: np.ndarray) -> Tensor:
            return torch.from_numpy(array).to(role.device)

        by_source, by_target = (_pairs(columns[i], size[i], columns[2], size[2]) for i in (0, 1))
        self.target_pair = tensor(by_target[0])
        self.pairs_at_source = len(by_source[1]) <= len(by_target[1])
        near, far = (0, 1) if self.pairs_at_source else (1, 0)
        pair, node, count = map(tensor, (by_source, by_target)[near])
        self.pair = pair
        self.used_roles = count.nonzero()[:, 0]
        self.ptr = torch.cat([count.new_zeros(1), count[self.used_roles].cumsum(0)])

        each = torch.arange(len(node), device=node.device)
        sides = {
            near: Side(each, node, (len(node), size[near]), weighted=False),
            far: Side(pair, tensor(columns[far]), (len(node), size[far]), weighted=True),
        }
        self.source, self.target = sides[0], sides[1]


_plans = WeakIdKeyDictionary()


def plan_for(edge_index: Tensor, role: Tensor, size: tuple[int, int, int]) -> Plan:
    """The plan for these edges. ``size`` counts the sources, the targets and the roles."""
    plan = _plans.get(edge_index)
    # Contents are compared because a version counter misses writes made through NumPy.
    if plan is None or not (
        plan.size == size and _same(plan.edge_index, edge_index) and _same(plan.role, role)
    ):
        plan = _plans[edge_index] = Plan(edge_index, role, size)
    return plan


def _same(a: Tensor, b: Tensor) -> bool:
    return np.array_equal(a.numpy(), b.numpy()) if a.is_cpu else torch.equal(a, b)


@numba.njit(cache=True)
def _pairs(
    node: np.ndarray, num_nodes: int, role: np.ndarray, num_roles: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge's pair, each pair's node, and each role's number of pairs."""
    order, ptr = counting_sort(role, num_roles)
    pair, pair_node = np.empty_like(order), np.empty_like(order)
    count = np.zeros(num_roles, np.int64)
    latest = np.full(num_nodes, -1)
    total = 0
    for r in range(num_roles):
        first = total
        for edge in order[ptr[r] : ptr[r + 1]]:
            if latest[node[edge]] < first:
                latest[node[edge]], pair_node[total] = total, node[edge]
                total += 1
            pair[edge] = latest[node[edge]]
        count[r] = total - first
    return pair, pair_node[:total].copy(), count
