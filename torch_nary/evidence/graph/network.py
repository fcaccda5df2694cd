"""The query-conditioned network as evidence: it corrects the log-probabilities of another scorer.

Each query's subgraph has that scorer's best candidates, and the entities nearest to the visible
ones. The entities outside it share what probability is left, in their earlier proportions.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Buffer, Module, Parameter

from torch_nary.data import QueryBatch
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.reranker import EMPTY_PRIOR, NEVER, Example, ListRanker
from torch_nary.loader.subgraphs import Subgraphs, SubgraphSampler
from torch_nary.nn import HCNet
from torch_nary.ops import cpu
from torch_nary.ops.cpu.indexing import top

_NODES = 1 << 14  # About the most nodes that go through the layers together, to stay in the cache.


class Shape(NamedTuple):
    """A network's size.

    Attributes:
        nodes: The entities of a subgraph, of which the other scorer's best are the first ``seeds``.
        informed: Whether it sees that scorer's probabilities, and learns a correction to them.
            Otherwise it forms an opinion of its own, which makes the better average on few facts.
    """

    nodes: int
    seeds: int
    informed: int
    layers: int
    channels: int = 32
    facts: int = 32


class NodeLists(NamedTuple):
    """The ``K`` nodes of each of ``B`` subgraphs. They are compact, since many are kept.

    Attributes:
        entity: ``[B, K]``, or −1 where a list is shorter.
        rank: ``[B, K]``, the log of each one's PageRank.
        prior: ``[B, K + 1]``, their log-probabilities so far, and last that of all others. It is
            ``EMPTY_PRIOR`` for a known answer, and for an entity of another type.
    """

    entity: Tensor
    rank: Tensor
    prior: Tensor

    def select(self, index: Tensor | np.ndarray) -> "NodeLists":
        return NodeLists(*(part[index] for part in self))

    def place_of(self, entity: np.ndarray) -> Tensor:
        """The place of an entity in each list, or ``K``."""
        found, place = (self.entity == torch.from_numpy(entity)[:, None]).max(1)
        return place.where(found, self.entity.size(1))

    @classmethod
    def joined(cls, parts: Sequence["NodeLists"]) -> "NodeLists":
        width, rows = max(p.entity.size(1) for p in parts), sum(len(p.entity) for p in parts)
        lists = cls(
            torch.full((rows, width), -1, dtype=torch.int32),
            torch.zeros(rows, width, dtype=torch.half),
            torch.full((rows, width + 1), EMPTY_PRIOR, dtype=parts[0].prior.dtype),
        )
        start = 0
        for entity, rank, prior in parts:
            own = (slice(start, start := start + len(entity)), slice(entity.size(1)))
            lists.entity[own], lists.rank[own], lists.prior[own] = entity, rank, prior[:, :-1]
            lists.prior[own[0], -1] = prior[:, -1]
        return lists


class Opinions(NamedTuple):
    """``[B, K + 1]`` each: the log-probabilities of the network, and those before it."""

    network: Tensor
    prior: Tensor


class Blend(ListRanker):
    """Weighs the network against the scorer before it. With no weight, the network is not run."""

    def __init__(self, network: float) -> None:
        super().__init__()
        self.blend = Buffer(torch.tensor([network, 1 - network], dtype=torch.float32))

    def opinions(self, lists: Opinions) -> Tensor:
        return torch.stack([lists.network.clamp(min=EMPTY_PRIOR), lists.prior], -1)


class Network(Module):
    """An :class:`~torch_nary.nn.HCNet` that passes over facts with roles beyond ``num_roles``."""

    def __init__(self, num_roles: int, shape: Shape, dropout: float = 0.0) -> None:
        super().__init__()
        self.num_roles, self.shape = num_roles, shape
        self.sizes = Buffer(torch.tensor([num_roles, *shape]))
        self.net = HCNet(num_roles, shape.channels, shape.layers, in_channels=6, dropout=dropout)
        self.trust = Parameter(torch.ones(()))
        self.float()

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor]) -> Self:
        """The inverse of ``state_dict``."""
        num_roles, *shape = state["sizes"].tolist()
        (network := cls(num_roles, Shape(*shape))).load_state_dict(state)
        return network.eval()

    def sampler(self, facts: Indexes) -> SubgraphSampler:
        """The sampler of the facts whose roles it knows."""
        return facts.sampler(self.num_roles, self.shape.nodes, self.shape.facts)

    def knows(self, queries: QueryBatch) -> np.ndarray:
        """A mask of the queries whose roles it all knows."""
        new = np.bincount(queries.query, queries.role >= self.num_roles, len(queries))
        return (new == 0) & (queries.open_role < self.num_roles)

    def lists(
        self, facts: Indexes, queries: QueryBatch, scores: Tensor, leave_one_out: bool = False
    ) -> NodeLists:
        """From the logs of chances, for queries of one type. They are left as they are."""
        vocabulary, known = queries.vocabulary, facts.graph.known
        candidates = vocabulary.candidates[queries.type[0]]
        asker, answer = (known.others if leave_one_out else known.all)(queries)
        chance = torch.clamp(scores, min=-60, out=cpu.empty(scores, *scores.shape)).exp_().numpy()
        chance[asker, vocabulary.column[answer]] = 0
        seeds = np.append(candidates, -1)[_best_columns(chance, self.shape.seeds)]
        entity, rank = self.sampler(facts).select(queries, leave_one_out, seeds)
        row, place, column = _cells(queries, entity)
        prior = np.zeros((len(entity), entity.shape[1] + 1), np.float32)
        prior[row, place], chance[row, column] = chance[row, column], 0
        prior[:, -1] = torch.from_numpy(chance).sum(1)
        logs = torch.from_numpy(prior).log_().clamp_(min=EMPTY_PRIOR)
        return NodeLists(torch.from_numpy(entity), torch.from_numpy(rank).half(), logs)

    def subgraphs(
        self, facts: Indexes, queries: QueryBatch, lists: NodeLists, leave_one_out: bool = False
    ) -> Subgraphs:
        """The lists' subgraphs, whose nodes' features say what is thought of them so far."""
        arrays = (lists.entity.numpy(), lists.rank.float().numpy())
        graphs = self.sampler(facts).induce(queries, *arrays, leave_one_out)
        prior = lists.prior[:, :-1].numpy()[arrays[0] >= 0].astype(np.float32)
        shown = (prior > EMPTY_PRIOR) * np.float32(self.shape.informed)
        own = (
            prior <= EMPTY_PRIOR,
            (prior.clip(min=-14) / 4 + 2) * shown,
            3 * np.exp(prior) * shown,
        )
        return graphs._replace(x=torch.from_numpy(np.column_stack([graphs.x.numpy(), *own])))

    def around(self, facts: Indexes, queries: QueryBatch, answer: np.ndarray) -> Subgraphs:
        """The subgraphs in which each query's ``answer`` is the only seed, at even odds."""
        seeds = answer[:, None][:, : self.shape.seeds]
        entity, rank = self.sampler(facts).select(queries, seeds=seeds)
        prior = np.where(entity == answer[:, None], np.log(0.5), np.log(0.5 / entity.shape[1]))
        asker, known = facts.graph.known.all(queries)
        keys = np.arange(len(entity))[:, None] << 32 | entity
        types = facts.graph.graph.entity_type[entity]
        prior[np.isin(keys, asker << 32 | known) | (types != queries.type[:, None])] = EMPTY_PRIOR
        parts = (entity, rank.astype(np.float16), np.pad(prior, ((0, 0), (0, 1))))
        return self.subgraphs(facts, queries, NodeLists(*map(torch.from_numpy, parts)))

    def forward(
        self, facts: Indexes, queries: QueryBatch, lists: NodeLists, leave_one_out: bool = False
    ) -> Tensor:
        """``[B, K + 1]``, the log-probability of each place."""
        scores, prior = self.net(self.subgraphs(facts, queries, lists, leave_one_out)), lists.prior
        listed = F.pad(lists.entity >= 0, (0, 1))
        scores = scores.new_zeros(listed.shape).masked_scatter(listed, scores)
        if self.shape.informed:
            scores = scores + self.trust * prior.float()
        return scores.masked_fill(prior <= EMPTY_PRIOR, NEVER).log_softmax(1)

    @torch.no_grad()
    def opinions(self, facts: Indexes, queries: QueryBatch, lists: NodeLists) -> Opinions:
        """The network's and the earlier log-probabilities. A query with a new role keeps these."""
        known, logs = np.flatnonzero(self.knows(queries)), lists.prior.clone()
        step = _NODES // lists.prior.size(1) + 1
        for part in np.split(known, range(step, len(known), step)) if len(known) else ():
            logs[part] = self(facts, queries.select(part), lists.select(part))
        return Opinions(logs, lists.prior)

    def example(self, facts: Indexes, queries: QueryBatch, scores: Tensor) -> Example:
        """What a :class:`Blend` is calibrated on."""
        lists = self.lists(facts, queries, scores)
        return Example(self.opinions(facts, queries, lists), lists.place_of(queries.answer))

    @torch.no_grad()
    def rescore(self, facts: Indexes, queries: QueryBatch, scores: Tensor, blend: Blend) -> Tensor:
        """Corrects log-probabilities in place. Those of the known answers stay 0."""
        lists = self.lists(facts, queries, scores)
        logs = blend(self.opinions(facts, queries, lists))
        asker, answer = facts.graph.known.all(queries)
        row, place, column = _cells(queries, lists.entity.numpy())
        rest = logs[:, -1:].clamp(min=EMPTY_PRIOR) - lists.prior[:, -1:]
        scores.add_(rest).clamp_(max=0).numpy()[row, column] = logs.numpy()[row, place]
        scores.numpy()[asker, queries.vocabulary.column[answer]] = 0
        return scores


def _cells(queries: QueryBatch, entity: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row and place of each listed entity that is a candidate, and its column in the scores."""
    vocabulary = queries.vocabulary
    column, candidates = vocabulary.column[entity], vocabulary.candidates[queries.type[0]]
    row, place = np.nonzero(candidates.take(column, mode="clip") == entity)
    return row, place, column[row, place]


@cpu.kernel(nogil=True)
def _best_columns(chance: np.ndarray, count: int) -> np.ndarray:
    """``[rows, count]``, the columns of each row's largest positive values, or −1."""
    columns = np.full((len(chance), count), -1)
    for row in range(len(chance) if count else 0):
        best = top(chance[row], count)
        columns[row, : len(best)] = best
    return columns
