"""The walk from a query, through facts, to the entities that they suggest.

A *pattern* is the shape of such a walk, with the entities left out: the query's relation and open
role, and then one of four kinds.

- An *echo* suggests the entity of a visible slot, and names that slot's role.
- A *link* is one fact: its relation, which visible roles match which of its roles, and the role
  whose entity is suggested.
- A *path* is a link, and a step from the entity that it suggests through another fact.
- An *analogy* is another query that has some of this one's known answers, and suggests its other
  answers: its visible slots as in a link, and roughly how far the two sets of answers agree.

A *vote* is a pattern with an entity that it suggests. The work per query is bounded.
"""

from typing import NamedTuple

import numba
import numpy as np

from torch_nary.evidence.hashing import EMPTY, cell_of, empty_cells, mix
from torch_nary.evidence.index import Graph, Queries
from torch_nary.ops.simd import prefetch
from torch_nary.ops.top import top

FACTS = 2048  # The most facts that are matched against a query.
BRIDGES = 128  # The most entities that a second step starts from.
STEPS = 4096  # The most slots that second steps reach.
GROUPS = 2048  # The most slots of known answers that are searched for analogies.
ANALOGIES = 32
MEMBERS = 256  # The most answers of an analogy that are read.
VOTES = 16384
_AHEAD = 12  # How many facts ahead memory is asked for.

ECHO, LINK, PATH, ANALOGY = range(4)
VISIBLE, LINKED, KNOWN = 1, 2, 4  # What a query makes of an entity.

PATTERN = np.dtype(
    [
        ("kind", "i4"),
        ("matched", "i4"),  # The visible slots that its first fact matches.
        ("offers", "i4"),  # Its votes that count.
        ("support", "i4"),  # Their walks.
    ]
)
VOTE = np.dtype(
    [
        ("pattern", "i4"),
        ("entity", "i4"),
        ("counts", "i4"),  # Whether the entity is of the right type, and no known answer.
        ("support", "i4"),  # The walks that cast it.
        ("weight", "f4"),  # The same, each divided by the degree of the entity that it left.
        ("parent", "i4"),  # A path's link; an analogy's number of answers in common.
        ("entry", "i4"),  # The slots by which the first walk entered and left its last fact.
        ("exit", "i4"),
        ("covers", "i8"),  # A bit for each visible slot that a walk started from.
    ]
)


class Ballot(NamedTuple):
    """One thread's space for the patterns and votes of a query. ``size`` counts both."""

    size: np.ndarray
    pattern_cells: np.ndarray
    pattern_keys: np.ndarray
    patterns: np.ndarray
    vote_cells: np.ndarray
    vote_keys: np.ndarray
    votes: np.ndarray
    mark: np.ndarray
    overlap: np.ndarray
    groups: np.ndarray


def new_ballot(graph: Graph) -> Ballot:
    patterns, votes = (
        (empty_cells(VOTES), np.empty(VOTES, np.int64), np.empty(VOTES, kind))
        for kind in (PATTERN, VOTE)
    )
    mark, overlap = np.zeros(len(graph.start), np.int8), np.zeros(len(graph.group_start), np.uint8)
    groups = np.empty(FACTS + GROUPS, np.int32)
    return Ballot(np.zeros(3, np.int64), *patterns, *votes, mark, overlap, groups)


