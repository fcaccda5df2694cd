"""A small subgraph for each query: the entities near its visible ones, and the facts among them."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.data.ragged import pointers
from torch_nary.errors import InputError
from torch_nary.ops import cpu
from torch_nary.ops.cpu import subgraphs as kernels

_TASK = 16  # The fewest queries that are worth a thread.


class Subgraphs(NamedTuple):
    """A batch of ``B`` subgraphs, as one graph of ``N`` entity nodes and ``S`` slots.

    Attributes:
        x: ``[N, 3]``, logarithms of a node's PageRank, its degree, and its facts in the open role.
        n_id: ``[N]``, each node's entity.
        batch: ``[N]``, each node's query, in rising order.
        edge_index: ``[2, S]``, each slot's node and fact node, in rising order of the latter.
        role: ``[S]``, each slot's role.
        f_id: Each fact node's fact.
        open_role: ``[B]``, each query's open role.
        visible: The node of each visible slot of the queries.
        visible_role: That slot's role.
    """

    x: Tensor
    n_id: Tensor
    batch: Tensor
    edge_index: Tensor
    role: Tensor
    f_id: Tensor
    open_role: Tensor
    visible: Tensor
    visible_role: Tensor

    def to(self, device: torch.device | str) -> "Subgraphs":
        """The same on a device."""
        return Subgraphs(*(part.to(device) for part in self))


class SubgraphSampler:
    """Gives each query the entities with the most personalised PageRank from its visible ones.

    Its subgraph has the facts with two or more slots among those entities, without their other
    slots. No chance is involved, and the work per query does not grow with the graph.

    Args:
        kb: The facts. Leave out repeats, as ``kb.unique()`` does, if queries are to hide their own.
        num_nodes: The most entities of a subgraph, beside the visible ones. ``None`` takes all.
        num_facts: The most facts that are read of each entity, unless it is visible. They are
            a fixed random sample. ``None`` reads all.
    """

    def __init__(
        self, kb: KnowledgeBase, num_nodes: int | None = 256, num_facts: int | None = 32
    ) -> None:
        for name, count in (("num_nodes", num_nodes), ("num_facts", num_facts)):
            if count is not None and count < 1:
                raise InputError(f"{name} must be 1 or more, or None, not {count}.")
        self.kb, self.num_nodes, self.num_facts = kb, num_nodes, num_facts
        # In the order of the facts' hashes, hiding one leaves the others' order as it is.
        slots = kb.slots_of(kb.keys.argsort(kind="stable"))
        slots = slots[kb.entity[slots].argsort(kind="stable")]
        fact, start = kb.fact[slots], pointers(np.bincount(kb.entity, minlength=kb.num_entities))
        pairs = np.sort(kb.entity << 32 | kb.role) & 0xFFFFFFFF
        around = np.stack([kb.ptr[fact], kb.ptr[fact + 1], slots, fact], 1)
        arrays = (kb.entity, kb.role, start, around, pairs)
        self._graph = kernels.Graph(len(kb), *(array.astype(np.int32) for array in arrays))

    def __call__(self, queries: QueryBatch, leave_one_out: bool = False) -> Subgraphs:
        """The queries' subgraphs.

        With ``leave_one_out``, the queries open slots of ``kb``, as in training, and each gets the
        subgraph that it would get if its own fact were not there.
        """
        return self.induce(queries, *self.select(queries, leave_one_out), leave_one_out)

    def select(
        self, queries: QueryBatch, leave_one_out: bool = False, seeds: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """``[queries, width]``: each subgraph's entities, or −1, and the log of their PageRank.

        The ``seeds``, ``[queries, k]`` with −1 for none, come right after the visible entities.
        """
        count = min(self.num_nodes or self.kb.num_entities, self.kb.num_entities)
        shape = (len(queries), count + int(queries.size.max(initial=0)))
        entity, rank = np.full(shape, -1, np.int32), np.zeros(shape, np.float32)
        seeds = np.empty((len(queries), 0), int) if seeds is None else seeds
        everything = count == self.kb.num_entities
        inputs = (self._asked(queries, leave_one_out), seeds, count, everything, self._fan)
        self._share(queries, lambda part: kernels.select(self._graph, *inputs, part, entity, rank))
        return entity, np.log(rank + 1e-6)

    def induce(
        self, queries: QueryBatch, entity: np.ndarray, rank: np.ndarray, leave_one_out: bool = False
    ) -> Subgraphs:
        """The subgraphs on what :meth:`select` gave, with their nodes in that order."""
        batch, place = np.nonzero(entity >= 0)
        n_id, first = entity[batch, place], batch.searchsorted(np.arange(len(queries) + 1))
        asked, x = self._asked(queries, leave_one_out), np.empty((len(n_id), 3), np.float32)
        visible = np.empty(len(asked.entity), np.int64)
        inputs = (self._graph, asked, n_id, first, self._fan, x, visible)
        slots, facts = zip(*self._share(queries, lambda p: kernels.induce(*inputs, p)), strict=True)
        for part, offset in zip(slots, pointers(np.array(list(map(len, facts)))), strict=False):
            part[1] += offset
        x[:, 1:], x[:, 0] = np.log1p(x[:, 1:]) - (1, 0), rank[batch, place] / 3 + 2
        edges, roles = np.concatenate(slots, 1), queries.role[_in_order(queries)]
        arrays = (n_id.astype(np.int64), batch, edges[:2], edges[2], np.concatenate(facts))
        return Subgraphs(*map(torch.from_numpy, (x, *arrays, queries.open_role, visible, roles)))

    @property
    def _fan(self) -> int:
        return self.num_facts or len(self.kb.role)

    def _asked(self, queries: QueryBatch, leave_one_out: bool) -> kernels.Queries:
        kb, hidden = self.kb, queries.fact if leave_one_out else np.full(len(queries), -1)
        if not kb.vocabulary.extends(queries.vocabulary):
            raise InputError("The queries and the sampler's facts must share their vocabulary.")
        if leave_one_out and not ((hidden >= 0) & (hidden < len(kb))).all():
            raise InputError("leave_one_out needs queries that open slots of the sampler's facts.")
        bounds = kb.ptr[hidden[:, None] + (0, 1)] if leave_one_out else hidden[:, None] * (0, 0)
        arrays = (
            queries.ptr,
            queries.entity[_in_order(queries)],
            queries.open_role,
            hidden,
            bounds,
        )
        return kernels.Queries(*(np.array(array, np.int64) for array in arrays))

    @staticmethod
    def _share(queries: QueryBatch, work: Any) -> list[Any]:
        parts = np.clip(len(queries) // _TASK, 1, cpu.threads())
        return cpu.in_threads(work, np.array_split(np.arange(len(queries)), parts))


def _in_order(queries: QueryBatch) -> np.ndarray:
    """The visible slots in an order of their own, since the given one must mean nothing."""
    return np.lexsort((queries.role, queries.entity, queries.query))
