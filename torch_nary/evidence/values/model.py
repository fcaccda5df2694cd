"""``ValueModel``: the experts of each table, or of each relation of a graph that has values."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import QueryBatch
from torch_nary.data.ragged import split_by
from torch_nary.evaluate import Scorer
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.reranker import under
from torch_nary.evidence.table.cell_lists import plain_chances
from torch_nary.evidence.values.experts import Experts
from torch_nary.evidence.values.quantiles import LEVELS, chances_between


@dataclass(frozen=True, eq=False)
class ValueModel:
    """Answers with values as inputs. It holds no facts, so it works with fewer or more of them."""

    tables: tuple[Experts, ...]

    def member(self, i: int) -> Self:
        """The model of one trial."""
        return type(self)(tuple(experts.member(i) for experts in self.tables))

    def parts(self, queries: QueryBatch) -> Iterator[tuple[Experts, int, np.ndarray]]:
        """Experts, one of their columns, and the queries that ask for it. Others are left out."""
        for experts in self.tables:
            design = experts.design
            column = np.append(design.column, -1).take(queries.open_role, mode="clip")
            known = np.append(~design.measured | (np.diff(design.output_ptr) > 0), False)[column]
            own = np.flatnonzero(np.isin(queries.relation, design.relations) & known)
            own = own[column[own].argsort(kind="stable")]
            for c, part in split_by(column[own], own):
                yield experts, c, part

    def quantiles(self, facts: Indexes, queries: QueryBatch) -> np.ndarray:
        """``[queries, LEVELS]``. A query that no experts answer with a value has NaN."""
        found = np.full((len(queries), len(LEVELS)), np.nan)
        for experts, column, part in self.parts(queries):
            for start in range(0, len(part) * experts.design.measured[column], 4096):
                some = part[start : start + 4096]
                found[some] = experts.quantiles(facts, queries.select(some), column)
        return found

    def chances(self, facts: Indexes, queries: QueryBatch, prior: np.ndarray) -> list[Tensor]:
        """Two opinions on queries of one type, as probabilities of the shape of ``prior``."""
        vocabulary, found = queries.vocabulary, np.stack([prior, prior])
        for experts, column, part in self.parts(queries):
            own, asked = found[:, part], queries.select(part)
            if not experts.design.measured[column]:
                experts.chances(facts, asked, column, own)
            elif len(entities := vocabulary.in_order[asked.type[0]]):
                values = vocabulary.coordinates[entities]
                edges = np.r_[-np.inf, (values[1:] + values[:-1]) / 2, np.inf]
                shares = chances_between(experts.quantiles(facts, asked, column), edges[None])
                at = vocabulary.column[entities]
                own[..., at] = shares * own[0][:, at].sum(1, keepdims=True)
            found[:, part] = own
        return list(torch.from_numpy(found))

    def state_dict(self) -> dict[str, Tensor]:
        """Everything, as tensors."""
        states = enumerate(experts.state_dict() for experts in self.tables)
        return {f"{i}.{name}": tensor for i, state in states for name, tensor in state.items()}

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor]) -> Self:
        """The inverse of :meth:`state_dict`."""
        count = len({name.split(".")[0] for name in state})
        return cls(tuple(Experts.from_state_dict(under(f"{i}.", state)) for i in range(count)))


class WithValues(Scorer):
    """Another scorer, but for the roles whose values seldom recur, which the experts answer."""

    def __init__(self, labels: Scorer, values: ValueModel, facts: Indexes) -> None:
        self._labels, self._values, self._facts = labels, values, facts
        self.vocabulary = labels.vocabulary

    def scores(self, queries: QueryBatch) -> Tensor:
        if not self._facts.continuous[queries.open_role].all():
            return self._labels.scores(queries)
        if self._facts.kb.is_table:
            prior, unseen = plain_chances(self._facts.rows, queries, np.zeros(len(queries)))
        else:
            prior, unseen = np.exp(self._facts.graph.popularity(queries, False)), np.zeros(1)
        chances = self._values.chances(self._facts, queries, prior)[0] * torch.from_numpy(prior > 0)
        share = torch.from_numpy(1 - unseen).float()[:, None] / chances.sum(1, True).clamp(
            min=1e-30
        )
        return chances.mul_(share).log_()
