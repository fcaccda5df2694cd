"""Where a walk collects a query's *votes*: patterns, each with an entity that it suggests."""

from typing import NamedTuple

import numba
import numpy as np

from torch_nary.evidence.hashing import EMPTY, cell_of, empty_cells, mix
from torch_nary.evidence.index import Graph

_VOTES = 16384  # Later votes are dropped.
_GROUPS = 4096

VISIBLE, LINKED, KNOWN = 1, 2, 4
"""The bits of ``Ballot.mark``: in a visible slot; in a fact with such an entity; a known answer."""

_PATTERN = np.dtype(
    [
        ("kind", "i4"),
        ("matched", "i4"),  # The visible slots that its first fact matches.
        ("offers", "i4"),  # Its votes that count.
        ("support", "i4"),  # Their walks.
    ]
)
_VOTE = np.dtype(
    [
        ("pattern", "i4"),
        ("entity", "i4"),
        ("counts", "i4"),  # Whether the entity is of the right type, and no known answer.
        ("support", "i4"),  # The walks that cast it.
        ("weight", "f4"),  # The same, each by how telling it is.
        ("parent", "i4"),  # A path's link; an analogy's number of answers in common.
        ("entry", "i4"),  # The slots by which the first walk began and ended its last step.
        ("exit", "i4"),
        ("covers", "i8"),  # A bit for each visible slot that a walk matched.
    ]
)
_STATE = np.dtype([(name, "i8") for name in ("type", "patterns", "votes", "groups")])


class Ballot(NamedTuple):
    """One thread's space. ``state[0]`` has the query's type, and how much of each list is in use.

    Attributes:
        mark: What the query makes of each entity.
        groups: The groups of slots that have a known answer.
        overlap: For every group, how often that was seen.
    """

    state: np.ndarray
    entity_type: np.ndarray
    mark: np.ndarray
    pattern_cells: np.ndarray
    pattern_keys: np.ndarray
    patterns: np.ndarray
    vote_cells: np.ndarray
    vote_keys: np.ndarray
    votes: np.ndarray
    groups: np.ndarray
    overlap: np.ndarray


def new_ballot(graph: Graph) -> Ballot:
    """Space for any number of walks on ``graph``, one after another."""

    def table(kind: np.dtype) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return empty_cells(_VOTES), np.empty(_VOTES, np.int64), np.empty(_VOTES, kind)

    return Ballot(
        np.zeros(1, _STATE),
        graph.entity_type,
        np.zeros(len(graph.start), np.int8),
        *table(_PATTERN),
        *table(_VOTE),
        np.empty(_GROUPS, np.int32),
        np.zeros(len(graph.group_start), np.uint8),
    )


@numba.njit(inline="always")
def reset(ballot: Ballot, entity_type: int) -> None:
    """Forgets the last query's votes."""
    state = ballot.state[0]
    state.type, state.patterns, state.votes, state.groups = entity_type, 0, 0, 0
    ballot.pattern_cells.fill(EMPTY)
    ballot.vote_cells.fill(EMPTY)


@numba.njit(inline="always")
def counts(ballot: Ballot, entity: int) -> bool:
    """Whether the entity could be a new answer."""
    return (ballot.entity_type[entity] == ballot.state[0].type) & (ballot.mark[entity] < KNOWN)


@numba.njit(inline="always")
def cast(ballot: Ballot, pattern: tuple, entity: int, trail: tuple, weight: float) -> None:
    """Notes one walk, by its pattern's (key, kind, matched) and (parent, entry, exit, covers)."""
    state, key = ballot.state[0], pattern[0]
    if state.votes < _VOTES:
        cell = cell_of(ballot.vote_cells, ballot.vote_keys, mix(key, entity))
        if ballot.vote_cells[cell] == EMPTY:
            place = cell_of(ballot.pattern_cells, ballot.pattern_keys, key)
            if ballot.pattern_cells[place] == EMPTY:
                ballot.pattern_cells[place] = state.patterns
                fresh = ballot.patterns[state.patterns]
                ballot.pattern_keys[state.patterns], fresh.kind, fresh.matched = pattern
                fresh.offers = fresh.support = 0
                state.patterns += 1
            ballot.vote_cells[cell], ballot.vote_keys[state.votes] = state.votes, mix(key, entity)
            new = ballot.votes[state.votes]
            new.pattern, new.entity = ballot.pattern_cells[place], entity
            new.parent, new.entry, new.exit, new.covers = trail
            new.counts, new.support, new.weight = counts(ballot, entity), 0, 0
            ballot.patterns[new.pattern].offers += new.counts
            state.votes += 1
        vote = ballot.votes[ballot.vote_cells[cell]]
        vote.support += 1
        vote.weight += weight
        vote.covers |= trail[3]
        ballot.patterns[vote.pattern].support += vote.counts


@numba.njit(inline="always")
def meet(ballot: Ballot, group: int) -> None:
    """Notes that a group has one of the known answers."""
    state = ballot.state[0]
    if state.groups < _GROUPS:
        ballot.groups[state.groups] = group
        state.groups += ballot.overlap[group] == 0
        ballot.overlap[group] = min(ballot.overlap[group] + 1, 255)
