"""The network's reason for an answer: the chain of facts that carried most of its score."""

import numpy as np
import torch

from torch_nary.data import QueryBatch
from torch_nary.evidence.graph.network import Network
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.reasons import Reason, in_words
from torch_nary.loader.subgraphs import Subgraphs

_BATCH = 64


def carrying_facts(
    network: Network, facts: Indexes, queries: QueryBatch, answer: np.ndarray
) -> list[list[Reason]]:
    """For each query, a chain from a visible entity to its ``answer``, if its subgraph has one.

    A fact matters by how far the answer's score would fall with its weight. The chain is the one
    whose facts matter most, as a product, and a longer chain must earn its further facts.
    """
    reasons: list[list[Reason]] = [[] for _ in answer]
    known, kb = np.flatnonzero(network.knows(queries)), network.sampler(facts).kb
    for part in np.split(known, range(_BATCH, len(known), _BATCH)) if len(known) else ():
        graphs = network.around(facts, queries.select(part), answer[part])
        (ends,) = np.nonzero(graphs.n_id.numpy() == answer[part][graphs.batch])
        if not len(ends) or not len(graphs.role):
            continue
        steps = _cheapest_steps(graphs, _costs(network, graphs, ends), network.shape.layers)
        for end in ends:
            if chain := [kb.labels(int(graphs.f_id[f])) for f in _chain(steps, int(end))]:
                sentence = f"reached through {', then '.join(map(in_words, chain))}"
                reasons[part[graphs.batch[end]]] = [Reason(sentence, 0, 0, chain)]
    return reasons


def _costs(network: Network, graphs: Subgraphs, ends: np.ndarray) -> np.ndarray:
    """For each slot, 1 more than minus the log of its fact's share in the score of its answer."""
    with torch.inference_mode(False), torch.enable_grad():
        graphs = Subgraphs(*(part.clone() for part in graphs))
        weight = torch.ones(len(graphs.role), dtype=torch.float32, requires_grad=True)
        (grad,) = torch.autograd.grad(network.net(graphs, weight)[ends].sum(), weight)
    node, fact = graphs.edge_index.numpy()
    pull, query = np.bincount(fact, grad.numpy())[fact].clip(min=1e-9), graphs.batch.numpy()[node]
    np.maximum.at(most := np.zeros(len(graphs.open_role)), query, pull)
    return 1 - np.log(pull / most[query])


def _cheapest_steps(graphs: Subgraphs, cost: np.ndarray, hops: int) -> np.ndarray:
    """``[N, 2]``: the fact by which each node is reached most cheaply, and the node before it."""
    (node, fact), count = graphs.edge_index.numpy(), len(graphs.n_id)
    far, steps = np.full(count, np.inf), np.full((count, 2), -1)
    far[graphs.visible] = 0
    starts = np.flatnonzero(np.diff(fact, prepend=-1))
    for _ in range(hops):
        nearest = np.minimum.reduceat(far[node], starts)[fact]
        source = np.maximum.reduceat(np.where(far[node] == nearest, node, -1), starts)[fact]
        better = np.flatnonzero(nearest + cost < far[node])
        better = better[(-(nearest + cost)[better]).argsort(kind="stable")]  # The last write stays.
        far[node[better]] = (nearest + cost)[better]
        steps[node[better]] = np.stack([fact[better], source[better]], 1)
    return steps


def _chain(steps: np.ndarray, node: int) -> list[int]:
    chain: list[int] = []
    while steps[node, 0] >= 0:
        fact, node = steps[node]
        chain.insert(0, fact)
    return chain
