"""The facts that serve as evidence, with each of their indexes built on first use."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.evidence.graph.fact_index import FactIndex
from torch_nary.evidence.lookup import FactLookup
from torch_nary.evidence.table.groups import RowIndex
from torch_nary.loader.subgraphs import SubgraphSampler


@dataclass(frozen=True, eq=False)
class Indexes:
    """The distinct facts ``kb``. The training facts ``train`` settle which queries are partial."""

    kb: KnowledgeBase
    train: KnowledgeBase
    _samplers: dict[tuple[int, int, int], SubgraphSampler] = field(default_factory=dict, init=False)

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

    def sampler(self, num_roles: int, num_nodes: int, num_facts: int) -> SubgraphSampler:
        """For subgraphs of the facts that have only the first ``num_roles`` roles."""
        if (key := (num_roles, num_nodes, num_facts)) not in self._samplers:
            new = np.bincount(self.kb.fact, self.kb.role >= num_roles, len(self.kb))
            kb = self.kb.select(new == 0) if new.any() else self.kb
            self._samplers[key] = SubgraphSampler(kb, num_nodes, num_facts)
        return self._samplers[key]
