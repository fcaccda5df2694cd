"""Sparse index structures: runs of ids, and the links between a plan's pairs and the nodes."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from torch_nary.ops import cpu

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The ``ptr``, ``node`` and ``edge`` of :class:`Links`."""


@cpu.kernel()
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


@cpu.kernel()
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
