"""Neighbourhoods in the fact graph, on PyG's sampler interface."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.loader import NodeLoader
from torch_geometric.sampler import BaseSampler, HeteroSamplerOutput, NodeSamplerInput

from torch_nary.data import KnowledgeBase
from torch_nary.data.graphs import FILLS, HAS, as_ids, slots_of_graph
from torch_nary.data.ragged import expand
from torch_nary.errors import InputError, unknown
from torch_nary.loader.incidence import Incidence, renumber

_AGGREGATIONS = ("mean", "degree", "sum", "add")
_NONE = np.empty(0, np.int64)


class FactNeighborSampler(BaseSampler):
    """Samples the facts around some entities, at a cost that follows the sample.

    A hop goes from entities to some of their facts, and on to all entities of those facts. A
    sampled fact has all of its ``fills`` edges, and a ``has`` edge to each entity that drew it.
    Those carry an ``edge_weight`` under which a layer's messages add up, on average, to the full
    graph's.

    Args:
        data: A knowledge base, or the graph that its ``to_hetero_data`` gives.
        num_neighbors: For each hop, the most facts that an entity draws, or -1 for all. Give a
            hop per layer of the encoder.
        aggr: That of the :class:`~torch_nary.nn.RoleConv` towards the entities. Under ``"mean"``
            each of an entity's roles counts the same, so the draws are shared evenly among them.
    """

    def __init__(
        self, data: KnowledgeBase | HeteroData, num_neighbors: Sequence[int], aggr: str = "mean"
    ) -> None:
        if aggr not in _AGGREGATIONS:
            raise unknown("aggr", aggr, _AGGREGATIONS)
        if isinstance(num_neighbors, int) or min(num_neighbors, default=0) < -1:
            raise InputError(
                f"num_neighbors must list a count or -1 for each hop, not {num_neighbors}."
            )
        self.num_neighbors, self.aggr, self._order = list(num_neighbors), aggr, None
        if isinstance(data, KnowledgeBase):
            self._num_entities, self._relation = data.num_entities, data.relation
            self._ptr, self._fact = data.ptr, data.fact
            self._role, self._entity = data.role, data.entity
        else:
            fills, has = data[FILLS], data[HAS]
            if not (
                torch.equal(fills.edge_index.flip(0), has.edge_index)
                and torch.equal(fills.role, has.role)
            ):
                raise InputError("The has edges must be the fills edges reversed, in their order.")
            self._num_entities = data["entity"].num_nodes
            self._relation, self._ptr, self._role, self._entity, order = slots_of_graph(data)
            self._fact = np.repeat(np.arange(len(self._relation)), np.diff(self._ptr))
            self._order = torch.from_numpy(order)
        group = self._role if aggr == "mean" else None
        self._incidence = Incidence(self._entity, self._num_entities, group)

    def sample(
        self,
        entities: Tensor | np.ndarray | Sequence[int],
        hidden: Tensor | np.ndarray | Sequence[int] | None = None,
        rng: np.random.Generator | int | None = None,
    ) -> HeteroData:
        """The subgraph around ``entities``, as if the facts ``hidden`` did not exist.

        Both node stores have ``n_id``. The entities' starts with ``entities`` as they are given,
        repeats included. ``rng`` is a generator or a seed; by default PyTorch's gives the seed.
        """
        seeds = as_ids("entity", entities, self._num_entities)
        hidden = _NONE if hidden is None else as_ids("fact", hidden, len(self._relation))
        out = self._sample(seeds, _NONE, hidden, rng)
        data = HeteroData()
        for kind, n_id in out.node.items():
            data[kind].num_nodes, data[kind].n_id = len(n_id), n_id
        data["entity"].batch_size = len(seeds)
        data["fact"].relation = torch.from_numpy(self._relation[out.node["fact"].numpy()])
        for kind, slots in out.edge.items():
            data[kind].edge_index = torch.stack([out.row[kind], out.col[kind]])
            data[kind].role = torch.from_numpy(self._role[slots.numpy()])
        data[HAS].edge_weight = out.metadata[-1]
        return data

    def sample_from_nodes(self, index: NodeSamplerInput, **kwargs: Any) -> HeteroSamplerOutput:
        """Samples around entities, or around the entities of facts, which are then hidden."""
        if index.input_type == "entity":
            out = self._sample(as_ids("entity", index.node, self._num_entities), _NONE, _NONE, None)
        elif index.input_type == "fact":
            facts = as_ids("fact", index.node, len(self._relation))
            out = self._sample(_NONE, facts, facts, None)
        else:
            raise unknown("node type", str(index.input_type), ("entity", "fact"))
        out.metadata = (index.input_id, index.time, *out.metadata)
        return out

    def sample_from_edges(self, *args: Any, **kwargs: Any) -> HeteroSamplerOutput:
        raise InputError("A fact is a node here, not an edge: give input_nodes=('fact', ids).")

    @property
    def edge_permutation(self) -> dict[tuple[str, str, str], Tensor | None]:
        return {FILLS: self._order, HAS: self._order}

    def _sample(
        self,
        entities: np.ndarray,
        facts: np.ndarray,
        hidden: np.ndarray,
        rng: np.random.Generator | int | None,
    ) -> HeteroSamplerOutput:
        """``facts`` come first, with their ``fills`` edges. ``metadata`` has the edge weights."""
        rng = np.random.default_rng(int(torch.randint(1 << 62, ())) if rng is None else rng)
        skip = self._incidence.places(self._slots(renumber(_NONE, hidden)[0])[1])
        edges: dict[Any, list[tuple[np.ndarray, ...]]] = {FILLS: [], HAS: []}
        weights, num_entities, num_facts = [], [0], [0]
        # The seeds are hop 0, which draws nothing.
        for cap in (0, *self.num_neighbors):
            first, last = ([0, *num_entities])[-2:]
            owner, slot, factors = self._incidence.draw(entities[first:last], cap, skip, rng)
            facts, fact = renumber(facts, self._fact[slot])
            edges[HAS].append((fact, first + owner, slot))
            weights.append(factors[:, 1 if self.aggr in ("sum", "add") else 0])

            fact, slot = self._slots(facts[num_facts[-1] :])
            entities, entity = renumber(entities, self._entity[slot])
            edges[FILLS].append((entity, num_facts[-1] + fact, slot))
            num_entities.append(len(entities))
            num_facts.append(len(facts))

        def joined(arrays: Sequence[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.concatenate(arrays))

        row, col, edge = (
            {kind: joined([hop[i] for hop in hops]) for kind, hops in edges.items()}
            for i in range(3)
        )
        return HeteroSamplerOutput(
            {"entity": joined([entities]), "fact": joined([facts])},
            row,
            col,
            edge,
            num_sampled_nodes={
                "entity": np.diff(num_entities).tolist(),
                "fact": np.diff(num_facts).tolist(),
            },
            num_sampled_edges={kind: [len(hop[0]) for hop in hops] for kind, hops in edges.items()},
            metadata=(joined(weights),),
        )

    def _slots(self, facts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return expand(self._ptr[facts], self._ptr[facts + 1] - self._ptr[facts])


class FactNeighborLoader(NodeLoader):
    """Mini-batches of the fact graph, like PyG's ``NeighborLoader`` but with no compiled extras.

    The seeds are the first ``batch_size`` nodes of their type. Seed facts are hidden from the
    entities: they have their ``fills`` edges, which are the first ``num_sampled_edges[0]``, and no
    ``has`` edges. Their entities are the first ``num_sampled_nodes[0]``.

    Args:
        data: The graph from ``to_hetero_data``, with any attributes of your own.
        num_neighbors: See :class:`FactNeighborSampler`.
        input_nodes: ``"fact"`` or ``"entity"``, or a pair of that and ids or a mask.
        aggr: See :class:`FactNeighborSampler`.
        **kwargs: Arguments of PyG's ``NodeLoader``, such as ``batch_size`` and ``shuffle``.
    """

    def __init__(
        self,
        data: HeteroData,
        num_neighbors: Sequence[int],
        input_nodes: str | tuple[str, Tensor | None] = "fact",
        aggr: str = "mean",
        **kwargs: Any,
    ) -> None:
        if not isinstance(data, HeteroData):
            raise InputError(f"data must come from to_hetero_data(), not be a {type(data)}.")
        self._transform = kwargs.pop("transform", None)  # It is to see the weights too.
        sampler = FactNeighborSampler(data, num_neighbors, aggr)
        super().__init__(data, sampler, input_nodes, **kwargs)

    def filter_fn(self, out: HeteroSamplerOutput) -> HeteroData:
        """The sampled part of ``data``, with the sampler's weights on the ``has`` edges."""
        data = super().filter_fn(out)
        weight = out.metadata[-1].to(data[HAS].role.device)
        data[HAS].edge_weight = weight * data[HAS].get("edge_weight", 1)
        return data if self._transform is None else self._transform(data)
