"""The index of facts that a walk reads: flat arrays of slots, by entity and by query."""

from functools import cached_property, partial
from typing import NamedTuple

import numba
import numpy as np

from torch_nary.data import KnowledgeBase, KnownAnswers, QueryBatch
from torch_nary.data.ragged import expand, pointers
from torch_nary.data.roles import count_missing, usual_roles
from torch_nary.evidence.graph.nearness import NearnessIndex
from torch_nary.ops.cpu.indexing import counting_sort

_RARE = 6  # Counts below this are smoothed by Good and Turing's rule.


SLOT = np.dtype(
    [
        ("entity", "i4"),
        ("role", "i4"),
        ("relation", "i4"),
        ("group", "i4"),
        ("place", "i2"),  # Among its fact's slots.
        ("arity", "i2"),
    ]
)
"""All that the walk needs of a slot, side by side: it waits for memory more than it computes."""


class WalkGraph(NamedTuple):
    """The ``slots``, and ways to find them. A *group* is the slots that answer one query.

    Attributes:
        by_entity: Entity ``e`` has the slots ``by_entity[start[e] : start[e + 1]]``.
        pairs: The distinct ``entity << 32 | role``, in rising order.
        first_pair: Entity ``e`` has the pairs ``first_pair[e] : first_pair[e + 1]``.
        pair_slots: The slots of each pair, cut into runs by ``pair_start``.
        pair_groups: The groups of those slots.
        by_role: The pairs' places in order of role, cut into runs by ``role_start``.
        members: Each group's (slot, entity) rows, cut into runs by ``group_start``.
    """

    slots: np.ndarray
    entity_type: np.ndarray
    start: np.ndarray
    by_entity: np.ndarray
    pairs: np.ndarray
    first_pair: np.ndarray
    pair_start: np.ndarray
    pair_slots: np.ndarray
    pair_groups: np.ndarray
    role_start: np.ndarray
    by_role: np.ndarray
    group_start: np.ndarray
    members: np.ndarray


@numba.njit(forceinline=True)
def slots_in_role(graph: WalkGraph, entity: int, role: int) -> np.ndarray:
    """The slots in which an entity has a role."""
    pair, last = graph.first_pair[entity], graph.first_pair[entity + 1]
    while pair < last and graph.pairs[pair] & 0xFFFFFFFF < role:
        pair += 1
    found = pair < last and graph.pairs[pair] & 0xFFFFFFFF == role
    return graph.pair_slots[graph.pair_start[pair] : graph.pair_start[pair + found]]


class WalkQueries(NamedTuple):
    """Open slots. Query ``q`` sees ``ptr[q]:ptr[q + 1]`` of ``role`` and ``entity``.

    Attributes:
        missing: How many roles the query lacks that its relation's training facts usually have.
        hidden: The first slot of a fact that the query must not see, or -1.
        known: The answers that the graph already has, cut into runs by ``known_ptr``.
        answer: The entity that was in the open slot. A walk never reads it.
    """

    relation: np.ndarray
    open_role: np.ndarray
    type: np.ndarray
    missing: np.ndarray
    hidden: np.ndarray
    ptr: np.ndarray
    role: np.ndarray
    entity: np.ndarray
    known_ptr: np.ndarray
    known: np.ndarray
    answer: np.ndarray


