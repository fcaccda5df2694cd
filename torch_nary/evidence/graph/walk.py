"""The walk from a query, through facts, to the entities that they suggest.

A *pattern* is the shape of such a walk, with the entities left out: the query's relation and open
role, and then one of these kinds.

- An *echo* suggests the entity of a visible slot, and names that slot's role.
- A *link* is one fact: its relation, which visible roles match which of its roles, and the role
  whose entity is suggested.
- A *path* is a link, and a step from the entity that it suggests through another fact.
- An *analogy* is another query that has some of this one's known answers, and suggests its other
  answers: its visible slots as in a link, and roughly how far the two sets of answers agree.

A *far* walk also finds these three:

- A *long path* is a path and a further step, which is taken where a query has few paths.
- A *peer* pattern is a link to one named entity. The others that have this same link are the
  visible entity's peers. It suggests their answers, and has roughly the share of them that agree.
- A *kin* pattern is an analogy with a query for another role: it suggests the entities that have a
  link to a named entity, where some of the known answers have that link too.

The work per query is bounded, whatever the degrees. Saved patterns are found by their keys, so a
change to a key needs a new format.
"""

from typing import NamedTuple

import numba
import numpy as np

from torch_nary.evidence.graph.fact_index import WalkGraph, WalkQueries, slots_in_role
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

ECHO, LINK, PATH, ANALOGY, LONG_PATH, PEER, KIN = range(7)

_FACTS = 2048  # The most facts that are matched against a query.
_BRIDGES = 128  # The most links that paths go on from,
_STEPS = 4096  # and the most slots that they reach.
_ANSWERS = 64  # The most known answers that analogies are sought from,
_SOUGHT = 2048  # the most of their slots that are looked at,
_ANALOGIES = 32  # the most analogies,
_MEMBERS = 256  # and the most answers that are read of each.
_SPARSE = 512  # The most paths that long paths go on from.
_NAMED = 32  # The most links whose peers are sought,
_PEERS = 48  # the most peers of each,
_VOTES = 24  # and the most answers that are read of a peer.
_AGREE = 0.1  # The least share of the peers that must have an answer.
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
    graph: WalkGraph, queries: WalkQueries, q: int, buffer: MatchBuffer, far: bool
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
    _analogies(graph, query, buffer, ANALOGY)
    paths = state.matches
    _paths(graph, query, buffer, first, last, PATH)
    if far:
        if state.matches - paths <= _SPARSE:
            _paths(graph, query, buffer, paths, state.matches, LONG_PATH)
        _peers(graph, query, buffer, first, last)
        _analogies(graph, query, buffer, KIN)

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
def _paths(
    graph: WalkGraph, query: _Query, buffer: MatchBuffer, first: int, last: int, kind: int
) -> None:
    """Goes a step further from the matches ``first:last``."""
    steps = _STEPS if kind == PATH else _STEPS // 4
    slots, bridges, allowed = graph.slots, min(last - first, _BRIDGES), 0
    for i in range(bridges):
        parent = first + i * (last - first) // bridges
        link = buffer.matches[parent]
        start, degree = graph.start[link.entity], _degree(graph, link.entity)
        for j in range(min(degree, _AHEAD)):
            prefetch(slots, graph.by_entity[start + j])
        link_key, matched = buffer.pattern_keys[link.pattern], buffer.patterns[link.pattern].matched
        allowed += steps // bridges  # What one bridge leaves over goes to the next.
        weight = (1 if kind == PATH else link.weight) / degree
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
                    pattern = (mix(key, 4 * slots[s].role + buffer.mark[e]), kind, matched)
                    record_match(buffer, pattern, e, (parent, entry, s, link.covers), weight)


