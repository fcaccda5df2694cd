"""The knowledge base that users hold: facts, with ways to split, transform and convert them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from importlib import import_module
from typing import TYPE_CHECKING, Any, Self

import numpy as np

import torch_nary.data.clique as clique
import torch_nary.data.fact_nodes as groups
import torch_nary.data.graphs as graphs
from torch_nary.data.facts import FactArrays
from torch_nary.data.splits import as_times, deal, deal_in_order
from torch_nary.data.vocabulary import Vocabulary, clean
from torch_nary.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd
    from torch import Tensor
    from torch_geometric.data import HeteroData


@dataclass(frozen=True, eq=False, repr=False)
class KnowledgeBase(FactArrays):
    """An immutable list of facts, each a relation with any number of (role, entity) slots."""

    def split(
        self, valid: float = 0.1, test: float = 0.1, seed: int = 0, by: str | None = None
    ) -> tuple[Self, Self, Self]:
        """Train, valid and test: a partition on one vocabulary, which is random by default.

        A table is split by rows, so equal rows may fall on both sides. A graph is split by facts.

        Args:
            valid: The share that goes to valid.
            test: The share that goes to test.
            seed: Draws the random partition.
            by: A role or column of numbers or dates. The latest facts then go to test, and those
                before them to valid. Facts of one time stay together, and train gets any without.
        """
        if min(valid, test) < 0 or not valid + test < 1:
            raise InputError(f"valid={valid} and test={test} must be shares that leave some over.")
        facts = self.unique()
        total = int((rows := facts.whole_rows).sum())
        held_out = [max(1, round(total * share)) if share else 0 for share in (valid, test)]
        if sum(held_out) >= total:
            raise InputError(f"Too few facts to split into train, valid and test: {total}.")
        if by is None:
            parts = deal(rows, held_out, np.random.default_rng(seed))
        else:
            parts = deal_in_order(rows, held_out, facts._times(clean(by)))
        first, second, rest = map(facts.with_rows, parts)
        return rest, first, second

    def _times(self, name: str) -> np.ndarray:
        """``[F]``, the latest value in the roles of this name, or −∞."""
        vocabulary = self.vocabulary
        named = np.array([role.name == name for role in vocabulary.roles])[self.role]
        if not named.any():
            raise unknown("role", name, (role.name for role in vocabulary.roles))
        values, index = np.unique(self.entity[named], return_inverse=True)
        time = np.full(len(self), -np.inf)
        np.maximum.at(
            time, self.fact[named], as_times([vocabulary.entities[e] for e in values], name)[index]
        )
        return time

    def instances(self, fact_nodes: bool = True) -> "KnowledgeBase":
        """A fact for each way to choose one entity per role, up to 100,000 ways for a fact.

        With ``fact_nodes``, those that come from one fact share an entity in the role ``FACT-ID``.
        """
        return _whole(groups.instances(self, fact_nodes))

    def grouped(self) -> "KnowledgeBase":
        """G_fact: facts that differ in one role only share an entity in the role ``FACT-ID``."""
        return _whole(groups.with_fact_nodes(self, groups.group_keys(self)))

    def star_to_clique(self) -> "KnowledgeBase":
        """The distinct triples between every two slots of a fact, in ``relation/role.role``."""
        return _whole(clique.star_to_clique(self))

    def reify(self) -> "KnowledgeBase":
        """A new entity for each distinct fact, with a triple in ``relation/role`` for each slot."""
        return _whole(clique.reify(self))

    def to_frame(self) -> "pd.DataFrame":
        """The facts by label. ``read`` of the frame gives equal ones."""
        return import_module("torch_nary.io.export").to_frame(self)

    def write(self, path: str | os.PathLike[str]) -> dict[str, Any]:
        """Writes them in the format of the file's name. Gives the options that read them back."""
        return import_module("torch_nary.io.export").write_facts(self, path)

    def to_hetero_data(self) -> "HeteroData":
        """The graph of entity nodes and fact nodes, with one edge each way per slot."""
        return graphs.to_hetero_data(self)

    @classmethod
    def from_hetero_data(cls, data: "HeteroData", vocabulary: Vocabulary | None = None) -> Self:
        """The facts of a fact graph, or the edges of any other heterogeneous graph as triples.

        Args:
            data: A graph as :meth:`to_hetero_data` gives it, or one whose edge types become the
                relations and whose node types become the entities' types.
            vocabulary: The labels of a fact graph's ids. Without it, the label of id 7 is ``"7"``.
        """
        return cls(*graphs.from_hetero_data(data, vocabulary))

    @classmethod
    def from_edge_index(
        cls,
        edge_index: "Tensor | np.ndarray",
        edge_type: "Tensor | np.ndarray",
        entities: int | Sequence[str] | None = None,
        relations: int | Sequence[str] | None = None,
    ) -> Self:
        """A triple per edge of a relational graph, with its ids and in its order.

        Args:
            edge_index: ``[2, E]``, the subjects and the objects.
            edge_type: ``[E]``, the relations. Relation ``r`` gets the roles ``2r`` and ``2r + 1``.
            entities: Their labels by id, or their number. Unlabelled, id 7 is ``"7"``.
            relations: Likewise.
        """
        return cls(*graphs.from_edge_index(edge_index, edge_type, entities, relations))

    @classmethod
    def from_pykeen(cls, factory: Any) -> Self:
        """The triples of a PyKEEN triples factory, with its ids and labels, and no inverses."""
        return cls(*graphs.from_pykeen(factory))


def _whole(facts: FactArrays) -> KnowledgeBase:
    return KnowledgeBase(*(getattr(facts, field.name) for field in fields(FactArrays)))


def check_facts(**arguments: object) -> None:
    """Refuses an argument that is neither a knowledge base nor ``None``."""
    for name, value in arguments.items():
        if not isinstance(value, KnowledgeBase | None):
            raise InputError(
                f"{name} must be a KnowledgeBase, not a {type(value).__name__}. "
                "torch_nary.read makes one, and its split method makes train, valid and test."
            )
