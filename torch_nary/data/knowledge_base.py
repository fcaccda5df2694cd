"""The container of facts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from torch_nary.data import graphs
from torch_nary.data.keys import OPEN, KeySet, fact_keys, slot_keys
from torch_nary.data.ragged import expand, pointers
from torch_nary.data.vocabulary import Vocabulary
from torch_nary.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor
    from torch_geometric.data import HeteroData


_ALL = slice(None)


@dataclass(frozen=True, eq=False, repr=False)
class KnowledgeBase:
    """An immutable list of facts, each a relation with any number of (role, entity) slots.

    Attributes:
        vocabulary: The labels behind the ids.
        relation: ``[F]``, each fact's relation.
        ptr: ``[F + 1]``. Fact ``f`` has the slots ``ptr[f]:ptr[f + 1]``, at least one.
        role: ``[S]``, each slot's role.
        entity: ``[S]``, each slot's entity.
        notes: What the reader decided or left out, in words.
    """

    vocabulary: Vocabulary
    relation: np.ndarray
    ptr: np.ndarray
    role: np.ndarray
    entity: np.ndarray
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("relation", "ptr", "role", "entity"):
            array = np.asarray(getattr(self, name))
            frozen = array.flags.owndata and not array.flags.writeable  # Another's, to be shared.
            array = array.astype(np.int64, copy=not frozen)
            array.flags.writeable = False
            object.__setattr__(self, name, array)
        ends = (len(self.ptr) - 1, self.ptr[0], self.ptr[-1], len(self.role))
        if ends != (len(self), 0, len(self.entity), len(self.entity)) or (self.arity < 1).any():
            raise InputError("ptr must cut the slots into one non-empty run per fact.")
        for name, ids, bound in (
            ("relation", self.relation, self.num_relations),
            ("role", self.role, self.num_roles),
            ("entity", self.entity, self.num_entities),
        ):
            if len(ids) and not 0 <= ids.min() <= ids.max() < bound:
                raise InputError(f"A {name} id lies outside the vocabulary, which has {bound}.")

    def __len__(self) -> int:
        return len(self.relation)

    def __repr__(self) -> str:
        return (
            f"KnowledgeBase(facts={len(self)}, entities={self.num_entities}, "
            f"relations={self.num_relations}, roles={self.num_roles})"
        )

    @property
    def num_entities(self) -> int:
        return len(self.vocabulary.entities)

    @property
    def num_relations(self) -> int:
        return len(self.vocabulary.relations)

    @property
    def num_roles(self) -> int:
        return len(self.vocabulary.roles)

    @cached_property
    def arity(self) -> np.ndarray:
        """``[F]``, each fact's number of slots."""
        return np.diff(self.ptr)

    @cached_property
    def fact(self) -> np.ndarray:
        """``[S]``, each slot's fact."""
        return np.repeat(np.arange(len(self)), self.arity)

    @cached_property
    def keys(self) -> np.ndarray:
        """``[F]``, equal for facts with the same relation and the same slots in any order."""
        return fact_keys(self.relation, self.ptr, self.role, self.entity)

    def query_keys(self, slots: np.ndarray | slice = _ALL) -> np.ndarray:
        """For each slot, the key of its fact with that slot opened."""
        return self.keys_with(slots, OPEN)

    def keys_with(self, slots: np.ndarray | slice, entity: np.ndarray | int) -> np.ndarray:
        """The key that each slot's fact would have with this entity in that slot."""
        role = self.role[slots]
        rest = self.keys[self.fact[slots]] - slot_keys(role, self.entity[slots])
        return rest + slot_keys(role, entity)

    def has_keys(self, wanted: np.ndarray) -> np.ndarray:
        """A mask of the keys that are those of a fact here."""
        return self._key_set.has(wanted)

    @cached_property
    def _key_set(self) -> KeySet:
        return KeySet(self.keys)

    def among(self, other: "KnowledgeBase") -> np.ndarray:
        """A mask of the facts that ``other``, which has the same ids, has too."""
        return other.has_keys(self.keys)

    def expressible_in(self, earlier: Vocabulary) -> np.ndarray:
        """A mask of the facts whose relation and roles were in this vocabulary before it grew."""
        mask = self.relation < len(earlier.relations)
        mask[self.fact[self.role >= len(earlier.roles)]] = False
        return mask

    def slots_of(self, facts: np.ndarray) -> np.ndarray:
        """The slots of these facts."""
        return expand(self.ptr[facts], self.arity[facts])[1]

    def labels(self, fact: int) -> tuple[str, list[tuple[str, str]]]:
        """One fact in words: its relation, and its (role, entity) slots."""
        words = self.vocabulary
        slots = slice(start := self.ptr[:-1][fact], start + self.arity[fact])
        pairs = zip(self.role[slots].tolist(), self.entity[slots].tolist(), strict=True)
        relation = words.relations[self.relation[fact]]
        return relation, [(words.roles[r].name, words.entities[e]) for r, e in pairs]

    def select(self, facts: np.ndarray | slice) -> Self:
        """The facts that an index, a mask or a slice picks, with the same vocabulary."""
        facts = np.arange(len(self))[facts]
        slots = self.slots_of(facts)
        ptr = pointers(self.arity[facts])
        return type(self)(
            self.vocabulary, self.relation[facts], ptr, self.role[slots], self.entity[slots]
        )

    def thinned(self, rng: np.random.Generator) -> Self:
        """The same facts, each losing slots at a random rate of its own, but never all of them."""
        keep = rng.random(len(self.role)) >= rng.random(len(self))[self.fact]
        keep[self.ptr[:-1] + rng.integers(self.arity)] = True
        ptr = pointers(keep)[self.ptr]
        return type(self)(self.vocabulary, self.relation, ptr, self.role[keep], self.entity[keep])

    def joined(self, *others: "KnowledgeBase") -> Self:
        """These facts and then the others'. Each one's vocabulary is the last one or extends it."""
        parts: list[KnowledgeBase] = [self, *others]
        relation, arity, role, entity = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("relation", "arity", "role", "entity")
        )
        return type(self)(parts[-1].vocabulary, relation, pointers(arity), role, entity)

    def with_vocabulary(self, vocabulary: Vocabulary) -> Self:
        """The same ids, under a vocabulary that has them."""
        return self if vocabulary is self.vocabulary else replace(self, vocabulary=vocabulary)

    def unique(self) -> Self:
        """The first of each set of equal facts, with a note that counts the others."""
        ordered = np.sort(self.keys)
        if not (repeats := np.count_nonzero(ordered[1:] == ordered[:-1])):
            return self
        first = np.sort(np.unique(self.keys, return_index=True)[1])
        note = f"Merged {repeats:,} duplicate {'fact' if repeats == 1 else 'facts'}."
        return replace(self.select(first), notes=(*self.notes, note))

    def split(
        self, valid: float = 0.1, test: float = 0.1, seed: int = 0
    ) -> tuple[Self, Self, Self]:
        """Train, valid and test: a random partition of the distinct facts, on one vocabulary."""
        if min(valid, test) < 0 or not valid + test < 1:
            raise InputError(f"valid={valid} and test={test} must be shares that leave some over.")
        facts = self.unique()
        held_out = [max(1, round(len(facts) * share)) if share else 0 for share in (valid, test)]
        if sum(held_out) >= len(facts):
            raise InputError(f"Too few facts to split into train, valid and test: {len(facts)}.")
        order = np.random.default_rng(seed).permutation(len(facts))
        parts = [facts.select(np.sort(part)) for part in np.split(order, np.cumsum(held_out))]
        return parts[2], parts[0], parts[1]

    def instances(self, fact_nodes: bool = True) -> "KnowledgeBase":
        """A fact for each way to choose one entity per role, up to 100,000 ways for a fact.

        With ``fact_nodes``, those that come from one fact share an entity in the role ``FACT-ID``.
        """
        from torch_nary.data.fact_nodes import instances

        return instances(self, fact_nodes)

    def grouped(self) -> "KnowledgeBase":
        """G_fact: facts that differ in one role only share an entity in the role ``FACT-ID``."""
        from torch_nary.data.fact_nodes import group_keys, with_fact_nodes

        return with_fact_nodes(self, group_keys(self))

    def star_to_clique(self) -> "KnowledgeBase":
        """The distinct triples between every two slots of a fact, in ``relation/role.role``."""
        from torch_nary.data.clique import star_to_clique

        return star_to_clique(self)

    def reify(self) -> "KnowledgeBase":
        """A new entity for each distinct fact, with a triple in ``relation/role`` for each slot."""
        from torch_nary.data.clique import reify

        return reify(self)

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


def check_facts(**arguments: object) -> None:
    """Refuses an argument that is neither a knowledge base nor ``None``."""
    for name, value in arguments.items():
        if not isinstance(value, KnowledgeBase | None):
            raise InputError(
                f"{name} must be a KnowledgeBase, not a {type(value).__name__}. "
                "torch_nary.read makes one, and its split method makes train, valid and test."
            )
