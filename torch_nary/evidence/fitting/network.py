"""Training the query-conditioned network, and weighing it on valid facts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from torch_nary.data import QueryBatch
from torch_nary.evidence.graph.network import Blend, Network, NodeLists, Opinions
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.reranker import EMPTY_PRIOR, Example
from torch_nary.ops import Shard
from torch_nary.train import Callback, Run, Settings, run_to_end

_GAIN = 0.003  # In nats per query. A network that gains less is not worth its time.


class Lesson(NamedTuple):
    """Training queries, and the nodes of their subgraphs."""

    queries: QueryBatch
    lists: NodeLists


@torch.enable_grad()
def train_network(
    network: Network,
    facts: Indexes,
    lessons: list[Lesson],
    settings: Settings,
    rng: np.random.Generator,
    callback: Callback,
) -> list[dict[str, float]]:
    """Trains on queries that each hide their own fact, and gives each epoch's figures."""
    queries = lessons[0].queries.joined(*(lesson.queries for lesson in lessons[1:]))
    lists = NodeLists.joined([lesson.lists for lesson in lessons])
    lessons.clear()
    objective = _Likelihood(network, facts, queries, lists, settings.batch_size)
    run_to_end(run := Run(network, objective, settings, rng, Shard()), callback)
    for weight in network.state_dict().values():  # Under torchrun, each process has its own.
        Shard.current().copy_first(weight)
    return run.history


def weighed(blend: Blend, examples: Sequence[Example]) -> Blend:
    """The blend that best predicts valid answers, or one without the network if that is as good."""
    if not examples:
        return blend
    width = max(example.lists.prior.size(1) for example in examples)
    examples = [_widened(example, width) for example in examples]
    blend.calibrate(examples)
    lists, answer = Example.joined(examples)
    gain = (blend(lists) - Blend(0)(lists)).gather(1, answer[:, None])[:, 0]
    # A few answers prove nothing either way, so they must speak against it beyond chance.
    doubt = gain.std(correction=0) / len(gain) ** 0.5
    blend = blend if blend.blend[0] > 0 and gain.mean() + doubt > _GAIN else Blend(0)
    Shard.current().copy_first(blend.blend)
    return blend


def _widened(example: Example, width: int) -> Example:
    """The lists with empty places in front. A batch's longest query decides their length."""
    more = width - example.lists.prior.size(1)
    lists = Opinions(*(F.pad(part, (more, 0), value=EMPTY_PRIOR) for part in example.lists))
    return Example(lists, example.answer + more)


class _Likelihood:
    """The trainer's objective: how likely the network finds the answers."""

    table = None

    def __init__(
        self, network: Network, facts: Indexes, queries: QueryBatch, lists: NodeLists, size: int
    ) -> None:
        self._network, self._facts, self._queries, self._lists = network, facts, queries, lists
        self.per_epoch = -(-len(queries) // size)

    def order(self, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(len(self._queries))

    def __call__(self, examples: np.ndarray, step: int) -> Tensor:
        queries, lists = self._queries.select(examples), self._lists.select(examples)
        logs = self._network(self._facts, queries, lists, leave_one_out=True)
        answer = lists.place_of(queries.answer)
        # An answer that was ruled out before the network saw it teaches nothing.
        loss = F.nll_loss(logs.clamp(min=-80), answer)
        loss.backward()
        return loss.detach()

    def release(self) -> None:
        pass