@numba.njit(cache=True, nogil=True)
def walk(graph: Graph, queries: Queries, q: int, ballot: Ballot) -> tuple[np.ndarray, np.ndarray]:
    """Fills the ballot for query ``q``, and returns its patterns and votes."""
    slots, entity_type, start, by_entity, pairs, pair_start, pair_groups, group_start, members = (
        graph
    )
    (
        size,
        pattern_cells,
        pattern_keys,
        patterns,
        vote_cells,
        vote_keys,
        votes,
        mark,
        overlap,
        groups,
    ) = ballot
    roles = queries.role[queries.ptr[q] : queries.ptr[q + 1]]
    visible = queries.entity[queries.ptr[q] : queries.ptr[q + 1]]
    known = queries.known[queries.known_ptr[q] : queries.known_ptr[q + 1]]
    open_role, hidden, kind = queries.open_role[q], queries.hidden[q], queries.type[q]
    root = mix(mix(queries.relation[q], open_role), min(queries.missing[q], 1))
    size.fill(0)
    pattern_cells.fill(EMPTY)
    vote_cells.fill(EMPTY)
    for e in visible:
        mark[e] |= VISIBLE
    for e in known:
        mark[e] |= KNOWN

    def counts(e: int) -> bool:
        return entity_type[e] == kind and not mark[e] & KNOWN

    def cast(key: int, e: int, shape: tuple, trail: tuple, covers: int, weight: float) -> None:
        if size[1] < VOTES:
            cell = cell_of(vote_cells, vote_keys, mix(key, e))
            if vote_cells[cell] == EMPTY:
                place = cell_of(pattern_cells, pattern_keys, key)
                if pattern_cells[place] == EMPTY:
                    pattern_cells[place], pattern_keys[size[0]] = size[0], key
                    pattern = patterns[size[0]]
                    pattern.kind, pattern.matched = shape
                    pattern.offers = pattern.support = 0
                    size[0] += 1
                vote_cells[cell], vote_keys[size[1]] = size[1], mix(key, e)
                new = votes[size[1]]
                new.pattern, new.entity, new.counts = pattern_cells[place], e, counts(e)
                new.parent, new.entry, new.exit = trail
                new.support, new.weight, new.covers = 0, 0, 0
                patterns[new.pattern].offers += new.counts
                size[1] += 1
            vote = votes[vote_cells[cell]]
            vote.support += 1
            vote.weight += weight
            vote.covers |= covers
            patterns[vote.pattern].support += vote.counts

    def reach(at: int) -> tuple[int, int, int]:
        """The slot at this place of ``by_entity``, and the bounds of its fact."""
        soon = by_entity[min(at + _AHEAD, len(by_entity) - 1)]
        prefetch(slots, soon - 1)
        prefetch(slots, soon + 1)
        entry = np.int64(by_entity[at])
        low = entry - slots[entry].place
        return entry, low, low + slots[entry].arity

    def match(low: int, high: int, but: int) -> tuple[int, int, int, int]:
        """Of a fact's slots with visible entities: a hash, the count, the bits, and the rarest."""
        key, matched, covers, rarest = 0, 0, 0, 1 << 62
        for s in range(low, high):
            if mark[slots[s].entity] & VISIBLE and s != but:
                for v in range(len(visible)):
                    if visible[v] == slots[s].entity:
                        key += mix(roles[v], slots[s].role)
                        matched += 1
                        covers |= 1 << (v & 63)
                        degree = np.int64(start[visible[v] + 1] - start[visible[v]])
                        rarest = min(rarest, degree << 16 | v)
        return mix(mix(root, key), slots[low].relation), matched, covers, rarest & 0xFFFF

    def meet(group: int) -> None:
        """Notes a group that has one of the known answers."""
        if size[2] < len(groups):
            groups[size[2]] = group
            size[2] += overlap[group] == 0
            overlap[group] = min(overlap[group] + 1, 255)

    for u in range(len(visible)):
        cast(mix(root, roles[u]), visible[u], (ECHO, 1), (-1, u, -1), 1 << (u & 63), 1.0)

    first = size[1]
    for u in range(len(visible)):
        degree = start[visible[u] + 1] - start[visible[u]]
        for i in range(min(degree, FACTS // len(visible))):
            entry, low, high = reach(start[visible[u]] + i)
            key, matched, covers, rarest = match(low, high, -1)
            if low == hidden or rarest != u:  # Each fact once, from its rarest visible entity.
                continue
            for s in range(low, high):
                e = slots[s].entity
                if not mark[e] & VISIBLE:
                    shape, trail = (LINK, matched), (-1, entry, s)
                    cast(mix(key, slots[s].role), e, shape, trail, covers, 1 / degree)
                    if mark[e] & KNOWN and slots[s].role == open_role:
                        meet(slots[s].group)

    last = size[1]
    for i in range(first, last):
        mark[votes[i].entity] |= LINKED

    for e in known[:64]:
        pair = np.searchsorted(pairs, e << 32 | open_role)
        stop = min(pair_start[pair + 1], pair_start[pair] + GROUPS // min(len(known), 64))
        for i in range(pair_start[pair], stop):
            meet(pair_groups[i])
    likeness = np.empty(size[2], np.float32)
    for i in range(size[2]):
        count = group_start[groups[i] + 1] - group_start[groups[i]]
        likeness[i] = overlap[groups[i]] ** 2 / count if count > 1 else 0
        overlap[groups[i]] = 0
    for i in top(likeness, ANALOGIES):
        answers = members[group_start[groups[i]] : group_start[groups[i] + 1]]
        read = min(len(answers), MEMBERS)
        common, entry, own = 0, np.int64(answers[0, 0]), False
        for j in range(read):
            own |= hidden >= 0 and hidden <= answers[j, 0] < hidden + slots[hidden].arity
            if mark[answers[j, 1]] & KNOWN:
                common, entry = common + 1, np.int64(answers[j, 0])
        if own or not common:
            continue
        low = entry - slots[entry].place
        key, matched, covers, _ = match(low, low + slots[entry].arity, entry)
        theirs, ours = common / read, min(common * len(answers) / read / len(known), 1)
        key = mix(mix(mix(key, -min(int(np.log2(common)), 3) - 2), int(4 * theirs)), int(3 * ours))
        for j in range(read):
            if counts(answers[j, 1]):
                trail = (common, entry, np.int64(answers[j, 0]))
                e = answers[j, 1]
                cast(mix(key, mark[e]), e, (ANALOGY, matched), trail, covers, (theirs * ours) ** 2)

    bridges = min(last - first, BRIDGES)
    allowed = 0
    for i in range(bridges):
        parent = first + i * (last - first) // bridges
        bridge = votes[parent]
        shape = (PATH, np.int64(patterns[bridge.pattern].matched))
        for j in range(0, min(_AHEAD, len(by_entity) - start[bridge.entity])):
            prefetch(slots, by_entity[start[bridge.entity] + j])
        degree = start[bridge.entity + 1] - start[bridge.entity]
        allowed += STEPS // bridges  # What one bridge leaves over goes to the next.
        for j in range(degree):
            if allowed <= 0:
                break
            entry, low, high = reach(start[bridge.entity] + j)
            allowed -= high - low - 1
            if low == hidden or low <= bridge.entry < high:
                continue
            key = mix(mix(pattern_keys[bridge.pattern], slots[entry].relation), slots[entry].role)
            for s in range(low, high):
                e = slots[s].entity
                if s != entry and counts(e):
                    # Reaching an entity that is already at hand is another pattern.
                    step = mix(key, 4 * slots[s].role + mark[e])
                    cast(step, e, shape, (parent, entry, s), bridge.covers, 1 / degree)

    for i in range(last):
        mark[votes[i].entity] = 0
    for e in known:
        mark[e] = 0
    return patterns[: size[0]], votes[: size[1]]
