"""How a step gets entity vectors from each kind of encoder, and hands their gradient back."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from torch_nary import loader
from torch_nary.data import KnowledgeBase
from torch_nary.nn.encoders import Encoder, MessagePassing
from torch_nary.ops import Shard, TableRows, cpu
from torch_nary.train.settings import Settings

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData


class EncoderRunner:
    """A pass of the encoder over all entities, with the step's facts hidden.

    Attributes:
        local: Whether :meth:`open` gives only the entities that it is asked for.
        table: The entity table, if it is sharded or gets sparse gradients.
    """

    local = False
    table: Parameter | None = None

    def __init__(self, encoder: Encoder, kb: KnowledgeBase, shard: Shard, device: torch.device):
        self.encoder, self.shard, self.device = encoder, shard, device
        self._kb, self._entities, self._space = kb, kb.num_entities, torch.empty(0)

    @cached_property
    def _graph(self) -> "HeteroData | None":
        return self._kb.to_hetero_data().to(self.device) if self.encoder.uses_graph else None

    def open(self, ids: np.ndarray, facts: np.ndarray, step: int) -> TableRows:
        """The vectors of the entities ``ids``, which rise, or of all if this is not ``local``."""
        return self._collect(self.encoder(self._graph, self._tensor(facts)))

    def close(self, rows: TableRows) -> None:
        """Takes the gradient that ``rows`` has collected back to the encoder's parameters."""
        if self._x.is_leaf and self._x.requires_grad and self._x.grad is None:
            self._x.grad = rows.grad  # Autograd would copy it.
        elif self._x.requires_grad:
            self._x.backward(rows.grad)
        del self._x

    def lasting(self, rows: TableRows) -> TableRows | None:
        """The open ``rows`` in tensors that keep their place and shape between steps, if any."""
        return None if self.encoder.entity_table is None or self.encoder.table_is_sharded else rows

    def own(self) -> Tensor:
        """The vectors of this process's entities, for ranking."""
        return self.encoder(self._graph)[self.shard.own].contiguous()

    def release(self) -> None:
        """Leaves the encoder as it was found, but for its values."""

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    def _collect(self, x: Tensor, source: Tensor | None = None) -> TableRows:
        self._x, size = x, len(x if source is None else source)
        if len(self._space) <= size:  # Fresh memory costs more than the work that is done in it.
            self._space = cpu.empty(x, min(size + size // 8, self._entities) + 1, x.size(1))
        return TableRows.collecting(x, self._space[:size], source)


class _Subset(EncoderRunner):
    """Encodes only the step's entities."""

    local = True

    def open(self, ids: np.ndarray, facts: np.ndarray, step: int) -> TableRows:
        return self._collect(
            self.encoder.subset(self._tensor(ids)).to(next(self.encoder.parameters()))
        )

    def own(self) -> Tensor:
        return self.encoder.subset(self._tensor(np.arange(self._entities)[self.shard.own].copy()))


class _Table(EncoderRunner):
    """Reads the step's rows where they lie: in this process's table, or in the others'."""

    local = True
    table: Parameter

    def deal_out(self, table: Parameter, sparse: bool) -> "_Table":
        self.table, self._sparse = table, sparse
        self._ids = torch.empty(len(self.table), dtype=torch.long, device=self.device)
        if not self.encoder.table_is_sharded:
            own = self.table.data[self.shard.own]
            self.table.data = cpu.empty(own, *own.shape).copy_(own)
        return self

    def open(self, ids: np.ndarray, facts: np.ndarray, step: int) -> TableRows:
        if self.shard.count == 1:
            return self._collect(self.table, self._ids[: len(ids)].copy_(torch.from_numpy(ids)))
        x, self._route = self.shard.fetch(self.table.detach(), self._tensor(ids))
        return self._collect(x)

    def close(self, rows: TableRows) -> None:
        assert rows.grad is not None
        if rows.source is None:
            ids, grad = self.shard.send_back(self._route, rows.grad)
        else:
            ids, grad = rows.source, rows.grad
        grad = torch.sparse_coo_tensor(
            ids[None], grad, self.table.shape, check_invariants=False, is_coalesced=True
        )
        self.table.grad = grad if self._sparse else grad.to_dense()

    def lasting(self, rows: TableRows) -> TableRows | None:
        return TableRows(rows.table, self._ids, self._space) if self.shard.count == 1 else None

    def own(self) -> Tensor:
        return self.table

    def release(self) -> None:
        if not self.encoder.table_is_sharded:
            self.table.data = self.shard.whole(self.table.data, self._entities)


class _Sampled(EncoderRunner):
    """Encodes the step's entities from sampled neighbourhoods."""

    local = True

    def around(self, passing: MessagePassing, settings: Settings, neighbors: int) -> "_Sampled":
        inputs, layers, aggr, self._propagate = passing
        self._sampler = loader.FactNeighborSampler(self._kb, [neighbors] * layers, aggr)
        self._inputs = runner_for(inputs, self._kb, settings, self.shard)
        self.table = self._inputs.table
        return self

    def open(self, ids: np.ndarray, facts: np.ndarray, step: int) -> TableRows:
        data = self._sampler.sample(ids, facts, np.random.default_rng([step, *facts[:4]]))
        needed = index = data["entity"].n_id.numpy()
        if self._inputs.local:
            needed, index = np.unique(needed, return_inverse=True)
        self._rows = self._inputs.open(needed, facts, step)
        x = self._propagate(self._rows.take(self._tensor(index)), data.to(self.device))
        return self._collect(x[: len(ids)])

    def close(self, rows: TableRows) -> None:
        super().close(rows)
        self._inputs.close(self._rows)

    def own(self) -> Tensor:
        x = self.shard.whole(self._inputs.own(), self._entities)
        graph = self._kb.to_hetero_data().to(self.device)  # Too large to keep between steps.
        return self._propagate(x, graph)[self.shard.own].contiguous()

    def release(self) -> None:
        self._inputs.release()


def runner_for(
    encoder: Encoder, kb: KnowledgeBase, settings: Settings, shard: Shard
) -> EncoderRunner:
    """The cheapest way that suits the encoder and the optimiser."""
    context = (encoder, kb, shard, next(encoder.parameters(), torch.empty(0)).device)
    encoder.prepare(kb.to_hetero_data)
    if encoder.encodes_subsets:
        return _Subset(*context)
    if settings.neighbors and (passing := encoder.message_passing):
        return _Sampled(*context).around(passing, settings, settings.neighbors)
    sparse = settings.optimizer == "row-adam"
    sparse |= settings.optimizer == "sgd" and not settings.weight_decay
    if (table := encoder.entity_table) is not None and (sparse or shard.count > 1):
        return _Table(*context).deal_out(table, sparse)
    return EncoderRunner(*context)


class Renumbering:
    """Numbers a step's entities from 0, in a time that does not depend on how many exist."""

    def __init__(self, num_entities: int) -> None:
        self._seen, self._new = np.zeros(num_entities, bool), np.empty(num_entities, np.int32)

    def distinct(self, arrays: list[np.ndarray]) -> np.ndarray:
        """The ids in these arrays, in rising order. Their places there are the new numbers."""
        ids = np.sort(_distinct(np.concatenate([a.ravel() for a in arrays]), self._seen))
        self._new[ids] = np.arange(len(ids))
        return ids

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        return self._new.take(ids).astype(np.int64)


@cpu.kernel()
def _distinct(ids: np.ndarray, seen: np.ndarray) -> np.ndarray:
    count = 0
    for i in ids:
        ids[count] = i
        count += not seen[i]
        seen[i] = True
    seen[ids[:count]] = False
    return ids[:count]
