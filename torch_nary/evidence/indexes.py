"""The facts that serve as evidence, with each of their indexes built on first use."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.data.columns import continuous_roles
from torch_nary.evidence.graph.fact_index import FactIndex
from torch_nary.evidence.lookup import FactLookup
from torch_nary.evidence.table.groups import RowIndex
from torch_nary.loader.subgraphs import SubgraphSampler

Index = TypeVar("Index")


@dataclass(frozen=True, eq=False)
class Indexes:
    """The distinct facts ``kb``. The training facts ``train`` settle which queries are partial."""

    kb: KnowledgeBase
    train: KnowledgeBase
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @cached_property
    def lookup(self) -> FactLookup:
        """By slot, for exact counts."""
        return FactLookup(self.kb)

    @cached_property
    def graph(self) -> FactIndex:
        """By entity, for walks."""
        return FactIndex(self.kb, self.train)

    @cached_property
    def rows(self) -> RowIndex:
        """By a table's columns, for group-by counts."""
        return RowIndex(self.lookup)

    @cached_property
    def new_entities(self) -> np.ndarray:
        """The entities that have facts, but no training facts."""
        trained = np.bincount(self.train.entity, minlength=self.kb.num_entities)
        return np.flatnonzero((self.graph.degree > 0) & (trained == 0))

    @cached_property
    def continuous(self) -> np.ndarray:
        """A mask of the roles whose training values seldom recur, or that hold free text."""
        own = continuous_roles(self.train)
        return np.pad(own, (0, self.kb.num_roles - len(own)))

    def sampler(self, num_roles: int, num_nodes: int, num_facts: int) -> SubgraphSampler:
        """For subgraphs of the facts that have only the first ``num_roles`` roles."""

        def build() -> SubgraphSampler:
            new = np.bincount(self.kb.fact, self.kb.role >= num_roles, len(self.kb))
            kb = self.kb.select(new == 0) if new.any() else self.kb
            return SubgraphSampler(kb, num_nodes, num_facts)

        return self.kept(("sampler", num_roles, num_nodes, num_facts), build)

    def kept(self, key: Hashable, build: Callable[[], Index]) -> Index:
        """A further index of these facts, which is built when its key is first asked for."""
        if key not in self._kept:
            self._kept[key] = build()
        return self._kept[key]