class FactIndex:
    """The facts that serve as evidence, by entity.

    An entity's slots take turns by role, each role's in the order of their facts' hashes. So the
    first ``n`` of a hub's slots are a fixed random sample in which its rare roles are all present.

    Args:
        kb: The facts.
        train: The facts that the patterns were counted for. They settle which queries are partial.
    """

    def __init__(self, kb: KnowledgeBase, train: KnowledgeBase) -> None:
        self.kb = kb = kb.unique()
        self._usual = np.pad(usual_roles(train), (0, kb.num_roles - train.num_roles))
        self.known = KnownAnswers(kb)
        self.degree = np.bincount(kb.entity, minlength=kb.num_entities)
        shuffled = kb.slots_of(kb.keys.argsort())
        by_pair, pairs, per_pair = _runs(kb.entity << 32 | kb.role, shuffled)
        turn = np.arange(len(by_pair)) - np.repeat(pointers(per_pair)[:-1], per_pair)
        by_entity = by_pair[(kb.entity[by_pair] << 32 | turn).argsort(kind="stable")]
        by_group, _, per_group = _runs(kb.query_keys(), shuffled)
        by_role, role_start = counting_sort(pairs & 0xFFFFFFFF, kb.num_roles)

        slots = np.empty(len(shuffled), SLOT)
        slots["entity"], slots["role"], slots["relation"] = kb.entity, kb.role, kb.relation[kb.fact]
        slots["place"], slots["arity"] = np.arange(len(slots)) - kb.ptr[kb.fact], kb.arity[kb.fact]
        slots["group"][by_group] = np.repeat(np.arange(len(per_group)), per_group)
        narrow = partial(np.array, dtype=np.int32)
        self.graph = WalkGraph(
            slots,
            narrow(kb.vocabulary.entity_types),
            narrow(pointers(self.degree)),
            narrow(by_entity),
            pairs,
            narrow(pointers(np.bincount(pairs >> 32, minlength=kb.num_entities))),
            narrow(pointers(per_pair)),
            narrow(by_pair),
            slots["group"][by_pair],
            narrow(role_start),
            narrow(by_role),
            narrow(pointers(per_group)),
            narrow(np.stack([by_group, kb.entity[by_group]], 1)),
        )

    @cached_property
    def nearness(self) -> NearnessIndex:
        """For counting the facts at about the same time."""
        return NearnessIndex(self.kb)

    def queries(self, queries: QueryBatch, leave_one_out: bool = False) -> WalkQueries:
        """With ``leave_one_out``, the queries are from the indexed facts, and hide their own."""
        # A bounded walk depends on the order of the visible slots, which must mean nothing.
        order = np.lexsort((queries.entity, queries.role, queries.query))
        asker, known = (self.known.others if leave_one_out else self.known.all)(queries)
        arrays = (
            queries.relation,
            queries.open_role,
            queries.type,
            self.missing(queries),
            self.kb.ptr[queries.fact] if leave_one_out else np.full(len(queries), -1),
            queries.ptr,
            queries.role[order],
            queries.entity[order],
            pointers(np.bincount(asker, minlength=len(queries))),
            known,
            queries.answer,
        )
        return WalkQueries(*(array.astype(np.int64) for array in arrays))

    def missing(self, queries: QueryBatch) -> np.ndarray:
        """How many roles each query lacks that the training facts of its relation usually have."""
        return count_missing(queries, self._usual)

    def count(self, role: np.ndarray | int, entity: np.ndarray) -> np.ndarray:
        """How many facts have each entity in its role."""
        pairs, start = self.graph.pairs, self.graph.pair_start
        pair = entity << 32 | role
        at = np.searchsorted(pairs, pair)
        return start[at + (pairs.take(at, mode="clip") == pair if len(pairs) else 0)] - start[at]

    def expected(self, role: np.ndarray | int, count: np.ndarray) -> np.ndarray:
        """How often an entity seen ``count`` times in a role would fill it in as many new facts.

        This tells a role that an entity fills once at most from one where the rich get richer.
        """
        return np.where(count < _RARE, self._good_turing[role, count.clip(max=_RARE - 1)], count)

    def popularity(self, queries: QueryBatch, leave_one_out: bool = False) -> np.ndarray:
        """``[queries, candidates]``: the log of :meth:`expected` in each open role, of one type."""
        graph, column = self.graph, queries.vocabulary.column
        roles, row = np.unique(queries.open_role, return_inverse=True)
        width = queries.vocabulary.num_candidates[roles[0]]
        logs = np.log(self.expected(roles, np.zeros_like(roles)), dtype=np.float32)
        logs = logs[:, None].repeat(width, 1)
        at, place = expand(graph.role_start[roles], np.diff(graph.role_start)[roles])
        pair = graph.by_role[place]
        count = graph.pair_start[pair + 1] - graph.pair_start[pair]
        logs[at, column[graph.pairs[pair] >> 32]] = np.log(self.expected(roles[at], count))
        logs = logs[row]
        if leave_one_out:
            fewer = self.count(queries.open_role, queries.answer) - 1
            own = np.log(self.expected(queries.open_role, fewer))
            logs[np.arange(len(row)), column[queries.answer]] = own
        return logs

    @cached_property
    def _good_turing(self) -> np.ndarray:
        vocabulary = self.kb.vocabulary
        seen = np.zeros((self.kb.num_roles, _RARE + 2))  # Entities, by role and count.
        role, times = self.graph.pairs & 0xFFFFFFFF, np.diff(self.graph.pair_start)
        np.add.at(seen, (role, times.clip(max=_RARE + 1)), 1)
        seen[:, 0] = vocabulary.num_candidates - seen.sum(1)
        count = np.arange(_RARE)
        return ((count + 1) * seen[:, 1:-1] + 2 * count + 0.1) / (seen[:, :_RARE] + 2)


def _runs(key: np.ndarray, slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """``slots`` in the stable order of their keys; the distinct keys; and how many each has."""
    slots = slots[key[slots].argsort(kind="stable")]
    return slots, *np.unique(key, return_counts=True)
