"""Facts as flat arrays of ids: the base of ``KnowledgeBase``, which the transforms work on."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from torch_nary.data.keys import OPEN, KeySet, fact_keys, slot_keys
from torch_nary.data.ragged import expand, pointers
from torch_nary.data.vocabulary import Vocabulary
from torch_nary.errors import InputError

_ALL = slice(None)
_RARELY = 0.05  # Where fewer rows repeat another, an equal row is taken to be the same one.
_ONCE = np.ones(0)


@dataclass(frozen=True, eq=False, repr=False)
class FactArrays:
    """An immutable list of facts, with their counts.

    Attributes:
        vocabulary: The labels behind the ids.
        relation: ``[F]``, each fact's relation.
        ptr: ``[F + 1]``. Fact ``f`` has the slots ``ptr[f]:ptr[f + 1]``, at least one.
        role: ``[S]``, each slot's role.
        entity: ``[S]``, each slot's entity.
        notes: What the reader decided or left out, in words.
        count: ``[F]``, how many rows of a table each fact stands for, or its weight. By default 1.
        rows: ``[F]``, for a table whose counts are weights: how many rows each is the sum of.
            Counts are weights if any is a fraction, and each is then one row's by default.
    """

    vocabulary: Vocabulary
    relation: np.ndarray
    ptr: np.ndarray
    role: np.ndarray
    entity: np.ndarray
    notes: tuple[str, ...] = ()
    count: np.ndarray = field(default_factory=lambda: _ONCE)
    rows: np.ndarray | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", _checked_counts(self.count, len(self.relation)))
        if self.rows is None and self.is_table and self.weighted and (self.count % 1).any():
            object.__setattr__(self, "rows", np.ones(len(self), np.int64))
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
        rows = f", rows={self.num_rows}" if self.weighted else ""
        return (
            f"KnowledgeBase(facts={len(self)}{rows}, entities={self.num_entities}, "
            f"relations={self.num_relations}, roles={self.num_roles})"
        )

    @property
    def is_table(self) -> bool:
        """Whether the facts are a sample of rows, which may recur, and not a set."""
        return self.vocabulary.layout == "table"

    @property
    def weighted(self) -> bool:
        """Whether any fact has a count other than 1."""
        return bool(len(self) and (self.count.strides != (0,) or self.count[0] != 1))

    @cached_property
    def num_rows(self) -> int | float:
        """The sum of the counts."""
        total = float(self.count.sum())
        return int(total) if total.is_integer() else total

    @cached_property
    def recurrence(self) -> float:
        """The chance that a new row equals one of these, by Good and Turing's estimate."""
        rows = self.unique().whole_rows
        return float((rows[rows > 1].sum() + 0.5) / (rows.sum() + 1))

    @cached_property
    def rows_recur(self) -> bool:
        """Whether the facts are a table in which a row that equals another is no surprise."""
        repeats = self.is_table and self.whole_rows.sum() > len(self.unique())
        return bool(repeats and self.recurrence > _RARELY)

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

    def among(self, other: "FactArrays") -> np.ndarray:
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
        vocabulary = self.vocabulary
        slots = slice(start := self.ptr[:-1][fact], start + self.arity[fact])
        pairs = zip(self.role[slots].tolist(), self.entity[slots].tolist(), strict=True)
        relation = vocabulary.relations[self.relation[fact]]
        return relation, [(vocabulary.roles[r].name, vocabulary.entities[e]) for r, e in pairs]

    def select(self, facts: np.ndarray | slice) -> Self:
        """The facts that an index, a mask or a slice picks, with the same vocabulary."""
        facts = np.arange(len(self))[facts]
        slots = self.slots_of(facts)
        ptr = pointers(self.arity[facts])
        arrays = (self.relation[facts], ptr, self.role[slots], self.entity[slots])
        count = self.count[facts] if self.weighted else _ONCE
        rows = None if self.rows is None else self.rows[facts]
        return type(self)(self.vocabulary, *arrays, count=count, rows=rows)

    def with_counts(self, count: np.ndarray) -> Self:
        """The facts with other counts, without those whose count is 0 or less."""
        kept, count = self.select(count > 0), count[count > 0]
        if (rows := kept.rows) is not None:
            rows = (rows * count / kept.count).round().clip(min=1).astype(np.int64)
        return replace(kept, count=count, rows=rows)

    def counts_in(self, other: "FactArrays") -> np.ndarray:
        """``[F]``, the count of each fact in ``other``, which has the same ids, or 0."""
        keys, index = np.unique(np.concatenate([self.keys, other.keys]), return_inverse=True)
        return np.bincount(index[len(self) :], other.count, len(keys))[index[: len(self)]]

    def drop_slots(self, rng: np.random.Generator) -> Self:
        """The same facts, each losing slots at a random rate of its own, but never all of them."""
        keep = rng.random(len(self.role)) >= rng.random(len(self))[self.fact]
        keep[self.ptr[:-1] + rng.integers(self.arity)] = True
        ptr = pointers(keep)[self.ptr]
        return replace(self, ptr=ptr, role=self.role[keep], entity=self.entity[keep], notes=())

    def joined(self, *others: "FactArrays") -> Self:
        """These facts and then the others'. Each one's vocabulary is the last one or extends it."""
        parts: list[FactArrays] = [self, *others]
        relation, arity, role, entity = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("relation", "arity", "role", "entity")
        )
        weighted = any(part.weighted for part in parts)
        count = np.concatenate([part.count for part in parts]) if weighted else _ONCE
        weights = any(part.rows is not None for part in parts)
        rows = np.concatenate([part.whole_rows for part in parts]) if weights else None
        arrays = (relation, pointers(arity), role, entity)
        return type(self)(parts[-1].vocabulary, *arrays, count=count, rows=rows)

    def with_vocabulary(self, vocabulary: Vocabulary) -> Self:
        """The same ids, under a vocabulary that has them."""
        return self if vocabulary is self.vocabulary else replace(self, vocabulary=vocabulary)

    def unique(self) -> Self:
        """The first of each set of equal facts, with a note that counts the others.

        The counts of a table's equal rows add up. A graph's fact keeps its largest weight.
        """
        ordered = np.sort(self.keys)
        if not (repeats := np.count_nonzero(ordered[1:] == ordered[:-1])):
            return self
        _, first, group = np.unique(self.keys, return_index=True, return_inverse=True)
        count, order = np.zeros(len(first)), first.argsort()
        (np.add if self.is_table else np.maximum).at(count, group, self.count)
        note = f"Merged {repeats:,} duplicate {'fact' if repeats == 1 else 'facts'}."
        if self.is_table:
            note = f"Rows that repeat another, and add to its count: {repeats:,}."
        rows = None if self.rows is None else np.bincount(group, self.rows).astype(np.int64)[order]
        merged = self.select(first[order])
        return replace(merged, notes=(*self.notes, note), count=count[order], rows=rows)

    @property
    def whole_rows(self) -> np.ndarray:
        """``[F]``, the rows that a split deals out: those of a table's fact, and 1 of a graph's."""
        if self.rows is not None:
            return self.rows
        return self.count.astype(np.int64) if self.is_table else np.ones(len(self), np.int64)

    @cached_property
    def row_weight(self) -> float:
        """What a row adds to a count, on average."""
        return float(self.count.sum() / self.whole_rows.sum()) if len(self) else 1.0

    def with_rows(self, rows: np.ndarray) -> Self:
        """The facts with this many of their ``whole_rows``."""
        return self.with_counts(self.count / self.whole_rows * rows)

    @classmethod
    def empty(cls, vocabulary: Vocabulary) -> Self:
        """No facts."""
        none = np.arange(0)
        return cls(vocabulary, none, np.arange(1), none, none)


def _checked_counts(count: np.ndarray, facts: int) -> np.ndarray:
    """Read-only counts. If all are 1, they take no memory."""
    if count is not _ONCE and np.shape(count) != (facts,):
        raise InputError(f"There are {np.size(count):,} counts for {facts:,} facts.")
    if ((count := np.asarray(count, float)) == 1).all():
        return np.broadcast_to(1.0, facts)
    if not (np.isfinite(count) & (count > 0)).all():
        raise InputError("A fact's count must be a number above 0.")
    count = count.copy()
    count.flags.writeable = False
    return count
