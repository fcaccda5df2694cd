"""Where a walk collects a query's *matches*: patterns, each with an entity that it suggests."""

from typing import NamedTuple

import numba
import numpy as np

from torch_nary.evidence.graph.fact_index import WalkGraph
from torch_nary.evidence.hashing import EMPTY, cell_of, empty_cells, mix

_MATCHES = 16384  # Later matches are dropped.
_GROUPS = 4096

VISIBLE, LINKED, KNOWN = 1, 2, 4
"""The bits of ``MatchBuffer.mark``: visible; in a fact with a visible entity; a known answer."""

_PATTERN = np.dtype(
    [
        ("kind", "i4"),
        ("matched", "i4"),  # The visible slots that its first fact matches.
        ("offers", "i4"),  # Its matches that count.
        ("support", "i4"),  # Their walks.
    ]
)
_MATCH = np.dtype(
    [
        ("pattern", "i4"),
        ("entity", "i4"),
        ("counts", "i4"),  # Whether the entity is of the right type, and no known answer.
        ("support", "i4"),  # The walks that found it.
        ("weight", "f4"),  # The same, each by how telling it is.
        ("parent", "i4"),  # The match that it goes on from; an analogy's answers in common.
        ("entry", "i4"),  # The slots by which the first walk began and ended its last step.
        ("exit", "i4"),
        ("covers", "i8"),  # A bit for each visible slot that a walk matched.
    ]
)
_STATE = np.dtype([(name, "i8") for name in ("type", "patterns", "matches", "groups")])


class MatchBuffer(NamedTuple):
    """One thread's space. ``state[0]`` has the query's type, and how much of each list is in use.

    Attributes:
        mark: For each entity, the bits ``VISIBLE``, ``LINKED`` and ``KNOWN`` for this query.
        groups: The groups of slots that have a known answer.
        overlap: For every group, how many of the known answers were found in it.
        votes: For every entity, how many of some peers have it as an answer.
    """

    state: np.ndarray
    entity_type: np.ndarray
    mark: np.ndarray
    pattern_cells: np.ndarray
    pattern_keys: np.ndarray
    patterns: np.ndarray
    match_cells: np.ndarray
    match_keys: np.ndarray
    matches: np.ndarray
    groups: np.ndarray
    overlap: np.ndarray
    votes: np.ndarray


def new_buffer(graph: WalkGraph) -> MatchBuffer:
    """Space for any number of walks on ``graph``, one after another."""

    def table(kind: np.dtype) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return empty_cells(_MATCHES), np.empty(_MATCHES, np.int64), np.empty(_MATCHES, kind)

    return MatchBuffer(
        np.zeros(1, _STATE),
        graph.entity_type,
        np.zeros(len(graph.start), np.int8),
        *table(_PATTERN),
        *table(_MATCH),
        np.empty(_GROUPS, np.int32),
        np.zeros(len(graph.group_start), np.uint8),
        np.zeros(len(graph.start), np.uint8),
    )


@numba.njit(inline="always")
def reset(buffer: MatchBuffer, entity_type: int) -> None:
    """Forgets the last query's matches."""
    state = buffer.state[0]
    state.type, state.patterns, state.matches, state.groups = entity_type, 0, 0, 0
    buffer.pattern_cells.fill(EMPTY)
    buffer.match_cells.fill(EMPTY)


@numba.njit(inline="always")
def is_candidate(buffer: MatchBuffer, entity: int) -> bool:
    """Whether the entity could be a new answer."""
    return (buffer.entity_type[entity] == buffer.state[0].type) & (buffer.mark[entity] < KNOWN)


@numba.njit(inline="always")
def record_match(
    buffer: MatchBuffer, pattern: tuple, entity: int, trail: tuple, weight: float
) -> None:
    """Notes one walk, by its pattern's (key, kind, matched) and (parent, entry, exit, covers)."""
    state, key = buffer.state[0], pattern[0]
    if state.matches < _MATCHES:
        cell = cell_of(buffer.match_cells, buffer.match_keys, mix(key, entity))
        if buffer.match_cells[cell] == EMPTY:
            place = cell_of(buffer.pattern_cells, buffer.pattern_keys, key)
            if buffer.pattern_cells[place] == EMPTY:
                buffer.pattern_cells[place] = state.patterns
                fresh = buffer.patterns[state.patterns]
                buffer.pattern_keys[state.patterns], fresh.kind, fresh.matched = pattern
                fresh.offers = fresh.support = 0
                state.patterns += 1
            buffer.match_cells[cell] = state.matches
            buffer.match_keys[state.matches] = mix(key, entity)
            new = buffer.matches[state.matches]
            new.pattern, new.entity = buffer.pattern_cells[place], entity
            new.parent, new.entry, new.exit, new.covers = trail
            new.counts, new.support, new.weight = is_candidate(buffer, entity), 0, 0
            buffer.patterns[new.pattern].offers += new.counts
            state.matches += 1
        match = buffer.matches[buffer.match_cells[cell]]
        match.support += 1
        match.weight += weight
        match.covers |= trail[3]
        buffer.patterns[match.pattern].support += match.counts


@numba.njit(inline="always")
def note_group(buffer: MatchBuffer, group: int) -> None:
    """Notes that a group has one of the known answers."""
    state = buffer.state[0]
    if state.groups < _GROUPS:
        buffer.groups[state.groups] = group
        state.groups += buffer.overlap[group] == 0
        buffer.overlap[group] = min(buffer.overlap[group] + 1, 255)
