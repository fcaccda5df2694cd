"""The walk from a query, through facts, to the entities that they suggest.

A *pattern* is the shape of such a walk, with the entities left out: the query's relation and open
role, and then one of four kinds.

- An *echo* suggests the entity of a visible slot, and names that slot's role.
- A *link* is one fact: its relation, which visible roles match which of its roles, and the role
  whose entity is suggested.
- A *path* is a link, and a step from the entity that it suggests through another fact.
- An *analogy* is another query that has some of this one's known answers, and suggests its other
  answers: its visible slots as in a link, and roughly how far the two sets of answers agree.

The work per query is bounded, whatever the degrees. Saved patterns are found by their keys, so a
change to a key needs a new format.
"""

from typing import NamedTuple

import numba
import numpy as np

from torch_nary.evidence.graph.fact_index import WalkGraph, WalkQueries
from torch_nary.evidence.graph.matches import (
    KNOWN,
    LINKED,
    VISIBLE,
    MatchBuffer,
    is_candidate,
    note_group,
    record_match,
    reset,
)
from torch_nary.evidence.hashing import mix
from torch_nary.ops import cpu
from torch_nary.ops.cpu.indexing import top
from torch_nary.ops.cpu.simd import prefetch

ECHO, LINK, PATH, ANALOGY = range(4)

_FACTS = 2048  # The most facts that are matched against a query.
_BRIDGES = 128  # The most links that paths go on from,
_STEPS = 4096  # and the most slots that they reach.
_ANSWERS = 64  # The most known answers that analogies are sought from,
_SOUGHT = 2048  # the most of their slots that are looked at,
_ANALOGIES = 32  # the most analogies,
_MEMBERS = 256  # and the most answers that are read of each.
_AHEAD = 12  # How many facts ahead memory is asked for.


class _Query(NamedTuple):
    key: int
    open_role: int
    hidden: int
    roles: np.ndarray
    visible: np.ndarray
    known: np.ndarray


@cpu.kernel(nogil=True)
def walk(
    graph: WalkGraph, queries: WalkQueries, q: int, buffer: MatchBuffer
) -> tuple[np.ndarray, np.ndarray]:
    """Fills the buffer for query ``q``, and returns its patterns and matches."""
    query = _Query(
        mix(mix(queries.relation[q], queries.open_role[q]), min(queries.missing[q], 1)),
        queries.open_role[q],
        queries.hidden[q],
        queries.role[queries.ptr[q] : queries.ptr[q + 1]],
        queries.entity[queries.ptr[q] : queries.ptr[q + 1]],
        queries.known[queries.known_ptr[q] : queries.known_ptr[q + 1]],
    )
    reset(buffer, queries.type[q])
    state, mark = buffer.state[0], buffer.mark
    for e in query.known:
        mark[e] |= KNOWN
    for u, e in enumerate(query.visible):
        mark[e] |= VISIBLE
        record_match(
            buffer, (mix(query.key, query.roles[u]), ECHO, 1), e, (-1, u, -1, 1 << (u & 63)), 1.0
        )

    first = state.matches
    _links(graph, query, buffer)
    last = state.matches
    for i in range(first, last):
        mark[buffer.matches[i].entity] |= LINKED
    _analogies(graph, query, buffer)
    _paths(graph, query, buffer, first, last)

    for i in range(last):
        mark[buffer.matches[i].entity] = 0
    for e in query.known:
        mark[e] = 0
    return buffer.patterns[: state.patterns], buffer.matches[: state.matches]


