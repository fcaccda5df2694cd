"""The base of the small networks that weigh a model's scores against evidence."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Linear, Module

from torch_nary.data import QueryBatch
from torch_nary.loader import query_batches
from torch_nary.ops import Shard
from torch_nary.train import Callback, Run, Settings, run_to_end

Part = TypeVar("Part", bound=Module)
Result = TypeVar("Result")

EMPTY_PRIOR = -80
"""The prior of a place in a list that stands for no candidate."""

NEVER = -1e4
"""The score of such a place."""


class Example(NamedTuple):
    """Lists, which are a named tuple of tensors, and the place of each one's ``answer``."""

    lists: Any
    answer: Tensor

    @classmethod
    def of(cls, lists: Any, column: Tensor) -> "Example":
        """From the answers' columns. That of an unlisted one is the place after the listed ones."""
        found, place = (lists.column == column[:, None]).max(1)
        lists = lists._replace(features=lists.features.half())  # Many examples are kept.
        return cls(lists, place.where(found, lists.column.size(1)))

    @classmethod
    def joined(cls, examples: Sequence["Example"]) -> "Example":
        lists, places = zip(*examples, strict=True)
        return cls(type(lists[0])(*map(torch.cat, zip(*lists, strict=True))), torch.cat(places))

    def select(self, index: Tensor) -> "Example":
        return Example(type(self.lists)(*(part[index] for part in self.lists)), self.answer[index])


class ListRanker(Module):
    """Gives the log-probability of each place in a list: the softmax of a ``blend`` of opinions."""

    blend: Tensor
    stiffness = 5.0
    """How firmly :meth:`calibrate` holds the ``blend`` where it is."""

    def opinions(self, lists: Any) -> Tensor:
        """``[B, places, len(blend)]``."""
        raise NotImplementedError

    def prepare(self, lists: Any) -> None:
        """Sets what is measured on the examples, and not learnt."""

    def penalty(self) -> Tensor | float:
        """The negative log of the parameters' prior."""
        return 0.0

    def forward(self, lists: Any) -> Tensor:
        return _normalized(self.opinions(lists) @ self.blend, lists)

    @torch.enable_grad()
    def fit(
        self, examples: Sequence[Example], settings: Settings, rng: np.random.Generator
    ) -> None:
        """Learns all but the ``blend``."""
        objective = _Likelihood(self, Example.joined(examples), settings.batch_size)
        self.prepare(objective.examples.lists)
        run_to_end(Run(self, objective, settings, rng, Shard()), Callback())

    def calibrate(self, examples: Sequence[Example]) -> None:
        """Sets the few numbers of ``blend`` to make these answers most likely."""
        lists, answer = Example.joined(examples)
        with torch.no_grad():
            opinions = self.opinions(lists)

        def loss(blend: Tensor) -> Tensor:
            # The penalty keeps a handful of answers from moving the blend far.
            total = F.nll_loss(_normalized(opinions @ blend, lists), answer, reduction="sum")
            return (total + self.stiffness * (blend - self.blend).square().sum()) / len(answer)

        self.blend[:] = minimize(loss, self.blend)

    @torch.no_grad()
    def reciprocal_ranks(self, examples: Sequence[Example]) -> Tensor:
        """One over each answer's rank in its list, or 0 if it is among the unlisted rest."""
        ranks = [torch.zeros(0)]
        for lists, answer in examples:
            logs = self(lists)
            ahead = (logs[:, :-1] >= logs.gather(1, answer[:, None])).sum(1).clamp(min=1)
            ranks.append((answer < logs.size(1) - 1) / ahead)
        return torch.cat(ranks)


class _Likelihood:
    """The trainer's objective: how likely a ranker finds its examples' answers."""

    table = None

    def __init__(self, ranker: ListRanker, examples: Example, batch_size: int) -> None:
        self._ranker, self.examples = ranker, examples
        self.per_epoch = -(-len(examples.answer) // batch_size)

    def order(self, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(len(self.examples.answer))

    def __call__(self, examples: np.ndarray, step: int) -> Tensor:
        lists, answer = self.examples.select(torch.from_numpy(examples))
        loss = F.nll_loss(self._ranker(lists), answer)
        (loss + self._ranker.penalty() / len(self.examples.answer)).backward()
        return loss.detach()

    def release(self) -> None:
        pass


def in_time(
    example: Callable[[QueryBatch], Result],
    queries: QueryBatch,
    seconds: float | None,
    step: int = 1024,
) -> list[Result]:
    """An example for each batch of the queries, or for as many as ``seconds`` allow."""
    deadline, examples = time.monotonic() + (seconds or math.inf), []
    for start in range(0, len(queries), step):
        part = queries.select(np.arange(start, min(start + step, len(queries))))
        for place, _ in query_batches(part):
            examples.append(example(part.select(place)))
            if time.monotonic() > deadline:
                return examples
    return examples


@torch.enable_grad()
def minimize(loss: Callable[[Tensor], Tensor], start: Tensor) -> Tensor:
    """The few numbers near ``start`` at which a smooth loss is least."""
    numbers = start.clone().requires_grad_()
    optimizer = torch.optim.LBFGS([numbers], max_iter=30, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimizer.zero_grad()
        (value := loss(numbers)).backward()
        return value

    optimizer.step(closure)
    return numbers.detach()


def linear(inputs: int, outputs: int, random: torch.Generator | None, gain: float = 1) -> Linear:
    """A layer with PyTorch's usual start times ``gain``, drawn from a generator of one's own."""
    layer = Linear(inputs, outputs, device="meta").to_empty(device="cpu")
    for parameter in layer.parameters():
        parameter.data.uniform_(-(inputs**-0.5), inputs**-0.5, generator=random).mul_(gain)
    return layer


@torch.no_grad()
def inheriting(new: Part, old: Module | None) -> Part:
    """``new`` with the weights of ``old``, which is as it is but may have had fewer roles."""
    for name, weight in old.state_dict().items() if old else ():
        if weight.is_floating_point():
            new.state_dict()[name][tuple(map(slice, weight.shape))] = weight
    return new


def under(prefix: str, state: dict[str, Result]) -> dict[str, Result]:
    """The part of a state dict whose keys have this prefix, without it."""
    return {key.removeprefix(prefix): v for key, v in state.items() if key.startswith(prefix)}


def _normalized(scores: Tensor, lists: Any) -> Tensor:
    return scores.masked_fill(lists.prior <= EMPTY_PRIOR, NEVER).log_softmax(1)