@cpu.kernel()
def _peers(graph: WalkGraph, query: _Query, buffer: MatchBuffer, first: int, last: int) -> None:
    """Lets the peers of some of the links ``first:last`` vote."""
    slots, votes, links = graph.slots, buffer.votes, min(last - first, _NAMED)
    voted = np.empty((_PEERS * _VOTES, 2), np.int32)  # The peer's slot, and its answer's.
    for i in range(links):
        parent = first + i * (last - first) // links
        link, peers, count = buffer.matches[parent], 0, 0
        entry = slots[link.entry]
        role = query.roles[np.argmax(query.visible == entry.entity)]
        for named in slots_in_role(graph, link.entity, slots[link.exit].role)[:_PEERS]:
            own = _beside(graph, query.hidden, named, entry.role)
            if own < 0 or buffer.mark[slots[own].entity] & VISIBLE:
                continue
            asked = False
            for given in slots_in_role(graph, slots[own].entity, role)[:_VOTES]:
                s = _beside(graph, query.hidden, given, query.open_role)
                if s >= 0:
                    asked, e = True, slots[s].entity
                    voted[count, 0], voted[count, 1] = own, s
                    count += votes[e] == 0
                    votes[e] = min(votes[e] + 1, peers + 1)
            peers += asked
        matched = buffer.patterns[link.pattern].matched
        for j in range(count):
            e = slots[voted[j, 1]].entity
            share, votes[e] = votes[e] / (peers + 2), 0
            if share >= _AGREE and is_candidate(buffer, e):
                # The link's roles are left out, or most patterns would be too rare to count.
                pattern = (mix(query.key, -1 - int(6 * share)), PEER, matched)
                trail = (parent, voted[j, 0], voted[j, 1], link.covers)
                record_match(buffer, pattern, e, trail, share)


@numba.njit(forceinline=True)
def _beside(graph: WalkGraph, hidden: int, slot: int, role: int) -> int:
    """Another slot of this one's fact that has the ``role``, or -1."""
    low = slot - graph.slots[slot].place
    for s in range(low, low + graph.slots[slot].arity * (low != hidden)):
        if graph.slots[s].role == role and s != slot:
            return s
    return -1


@cpu.kernel()
def _analogies(graph: WalkGraph, query: _Query, buffer: MatchBuffer, kind: int) -> None:
    slots, mark, hidden = graph.slots, buffer.mark, query.hidden
    hidden_end = hidden + slots[hidden].arity if hidden >= 0 else hidden
    for group in _likest_groups(graph, query, buffer, kind):
        members = graph.members[graph.group_start[group] : graph.group_start[group + 1]]
        read, common, entry, own = min(len(members), _MEMBERS), 0, 0, 0
        for j in range(read):
            if hidden <= members[j, 0] < hidden_end:
                own += 1
            elif mark[members[j, 1]] & KNOWN:
                common, entry = common + 1, members[j, 0]
        if not common:
            continue
        key, matched, covers, _ = _overlap(graph, query, mark, entry - slots[entry].place, entry)
        theirs = common / (read - own)
        ours = min(common * (len(members) - own) / (read - own) / len(query.known), 1)
        if kind == KIN:  # As for peers, the other query's roles are left out.
            key = mix(query.key, -9 - matched)
        key = mix(mix(mix(key, -2 - min(int(np.log2(common)), 3)), int(4 * theirs)), int(3 * ours))
        for j in range(read):
            s, e = members[j, 0], members[j, 1]
            if is_candidate(buffer, e) and not hidden <= s < hidden_end:
                pattern = (mix(key, mark[e]), kind, matched)
                record_match(buffer, pattern, e, (common, entry, s, covers), (theirs * ours) ** 2)


@cpu.kernel()
def _likest_groups(graph: WalkGraph, query: _Query, buffer: MatchBuffer, kind: int) -> np.ndarray:
    """The groups whose answers seem, from a sample, to agree best with the known ones."""
    answers = query.known[:_ANSWERS]
    most = _SOUGHT // max(len(answers), 1)
    for e in answers:
        if kind == KIN:
            for slot in graph.by_entity[graph.start[e] : graph.start[e + 1]][: 2 * most]:
                if graph.slots[slot].role != query.open_role:
                    note_group(buffer, graph.slots[slot].group)
        else:
            pair = np.searchsorted(graph.pairs, e << 32 | query.open_role)
            for group in graph.pair_groups[graph.pair_start[pair] : graph.pair_start[pair + 1]][
                :most
            ]:
                note_group(buffer, group)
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