@cpu.kernel()
def _links(graph: WalkGraph, query: _Query, buffer: MatchBuffer) -> None:
    slots, mark = graph.slots, buffer.mark
    for u, source in enumerate(query.visible):
        degree = _degree(graph, source)
        for i in range(min(degree, _FACTS // len(query.visible))):
            entry, low, high = _reach(graph, graph.start[source] + i)
            key, matched, covers, rarest = _overlap(graph, query, mark, low, -1)
            # A fact counts once, when it is entered by its rarest match.
            if low == query.hidden or rarest != u << 16 | entry - low:
                continue
            for s in range(low, high):
                e, role = slots[s].entity, slots[s].role
                if not mark[e] & VISIBLE:
                    pattern = (mix(key, role), LINK, matched)
                    record_match(buffer, pattern, e, (-1, entry, s, covers), 1 / degree)
                    if mark[e] & KNOWN and role == query.open_role:
                        note_group(buffer, slots[s].group)


@cpu.kernel()
def _paths(graph: WalkGraph, query: _Query, buffer: MatchBuffer, first: int, last: int) -> None:
    """Goes on from the links among the matches ``first:last``."""
    slots, bridges, allowed = graph.slots, min(last - first, _BRIDGES), 0
    for i in range(bridges):
        parent = first + i * (last - first) // bridges
        link = buffer.matches[parent]
        start, degree = graph.start[link.entity], _degree(graph, link.entity)
        for j in range(min(degree, _AHEAD)):
            prefetch(slots, graph.by_entity[start + j])
        link_key, matched = buffer.pattern_keys[link.pattern], buffer.patterns[link.pattern].matched
        allowed += _STEPS // bridges  # What one bridge leaves over goes to the next.
        for j in range(degree):
            if allowed <= 0:
                break
            entry, low, high = _reach(graph, start + j)
            allowed -= high - low - 1
            if low == query.hidden or (link.support == 1 and low <= link.entry < high):
                continue
            key = mix(mix(link_key, slots[low].relation), slots[entry].role)
            for s in range(low, high):
                e = slots[s].entity
                if s != entry and is_candidate(buffer, e):
                    # Reaching an entity that is already at hand is another pattern.
                    pattern = (mix(key, 4 * slots[s].role + buffer.mark[e]), PATH, matched)
                    record_match(buffer, pattern, e, (parent, entry, s, link.covers), 1 / degree)


@cpu.kernel()
def _analogies(graph: WalkGraph, query: _Query, buffer: MatchBuffer) -> None:
    slots, mark, hidden = graph.slots, buffer.mark, query.hidden
    hidden_end = hidden + slots[hidden].arity if hidden >= 0 else hidden
    for group in _likest_groups(graph, query, buffer):
        members = graph.members[graph.group_start[group] : graph.group_start[group + 1]]
        read, common, entry, own = min(len(members), _MEMBERS), 0, 0, False
        for j in range(read):
            own |= hidden <= members[j, 0] < hidden_end
            if mark[members[j, 1]] & KNOWN:
                common, entry = common + 1, members[j, 0]
        if own or not common:
            continue
        key, matched, covers, _ = _overlap(graph, query, mark, entry - slots[entry].place, entry)
        theirs, ours = common / read, min(common * len(members) / read / len(query.known), 1)
        key = mix(mix(mix(key, -2 - min(int(np.log2(common)), 3)), int(4 * theirs)), int(3 * ours))
        for j in range(read):
            s, e = members[j, 0], members[j, 1]
            if is_candidate(buffer, e):
                pattern = (mix(key, mark[e]), ANALOGY, matched)
                record_match(buffer, pattern, e, (common, entry, s, covers), (theirs * ours) ** 2)


@cpu.kernel()
def _likest_groups(graph: WalkGraph, query: _Query, buffer: MatchBuffer) -> np.ndarray:
    """The groups whose answers seem, from a sample, to agree best with the known ones."""
    answers = query.known[:_ANSWERS]
    for e in answers:
        pair = np.searchsorted(graph.pairs, e << 32 | query.open_role)
        start = graph.pair_start[pair]
        for i in range(start, min(graph.pair_start[pair + 1], start + _SOUGHT // len(answers))):
            note_group(buffer, graph.pair_groups[i])
    groups = buffer.groups[: buffer.state[0].groups]
    likeness = np.empty(len(groups), np.float32)
    for i, group in enumerate(groups):
        size = graph.group_start[group + 1] - graph.group_start[group]
        likeness[i] = buffer.overlap[group] ** 2 / size if size > 1 else 0
        buffer.overlap[group] = 0
    return groups[top(likeness, _ANALOGIES)]


@numba.njit(inline="always")
def _overlap(graph: WalkGraph, query: _Query, mark: np.ndarray, low: int, but: int) -> tuple:
    """How the fact that starts at slot ``low`` meets the visible slots, apart from slot ``but``.

    Gives a key, the number of matches, their visible slots as bits, and the match of the rarest
    entity, as ``visible slot << 16 | place in the fact``.
    """
    key, matched, covers, rarest = 0, 0, 0, 1 << 62
    for s in range(low, low + graph.slots[low].arity):
        slot = graph.slots[s]
        if mark[slot.entity] & VISIBLE and s != but:
            for v in range(len(query.visible)):
                if query.visible[v] == slot.entity:
                    key += mix(query.roles[v], slot.role)
                    matched += 1
                    covers |= 1 << (v & 63)
                    rarest = min(rarest, _degree(graph, slot.entity) << 32 | v << 16 | s - low)
    return mix(mix(query.key, key), graph.slots[low].relation), matched, covers, rarest & 0xFFFFFFFF


@numba.njit(inline="always")
def _reach(graph: WalkGraph, at: int) -> tuple[int, int, int]:
    """The slot at this place of ``by_entity``, and the bounds of its fact."""
    soon = graph.by_entity[min(at + _AHEAD, len(graph.by_entity) - 1)]
    prefetch(graph.slots, soon - 1)
    prefetch(graph.slots, soon + 1)
    entry = graph.by_entity[at]
    low = entry - graph.slots[entry].place
    return entry, low, low + graph.slots[entry].arity


@numba.njit(inline="always")
def _degree(graph: WalkGraph, entity: int) -> int:
    return graph.start[entity + 1] - graph.start[entity]
