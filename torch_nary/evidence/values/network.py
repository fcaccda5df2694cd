"""A small network that fills the hidden cells of a row from the others, all in one pass."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Module, Parameter

from torch_nary.evidence.values.design import Design, Features
from torch_nary.ops import dropout

_HIDDEN = 0.2  # The share of a row's cells that a training step hides,
_SPARSE = 0.15  # but for this share of the rows, which lose any share.
_BLUR = 0.6  # The standard deviation of a number's target, in points of its grid.
_DROPOUT = 0.1


class Inputs(NamedTuple):
    """``[rows, ...]``: the ``numbers``, each cell's ``label``, and whether it is ``shown``."""

    numbers: Tensor
    label: Tensor
    shown: Tensor

    @classmethod
    def of(cls, design: Design, features: Features) -> "Inputs":
        numbers = (features.numbers - design.centre).astype(np.float32)
        return cls(*map(torch.from_numpy, (numbers, design.classes_of(features), features.given)))


class RowNetwork(Module):
    """Several residual networks of one shape, side by side.

    A number comes in as a piecewise-linear code over its column's quantiles (Gorishniy et al.
    2022), and a label as a free vector. Each column goes out as a softmax: over its commonest
    labels, or over a grid of its quantiles.
    """

    def __init__(self, design: Design, members: int, width: int) -> None:
        super().__init__()
        self._source, self._owner = torch.tensor(design.knot_feature), torch.tensor(design.owner)
        self._low, self._span = torch.tensor(design.knots.T, dtype=torch.float32)
        self._gain = 1.5 * self._source.bincount()[self._source] ** -0.5
        self._ptr, self._labelled = design.output_ptr, torch.tensor(np.flatnonzero(design.labelled))
        columns, outputs = len(design.type), int(self._ptr[-1])

        def weight(inputs: int, *shape: int) -> Parameter:
            return Parameter(torch.empty(members, *shape).uniform_(-1, 1) * inputs**-0.5)

        inputs = len(self._source) + columns
        self.first = weight(inputs + 4 * len(self._labelled), inputs + 1, width)
        self.vectors = weight(inputs + 4 * len(self._labelled), len(design.classes) + 1, width)
        self.inner = torch.nn.ParameterList(weight(width, width + 1, width) for _ in range(4))
        self.last = weight(width, width + 1, outputs)
        self.float()

    def forward(
        self, rows: Inputs, members: slice = slice(None), column: int | None = None
    ) -> Tensor:
        """``[members, rows, outputs]``, of all columns or one. ``rows`` has members first too."""

        def linear(x: Tensor, weight: Tensor) -> Tensor:
            return torch.baddbmm(weight[members, -1:], x, weight[members, :-1])

        with torch.no_grad():
            numbers = rows.numbers.masked_fill(~rows.shown[..., self._owner], torch.nan)
            code = (numbers[..., self._source] - self._low).div_(self._span).clamp_(0, 1)
            code = code.mul_(2).sub_(1).mul_(self._gain).nan_to_num_()
            x = torch.cat([code, rows.shown.float()], 2)
        h = linear(x, self.first)
        if len(self._labelled):
            table = self.vectors[members]
            label = ((rows.label + 1) * rows.shown)[..., self._labelled]
            label = label + table.size(1) * torch.arange(len(table))[:, None, None]
            h = h + F.embedding_bag(label.flatten(0, 1), table.flatten(0, 1), mode="sum").view_as(h)
        for widen, narrow in zip(self.inner[::2], self.inner[1::2], strict=True):
            inner = F.gelu(linear(F.layer_norm(h, h.shape[2:]), widen))
            h = h + linear(dropout(inner, _DROPOUT, self.training), narrow)
        outputs = slice(None) if column is None else slice(*self._ptr[column : column + 2])
        return linear(F.layer_norm(h, h.shape[2:]), self.last[..., outputs])

    @torch.no_grad()
    def chances(self, rows: Inputs, members: slice, column: int) -> np.ndarray:
        """``[rows, outputs]``: the members' mean distribution of a column that is not shown."""
        count = len(self.first[members])
        logits = self(Inputs(*(part.expand(count, -1, -1) for part in rows)), members, column)
        return logits.softmax(2).mean(0).numpy()


class MaskedCells:
    """The trainer's objective: each member fills random cells of the rows that it may learn."""

    table = None

    def __init__(
        self, network: RowNetwork, design: Design, rows: Features, weight: np.ndarray, batch: int
    ) -> None:
        """``weight``, ``[members, rows]``, says how often each member is to draw each row."""
        self._network, self._rows, self._batch = network, Inputs.of(design, rows), batch
        self._ends = torch.from_numpy(weight.cumsum(1) / weight.sum(1, keepdims=True).clip(1e-30))
        self.per_epoch, sizes = 50, np.diff(design.output_ptr)
        self._member_of = torch.eye(len(sizes)).repeat_interleave(torch.from_numpy(sizes), 0)
        # A target is spread over the three outputs around its place.
        place = design.output_places(rows)
        taps = np.nan_to_num(place).round()[..., None] + [-1, 0, 1]
        share = np.exp(
            -0.5
            * ((taps - place[..., None]) / np.where(design.measured, _BLUR, 0.01)[:, None]) ** 2
        )
        share = np.nan_to_num(share) * ((taps >= 0) & (taps < sizes[:, None]))
        self._share = torch.from_numpy(share / share.sum(2, keepdims=True).clip(1e-30)).float()
        taps = (taps + design.output_ptr[:-1, None]).clip(0, design.output_ptr[-1] - 1)
        self._taps, self._rate = torch.from_numpy(taps).long(), max(_HIDDEN, 1 / len(sizes))

    def order(self, rng: np.random.Generator) -> np.ndarray:
        return np.arange(self.per_epoch)

    def __call__(self, examples: np.ndarray, step: int) -> Tensor:
        shape = (len(self._ends), self._batch)
        at = torch.searchsorted(self._ends, torch.rand(shape, dtype=torch.float64))
        at = at.clamp_(max=self._ends.size(1) - 1)
        numbers, label, given = (part[at] for part in self._rows)
        rate = torch.rand(*shape, 1).div_(_SPARSE)
        hidden = torch.rand(given.shape) < rate.masked_fill_(rate > 1, self._rate)
        logits = self._network(Inputs(numbers, label, given & ~hidden)).clamp(-40, 40)
        share = self._share[at] * hidden[..., None]
        totals = (logits.exp() @ self._member_of + 1e-30).log()
        own = logits.gather(2, self._taps[at].flatten(2))
        loss = ((totals * share.sum(3)).sum() - (own * share.flatten(2)).sum()) / self._batch
        loss.backward()
        return loss.detach()

    def release(self) -> None:
        pass
