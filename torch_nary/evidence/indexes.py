"""The facts that serve as evidence, with each of their indexes built on first use."""

from dataclasses import dataclass
from functools import cached_property

from torch_nary.data import KnowledgeBase
from torch_nary.evidence.graph.fact_index import FactIndex
from torch_nary.evidence.lookup import FactLookup
from torch_nary.evidence.table.groups import RowIndex


@dataclass(frozen=True, eq=False)
class Indexes:
    """The distinct facts ``kb``. The training facts ``train`` settle which queries are partial."""

    kb: KnowledgeBase
    train: KnowledgeBase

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
