"""Queries, which are facts with one slot open, and an index of their known answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from torch_nary.data.keys import OPEN, RELATION, KeySet, slot_keys
from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.ragged import equal_runs, expand, pointers
from torch_nary.data.vocabulary import Vocabulary

NONE = -1
"""In place of an entity or a fact that a query does not have."""


@dataclass(frozen=True, eq=False)
class QueryBatch:
    """``B`` queries, each a relation, an open role and any number of visible slots.

    Attributes:
        vocabulary: The labels behind the ids.
        relation: ``[B]``, each query's relation.
        open_role: ``[B]``, the role that is asked for.
        ptr: ``[B + 1]``. Query ``q`` sees the slots ``ptr[q]:ptr[q + 1]``.
        role: ``[V]``, each visible slot's role.
        entity: ``[V]``, each visible slot's entity.
        key: ``[B]``, equal for queries with the same relation, open role and visible slots.
        answer: ``[B]``, the entity that was in the open slot, or ``NONE``.
        fact: ``[B]``, the fact that the query was made from, or ``NONE``.
        unseen: ``[B]``, how many given slots were dropped because no fact has their entity.
        novel: ``[B]``, if any query has some: its given values and texts that are no entity, as a
            list of (role, label). They are among the ``unseen``.
    """

    vocabulary: Vocabulary
    relation: np.ndarray
    open_role: np.ndarray
    ptr: np.ndarray
    role: np.ndarray
    entity: np.ndarray
    key: np.ndarray
    answer: np.ndarray
    fact: np.ndarray
    unseen: np.ndarray
    novel: np.ndarray | None = None

    @classmethod
    def of_slots(cls, kb: KnowledgeBase, slots: np.ndarray) -> Self:
        """Opens each of these slots of ``kb``. The other slots of its fact are visible."""
        fact = kb.fact[slots]
        size = kb.arity[fact] - 1
        query, visible = expand(kb.ptr[fact], size)
        visible += visible >= slots[query]
        seen = (kb.relation[fact], kb.role[slots], pointers(size), kb.role[visible])
        rest = (kb.query_keys(slots), kb.entity[slots], fact, np.zeros_like(fact))
        return cls(kb.vocabulary, *seen, kb.entity[visible], *rest)

    @classmethod
    def asking(
        cls,
        vocabulary: Vocabulary,
        relation: np.ndarray,
        open_role: np.ndarray,
        ptr: np.ndarray,
        role: np.ndarray,
        entity: np.ndarray,
    ) -> Self:
        """Queries whose answers nobody knows."""
        seen = [np.asarray(ids, np.int64) for ids in (relation, open_role, ptr, role, entity)]
        none = np.full(len(seen[0]), NONE)
        return cls(vocabulary, *seen, _keys(*seen), none, none, np.zeros_like(none))  # type: ignore[call-arg]

    def __len__(self) -> int:
        return len(self.relation)

    @cached_property
    def size(self) -> np.ndarray:
        """``[B]``, each query's number of visible slots."""
        return np.diff(self.ptr)

    @cached_property
    def query(self) -> np.ndarray:
        """``[V]``, each visible slot's query."""
        return np.arange(len(self)).repeat(self.size)

    @property
    def type(self) -> np.ndarray:
        """``[B]``, the type of each query's answer."""
        return self.vocabulary.role_type[self.open_role]

    def select(self, queries: np.ndarray | slice) -> Self:
        """The queries that an index, a mask or a slice picks."""
        if not isinstance(queries, np.ndarray) or queries.dtype == bool:
            queries = np.arange(len(self))[queries]
        slots = expand(self.ptr[queries], self.size[queries])[1]
        whole = {name: getattr(self, name)[queries] for name in _PER_QUERY}
        ptr = pointers(self.size[queries])
        whole["novel"] = None if self.novel is None else self.novel[queries]
        return replace(self, ptr=ptr, role=self.role[slots], entity=self.entity[slots], **whole)

    def joined(self, *others: "QueryBatch") -> Self:
        """These queries and then the others', which have the same vocabulary."""
        parts: list[QueryBatch] = [self, *others]
        names = (*_PER_QUERY, "role", "entity", "size")
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        if any(part.novel is not None for part in parts):
            each = [
                np.full(len(part), None) if part.novel is None else part.novel for part in parts
            ]
            arrays["novel"] = np.concatenate(each)
        return replace(self, ptr=pointers(arrays.pop("size")), **arrays)  # type: ignore[arg-type]

    def keeping(self, slots: np.ndarray) -> Self:
        """The queries with only the visible slots that a mask picks."""
        return self._seeing(pointers(slots)[self.ptr], self.role[slots], self.entity[slots])

    def without_unseen(self, unseen: np.ndarray) -> Self:
        """The queries without the masked visible slots, which count as ``unseen``."""
        if not unseen.any():
            return self
        more = np.bincount(self.query[unseen], minlength=len(self))
        return replace(self.keeping(~unseen), unseen=self.unseen + more)

    def with_novel(self, slots: Sequence[tuple[int, int, str]]) -> Self:
        """The queries with these (query, role, label) as their ``novel`` values."""
        novel = np.full(len(self), None)
        for query, role, label in slots:
            novel[query] = [*(novel[query] or ()), (role, label)]
        return replace(self, novel=novel if slots else None)

    def novel_slots(self) -> list[tuple[int, int, str]]:
        """The inverse of :meth:`with_novel`."""
        each = enumerate(() if self.novel is None else self.novel.tolist())
        return [(query, role, label) for query, slots in each for role, label in slots or ()]

    def given_values(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The query, the role and the coordinate of each visible or novel number or date."""
        parts = [(self.query, self.role, self.vocabulary.coordinates[self.entity])]
        query, role, value = map(np.concatenate, zip(*parts, *self._novel_values(), strict=True))
        return query[known := np.isfinite(value)], role[known], value[known]

    def with_nearest_values(self) -> Self:
        """The queries with the nearest known value in the place of each novel one."""
        vocabulary, queries = self.vocabulary, self
        for query, role, value in self._novel_values():
            if len(own := vocabulary.in_order[vocabulary.role_type[role[0]]]):
                place = np.interp(value, vocabulary.coordinates[own], np.arange(len(own)))
                queries = queries.with_slots(query, role, own[place.round().astype(int)])
        return queries if queries is self else replace(queries, novel=None)

    def _novel_values(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """As :meth:`given_values`, of the novel values of one role at a time."""
        vocabulary, by_role = self.vocabulary, dict[int, list[tuple[int, str]]]()
        for query, role, label in self.novel_slots():
            if vocabulary.measured[role]:
                by_role.setdefault(role, []).append((query, label))
        for role, slots in by_role.items():
            queries, labels = zip(*slots, strict=True)
            value = vocabulary.forms[vocabulary.role_type[role]].read(labels)
            if (known := np.isfinite(value)).any():
                yield np.array(queries)[known], np.full(known.sum(), role), value[known]

    def with_slots(self, query: np.ndarray, role: np.ndarray, entity: np.ndarray) -> Self:
        """The queries with more visible slots, each of which belongs to one ``query``."""
        owner = np.concatenate([self.query, query])
        order, ptr = owner.argsort(kind="stable"), pointers(np.bincount(owner, minlength=len(self)))
        return self._seeing(ptr, np.r_[self.role, role][order], np.r_[self.entity, entity][order])

    def answered(self, entity: np.ndarray, following: int) -> Self:
        """The queries with ``entity`` given in their open role, and the role ``following`` open."""
        opened = replace(self, open_role=np.full(len(self), following))
        return opened.with_slots(np.arange(len(self)), self.open_role, entity)

    def keys_with(self, queries: np.ndarray | slice, entity: np.ndarray) -> np.ndarray:
        """The key of the fact that each of these queries would make with its ``entity``."""
        role = self.open_role[queries]
        return self.key[queries] - slot_keys(role, OPEN) + slot_keys(role, entity)

    def _seeing(self, ptr: np.ndarray, role: np.ndarray, entity: np.ndarray) -> Self:
        key = _keys(self.relation, self.open_role, ptr, role, entity)
        return replace(self, ptr=ptr, role=role, entity=entity, key=key)


_PER_QUERY = ("relation", "open_role", "key", "answer", "fact", "unseen")


def _keys(
    relation: np.ndarray,
    open_role: np.ndarray,
    ptr: np.ndarray,
    role: np.ndarray,
    entity: np.ndarray,
) -> np.ndarray:
    sums = np.zeros(len(role) + 1, np.uint64)
    slot_keys(role, entity).cumsum(out=sums[1:])
    return slot_keys(relation, RELATION) + slot_keys(open_role, OPEN) + np.diff(sums[ptr])


class KnownAnswers:
    """For a fact with one slot opened, the entities that make it one of the indexed facts.

    With ``asked``, it knows only the answers to the slots of those facts, and is quicker to build.
    """

    def __init__(self, *parts: KnowledgeBase, asked: KnowledgeBase | None = None) -> None:
        key = np.concatenate([kb.query_keys() for kb in parts])
        entity = np.concatenate([kb.entity for kb in parts])
        if asked is not None:
            wanted = np.flatnonzero(KeySet(asked.query_keys()).may_have(key))
            key, entity = key[wanted], entity[wanted]
        # Sorting by key + entity brings repeats of one answer together.
        order = np.argsort(pair := key + entity.view(np.uint64))
        order = order[np.diff(pair[order], prepend=~pair[order[:1]]) != 0]
        order = order[np.argsort(key[order], kind="stable")]
        self._key, self._entity = key[order], entity[order]

    def all(self, queries: QueryBatch) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a query's index, in rising order, and a known answer to that query."""
        start, stop, entity = self.runs(queries.key)
        query, index = expand(start, stop - start)
        return query, entity[index]

    def runs(self, keys: np.ndarray) -> tuple[np.ndarray, ...]:
        """Where the answers to each query key start and stop in an array, and that array."""
        return *equal_runs(self._key, keys), self._entity

    def others(self, queries: QueryBatch) -> tuple[np.ndarray, np.ndarray]:
        """The same pairs without each query's own answer."""
        query, entity = self.all(queries)
        other = entity != queries.answer[query]
        return query[other], entity[other]
