"""The small network that weighs models against group-by counts, for the cells of a table."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Buffer, Parameter

from torch_nary.evidence.reranker import EMPTY_PRIOR, NEVER, Example, ListRanker, linear
from torch_nary.evidence.table.cell_lists import GROUPS, PAIRS, ROWS, SINGLES, UNSEEN, CellLists
from torch_nary.evidence.table.groupings import Groupings
from torch_nary.train import Settings

_FEW = 100  # Examples.
_WIDTH = 16
_SPREAD = 0.3  # The standard deviation of the prior on how far a parameter moves from its start.


class CellReranker(ListRanker):
    """Gives the log-probability of each place of :class:`CellLists`, in three steps.

    1. The models and the values' frequencies are multiplied, each to a power of its own.
    2. Each group updates that with its counts, and a gate mixes the results by how far each group
       can be trusted.
    3. A correction learns what no mixture can say, such as that the table's rows never recur.

    Each column has its own parameters beside the shared ones. All start at values that trust the
    groupings by their gain, and a prior holds them there unless the examples say otherwise.
    """

    known: Tensor
    stiffness = 20.0

    def __init__(self, groupings: Groupings, models: int, random: torch.Generator | None) -> None:
        super().__init__()
        columns = len(groupings.columns)
        gain, size = torch.from_numpy(groupings.gain), torch.tensor((groupings.columns >= 0).sum(2))
        gain = (gain * (size > 0)).clamp(min=0)
        # What is known of each grouping. The rows that match in full come last.
        parts = [torch.from_numpy(groupings.alpha).log(), gain / (gain.amax(1, True) + 0.02)]
        known = torch.stack([*parts, gain.log1p(), size / 2, torch.zeros_like(gain)], 2)
        exact = torch.tensor([2.0, 0, 0, 0, 1]).expand(columns, 1, -1)
        self.register_buffer("known", torch.cat([known, exact], 1), persistent=False)
        self.blend = Buffer(torch.tensor([1.0, 0.0]))

        shapes = {"power": (models,), "per_group": (GROUPS + 1, 3), "shift": (_WIDTH,)}
        self.shared = torch.nn.ParameterDict(
            {k: Parameter(torch.zeros(v)) for k, v in shapes.items()}
        )
        self.own = torch.nn.ParameterDict(
            {k: Parameter(torch.zeros(columns, *v)) for k, v in shapes.items()}
        )
        self.group_in, self.group_out = linear(14, _WIDTH, random), linear(_WIDTH, 3, random, 0)
        self.value_in = linear(11 + models, _WIDTH, random)
        self.value_out = linear(_WIDTH, 1, random, 0)
        self.power_in = linear(3 + models, max(models, 1), random, 0)
        self.query_in = linear(7, _WIDTH, random)
        self.float()
        self._start = [parameter.detach().clone() for parameter in self.parameters()]

    def fit(
        self, examples: Sequence[Example], settings: Settings, rng: np.random.Generator
    ) -> None:
        """Few examples are fitted too well, so their scores are then flattened a little."""
        super().fit(examples, settings, rng)
        count = sum(len(example.answer) for example in examples)
        self.blend[0] = (count + _FEW) / (count + 2 * _FEW)

    def penalty(self) -> Tensor:
        moves = [now - start for now, start in zip(self.parameters(), self._start, strict=True)]
        return torch.cat([move.flatten() for move in moves]).square().sum() / (2 * _SPREAD**2)

    def opinions(self, lists: CellLists) -> Tensor:
        empty, prior = lists.prior <= EMPTY_PRIOR, lists.prior.clamp(min=-25)
        lift = lists.models - prior[..., None]
        sureness = torch.cat([lists.query.log1p(), lists.models.amax(1).exp()], 1)
        power = self._parameter("power", lists) + self.power_in(sureness)[:, : lift.size(2)]
        power = power + 0.6 / max(lift.size(2), 1)
        base = (prior + (lift * power[:, None]).sum(2)).masked_fill(empty, NEVER).log_softmax(1)

        gate, alpha, weight = self.weigh_groups(lists)
        rows, shares = lists.groups[..., ROWS], lists.features.float()
        trust = gate * rows / (rows + alpha)
        mixed = (shares @ trust[..., None])[..., 0] + (1 - trust.sum(1, True)) * base.exp()
        mixed = mixed.clamp(min=1e-12).log()

        # The log of how much likelier each group makes each value.
        smoothing = self.known[lists.target, :, 0].exp() / rows.clamp(min=1e-9)
        odds = (shares / (prior.exp()[..., None] * smoothing[:, None])).log1p_()
        odds -= smoothing.reciprocal().log1p()[:, None]
        kinds = torch.eye(UNSEEN + 1)[:, -2:].expand(len(rows), -1, -1)
        exact = (shares[..., -1] * rows[:, -1:]).log1p()
        plain = [prior / 4 + 1, base / 4 + 1, mixed / 4 + 1, mixed.exp(), odds.amax(2) / 3]
        plain += [odds[..., :-1].mean(2), exact, (exact > 0).float(), lists.echo.float()]
        features = torch.cat([torch.stack(plain, 2), lift / 3, kinds], 2)
        best = [mixed.exp().amax(1), base.exp().amax(1), trust.sum(1), rows[:, -1].log1p() / 2]
        query = torch.cat([lists.query.log1p(), torch.stack(best, 1)], 1)
        context = self.query_in(query) + self._parameter("shift", lists)
        correction = self.value_out(F.silu(self.value_in(features) + context[:, None])) * 3
        return torch.stack([mixed + (correction + odds @ weight[..., None])[..., 0], base], 2)

    def weigh_groups(self, lists: CellLists) -> tuple[Tensor, Tensor, Tensor]:
        """Each group's share of the mixture, its ``α``, and its power in the correction."""
        known, rows = self.known[lists.target], lists.groups[..., ROWS]
        some = rows.clamp(min=1e-9)
        sure = rows / (rows + known[..., 0].exp())
        agree = (lists.groups[..., PAIRS] - rows).clamp(min=0) / (
            some * (rows - 1).clamp(min=0) + 1
        )
        sums = [
            rows.log1p() / 3,
            sure,
            agree,
            lists.groups[..., SINGLES] / some,
            (rows <= 1).float(),
        ]
        merit = sure * known[..., 2]
        merit = merit / (merit.amax(1, True) + 0.01)  # Beside that of the query's other groups.
        sums += [merit]
        query = lists.query.log1p()[:, None].expand(-1, GROUPS, -1)
        features = torch.cat([known, torch.stack(sums, 2), query], 2)
        own = self._parameter("per_group", lists)
        gate, alpha, weight = (
            own[:, :-1] + self.group_out(F.silu(self.group_in(features)))
        ).unbind(2)
        gate = (3 * gate + 5 * merit).masked_fill(rows == 0, NEVER)
        gate = torch.cat([gate, 3 * own[:, -1:, 0] + 2], 1).softmax(1)[:, :-1]
        return gate, (known[..., 0] + 2 * alpha).exp(), weight * 0.5

    def _parameter(self, name: str, lists: CellLists) -> Tensor:
        return self.shared[name] + self.own[name].index_select(0, lists.target)
