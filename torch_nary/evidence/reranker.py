"""The small network that weighs a model's opinion against the evidence."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Buffer, Linear, Module

from torch_nary.evidence.shortlist import EMPTY_PRIOR, FEATURES, Shortlists
from torch_nary.train import Schedule, Settings

_WIDTH = 48
_BATCH = 128
_AS_TRAINED = (1.0, 0.0, 0.0)


class Example(NamedTuple):
    """Lists, and the place of each one's ``answer``. That of an unlisted one is the last."""

    lists: Shortlists
    answer: Tensor

    @classmethod
    def of(cls, lists: Shortlists, column: Tensor) -> "Example":
        """From the answers' columns. Many are kept, so their features take half the space."""
        found, place = (lists.column == column[:, None]).max(1)
        lists = lists._replace(features=lists.features.half())
        return cls(lists, place.where(found, lists.column.size(1)))


class Reranker(Module):
    """Gives log-probabilities ``[B, K + 1]``: of each listed candidate, and of all the others.

    It starts out as the priors, and learns a correction from each candidate's features and from a
    summary of its list. ``blend`` weighs that against the model alone, and against being linked.
    """

    def __init__(self) -> None:
        super().__init__()
        self.mean, self.std = Buffer(torch.zeros(FEATURES)), Buffer(torch.ones(FEATURES))
        self.blend = Buffer(torch.tensor(_AS_TRAINED))
        self.first, self.second = Linear(FEATURES, _WIDTH), Linear(_WIDTH, _WIDTH)
        self.context = Linear(_WIDTH, _WIDTH)
        self.listed, self.others = Linear(_WIDTH, 1), Linear(_WIDTH, 1)
        for parameter in (*self.listed.parameters(), *self.others.parameters()):
            torch.nn.init.zeros_(parameter)
        self.float()  # As the features are, whatever PyTorch's default.

    def forward(self, lists: Shortlists) -> Tensor:
        return _normalized(self._opinions(lists) @ self.blend, lists)

    def fit(self, examples: Sequence[Example], settings: Settings) -> None:
        """Learns all but the ``blend``."""
        lists, answer = _joined(examples)
        sample = lists.features[:4096][lists.column[:4096] >= 0].float()
        if len(sample) > 1:
            self.mean[:], self.std[:] = sample.mean(0), sample.std(0).clamp(min=0.1)
        optimizer = torch.optim.AdamW(self.parameters(), weight_decay=settings.weight_decay)
        schedule = Schedule(settings, -(-len(answer) // _BATCH))
        for _ in range(settings.epochs):
            for batch in torch.randperm(len(answer)).split(_BATCH):
                if schedule.done >= 1:
                    return
                optimizer.param_groups[0]["lr"] = schedule.lr
                F.nll_loss(self(Shortlists(*(t[batch] for t in lists))), answer[batch]).backward()
                optimizer.step()
                optimizer.zero_grad()
                schedule.advance()

    def calibrate(self, examples: Sequence[Example]) -> None:
        """Sets the three numbers of ``blend`` to make these answers most likely."""
        lists, answer = _joined(examples)
        with torch.no_grad():
            opinions = self._opinions(lists)
        blend = self.blend.clone().requires_grad_()
        optimizer = torch.optim.LBFGS([blend], max_iter=30, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            # The penalty keeps a handful of answers from moving the blend far.
            total = F.nll_loss(_normalized(opinions @ blend, lists), answer, reduction="sum")
            total = (total + 5 * (blend - self.blend).square().sum()) / len(answer)
            total.backward()
            return total

        optimizer.step(loss)
        self.blend[:] = blend.detach()

    def _opinions(self, lists: Shortlists) -> Tensor:
        scaled = self.first.weight / self.std  # Cheaper than standardising the features.
        h = F.linear(lists.features.float(), scaled, self.first.bias - scaled @ self.mean).relu_()
        context = self.context(lists.prior[:, None, :-1].softmax(-1) @ h)
        listed = self.listed(self.second(h).add_(context).relu_())
        correction = torch.cat([listed, self.others(context.relu())], 1)[..., 0]
        return torch.stack([lists.prior + correction, lists.model, lists.linked], -1)


def _joined(examples: Sequence[Example]) -> Example:
    lists, places = zip(*examples, strict=True)
    return Example(Shortlists(*map(torch.cat, zip(*lists, strict=True))), torch.cat(places))


def _normalized(scores: Tensor, lists: Shortlists) -> Tensor:
    return scores.masked_fill(lists.prior <= EMPTY_PRIOR, -1e4).log_softmax(1)
