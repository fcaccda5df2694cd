"""The small networks that weigh a model's scores against evidence, and the one for graphs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Buffer, Linear, Module

from torch_nary.evidence.shortlist import EMPTY_PRIOR, FEATURES, Shortlists
from torch_nary.train import Schedule, Settings

_WIDTH = 48
NEVER = -1e4
"""The score of a place in a list that stands for no candidate."""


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


class ListRanker(Module):
    """Gives the log-probability of each place in a list: the softmax of a ``blend`` of opinions."""

    blend: Tensor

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
        self, examples: Sequence[Example], settings: Settings, random: torch.Generator | None = None
    ) -> None:
        """Learns all but the ``blend``."""
        lists, answer = Example.joined(examples)
        self.prepare(lists)
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=settings.weight_decay)
        schedule = Schedule(settings, -(-len(answer) // settings.batch_size))
        while schedule.done < 1:
            for batch in torch.randperm(len(answer), generator=random).split(settings.batch_size):
                if schedule.done >= 1:
                    return
                optimizer.param_groups[0]["lr"] = schedule.lr
                loss = F.nll_loss(self(type(lists)(*(t[batch] for t in lists))), answer[batch])
                (loss + self.penalty() / len(answer)).backward()
                optimizer.step()
                optimizer.zero_grad()
                schedule.advance()

    @torch.enable_grad()
    def calibrate(self, examples: Sequence[Example]) -> None:
        """Sets the few numbers of ``blend`` to make these answers most likely."""
        lists, answer = Example.joined(examples)
        with torch.no_grad():
            opinions = self.opinions(lists)
        blend = self.blend.clone().requires_grad_()
        optimizer = torch.optim.LBFGS([blend], max_iter=30, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            # The penalty keeps a handful of answers from moving the blend far.
            total = F.nll_loss(_normalized(opinions @ blend, lists), answer, reduction="sum")
            total = (total + self.stiffness * (blend - self.blend).square().sum()) / len(answer)
            total.backward()
            return total

        optimizer.step(loss)
        self.blend[:] = blend.detach()

    stiffness = 5.0


class Reranker(ListRanker):
    """Gives log-probabilities ``[B, K + 1]``: of each listed candidate, and of all the others.

    It starts out as the priors, and learns a correction from each candidate's features and from a
    summary of its list. ``blend`` weighs that against the model alone, and against being linked.
    """

    def __init__(self, random: torch.Generator | None = None) -> None:
        super().__init__()
        self.mean, self.std = Buffer(torch.zeros(FEATURES)), Buffer(torch.ones(FEATURES))
        self.blend = Buffer(torch.tensor([1.0, 0.0, 0.0]))
        self.first, self.second = linear(FEATURES, _WIDTH, random), linear(_WIDTH, _WIDTH, random)
        self.context = linear(_WIDTH, _WIDTH, random)
        self.listed, self.others = linear(_WIDTH, 1, random, 0), linear(_WIDTH, 1, random, 0)
        self.float()  # As the features are, whatever PyTorch's default.

    def prepare(self, lists: Shortlists) -> None:
        sample = lists.features[:4096][lists.column[:4096] >= 0].float()
        if len(sample) > 1:
            self.mean[:], self.std[:] = sample.mean(0), sample.std(0).clamp(min=0.1)

    def opinions(self, lists: Shortlists) -> Tensor:
        scaled = self.first.weight / self.std  # Cheaper than standardising the features.
        h = F.linear(lists.features.float(), scaled, self.first.bias - scaled @ self.mean).relu_()
        context = self.context(lists.prior[:, None, :-1].softmax(-1) @ h)
        listed = self.listed(self.second(h).add_(context).relu_())
        correction = torch.cat([listed, self.others(context.relu())], 1)[..., 0]
        return torch.stack([lists.prior + correction, lists.model, lists.linked], -1)


def linear(inputs: int, outputs: int, random: torch.Generator | None, gain: float = 1) -> Linear:
    """A layer with PyTorch's usual start times ``gain``, drawn from a generator of one's own."""
    layer = Linear(inputs, outputs, device="meta").to_empty(device="cpu")
    for parameter in layer.parameters():
        parameter.data.uniform_(-(inputs**-0.5), inputs**-0.5, generator=random).mul_(gain)
    return layer


def _normalized(scores: Tensor, lists: Any) -> Tensor:
    return scores.masked_fill(lists.prior <= EMPTY_PRIOR, NEVER).log_softmax(1)
