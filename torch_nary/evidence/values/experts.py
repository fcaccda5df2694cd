"""``Experts``: a forest, a network and two Gaussians that fill the cells of one table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import QueryBatch
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.reranker import under
from torch_nary.evidence.values.design import Design, Features, sample_facts
from torch_nary.evidence.values.forest import TARGETS, Forest
from torch_nary.evidence.values.gaussian import Gaussian
from torch_nary.evidence.values.network import Inputs, RowNetwork
from torch_nary.evidence.values.quantiles import NORMAL, Blend, quantiles_of

ROWS = 100_000
"""The most rows of a table that the experts draw on."""

_TREES, _TRIAL_TREES = 64, 16
_POINTS = 1024  # The most values that a forest tells apart.
_LINEAR = 96  # The most labels that the Gaussians know.
_LEAF = 5  # Rows.


class Neighbours(NamedTuple):
    """A column's ``forest``, and each of its rows' ``code``: a place among the ``answers``.

    Those are entities, or in a column of values, rising coordinates.
    """

    forest: Forest
    code: np.ndarray
    answers: np.ndarray


@dataclass(frozen=True, eq=False)
class Experts:
    """The forest is an index of the facts at hand. The others were fitted, and may be absent.

    Attributes:
        gaussians: For each member, one on the numbers and one on their logarithms.
        limits: ``[columns, 2]``, the values that no answer goes beyond.
        members: Those that speak. In a trial, it is the one that has not learnt its rows.
    """

    design: Design
    blend: Blend
    limits: np.ndarray
    network: RowNetwork | None = None
    gaussians: tuple[tuple[Gaussian, Gaussian], ...] = ()
    members: slice | None = None

    def member(self, i: int) -> Self:
        """The experts of one trial."""
        return replace(self, members=slice(i, i + 1))

    def rows(self, facts: Indexes) -> tuple[Features, np.ndarray]:
        """The features and the weights of the rows that the experts draw on."""

        def build() -> tuple[Features, np.ndarray]:
            rows = facts.kb.select(sample_facts(facts.kb, self.design.relations, ROWS))
            return self.design.of_facts(facts, rows), rows.count / rows.row_weight

        return facts.kept(("rows", self.design), build)

    def opinions(self, facts: Indexes, rows: Features, column: int) -> np.ndarray:
        """``[rows, experts, LEVELS]``: each one's quantiles for a column of values."""
        design, members, found = self.design, self.members or slice(None), []
        if self.network:
            chances = self.network.chances(Inputs.of(design, rows), members, column)
            found.append(quantiles_of(chances, design.grid_of(column), True))
        if self.gaussians:
            x, target = self.linear_inputs(rows), design.first[column]
            each = [
                [g.quantiles(x, target, NORMAL) for g in pair] for pair in self.gaussians[members]
            ]
            found += list(np.mean(each, 0))
        if near := self._neighbours(facts, column):
            shares = near.forest.histogram(self._tree_inputs(rows), near.code, len(near.answers))
            found.append(quantiles_of(shares, near.answers, False))
        else:  # All of the column's rows have been removed.
            found.append(
                quantiles_of(
                    np.ones((len(rows.given), len(grid := design.grid_of(column)))), grid, True
                )
            )
        return np.stack(found, 1).clip(*self.limits[column])

    def quantiles(self, facts: Indexes, queries: QueryBatch, column: int) -> np.ndarray:
        """``[queries, LEVELS]``, for a column of values."""
        opinions = self.opinions(facts, self.design.of_queries(facts, queries), column)
        return self.blend(opinions, column).clip(*self.limits[column])

    def chances(self, facts: Indexes, queries: QueryBatch, column: int, out: np.ndarray) -> None:
        """Turns ``[2, queries, candidates]`` from a prior to the network's and the forest's."""
        design, place = self.design, queries.vocabulary.column
        rows = design.of_queries(facts, queries)
        if near := self._neighbours(facts, column):
            shares = near.forest.histogram(self._tree_inputs(rows), near.code, len(near.answers))
            out[1] *= 0.03
            out[1][:, place[near.answers]] += 0.97 * shares
        out[0] = out[1]
        if self.network and len(listed := place[design.grid_of(column)[:-1].astype(np.int64)]):
            shares = self.network.chances(
                Inputs.of(design, rows), self.members or slice(None), column
            )
            out[0][:, listed] = 0  # The rarer labels share the last output, as the forest has it.
            out[0] *= shares[:, -1:] / out[0].sum(1, keepdims=True).clip(min=1e-9)
            out[0][:, listed] = shares[:, :-1]

    def linear_inputs(self, rows: Features) -> np.ndarray:
        """The numbers, and then an indicator for each of the commonest labels."""
        column, place = self._indicators
        hot = self.design.classes_of(rows)[:, column] == place
        return np.concatenate([rows.numbers, np.where(rows.given[:, column], hot, np.nan)], 1)

    def state_dict(self) -> dict[str, Tensor]:
        """Everything, as tensors."""
        arrays = {f"design.{name}": array for name, array in self.design.arrays().items()}
        arrays |= {f"blend.{name}": array for name, array in self.blend._asdict().items()}
        for j, name in enumerate(Gaussian._fields if self.gaussians else ()):
            arrays[f"gaussians.{name}"] = np.array(
                [[g[j] for g in pair] for pair in self.gaussians]
            )
        state = {
            name: torch.tensor(array) for name, array in (arrays | {"limits": self.limits}).items()
        }
        return state | (self.network.state_dict(prefix="network.") if self.network else {})

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor]) -> Self:
        """The inverse of :meth:`state_dict`."""
        arrays = {name: tensor.numpy() for name, tensor in state.items()}
        design, network = Design.from_arrays(under("design.", arrays)), None
        if weights := under("network.", state):
            network = RowNetwork(design, *weights["first"].shape[::2]).eval()
            network.load_state_dict(weights)
        parts = [arrays.get(f"gaussians.{name}", ()) for name in Gaussian._fields]
        pairs = (tuple(map(Gaussian, *member)) for member in zip(*parts, strict=True))
        blend = Blend(**under("blend.", arrays))
        return cls(design, blend, arrays["limits"], network, tuple(pairs))  # type: ignore[arg-type]

    @cached_property
    def _indicators(self) -> tuple[np.ndarray, np.ndarray]:
        """The column and the class of each indicator. The columns take turns, up to a limit."""
        ptr = self.design.class_ptr
        column = np.arange(len(ptr) - 1).repeat(np.diff(ptr))
        rank = np.arange(len(column)) - ptr[column]
        chosen = np.sort(rank.argsort(kind="stable")[: min(_LINEAR, np.count_nonzero(rank < 32))])
        return column[chosen], chosen

    def _tree_inputs(self, rows: Features) -> np.ndarray:
        """The numbers, and then the labels. What a given label lacks is the least number."""
        design = self.design
        numbers = (rows.numbers - design.centre).clip(-1e30, 1e30)
        numbers[np.isnan(numbers) & rows.given[:, design.owner]] = -1e30
        return np.concatenate(
            [numbers, np.where(rows.entity < 0, np.nan, rows.entity)[:, design.labelled]], 1
        )

    def _neighbours(self, facts: Indexes, column: int) -> Neighbours | None:
        trees = _TRIAL_TREES if self.members else _TREES
        return facts.kept(("forest", self.design, column), lambda: self._grow(facts, column, trees))

    def _grow(self, facts: Indexes, column: int, trees: int) -> Neighbours | None:
        design, (rows, weight) = self.design, self.rows(facts)
        if not (known := rows.given[:, column]).any():
            return None
        rows, weight = rows.select(known), weight[known]
        if design.measured[column]:
            values = rows.numbers[:, design.first[column]]
            answers, code = np.unique(values, return_inverse=True)
            rank = np.sort(values).searchsorted(values)
            if len(answers) > _POINTS:
                _, code = np.unique(rank * _POINTS // len(rank), return_inverse=True)
                answers = np.bincount(code, values) / np.bincount(code)
            targets: np.ndarray = np.zeros((len(values), TARGETS))
            for j, own in enumerate((rank, values.clip(*np.quantile(values, [0.005, 0.995])))):
                targets[:, j] = (own - own.mean()) / (own.std() or 1)
        else:
            answers, code = np.unique(rows.entity[:, column], return_inverse=True)
            targets = code
        features, owner = (
            self._tree_inputs(rows),
            np.r_[design.owner, np.flatnonzero(design.labelled)],
        )
        usable = (owner != column) & (np.fmax.reduce(features) > np.fmin.reduce(features))
        is_label = np.arange(len(owner)) >= len(design.owner)
        trees = trees // 2 if len(code) > 2000 else trees
        forest = Forest.grow(
            features, is_label, np.flatnonzero(usable), targets, weight, trees, _LEAF
        )
        return Neighbours(forest, code, answers)
