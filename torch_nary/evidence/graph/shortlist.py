"""Each query's best candidates, and what is known about them, as numbers."""

from typing import NamedTuple

import numba
import numpy as np
import torch
from torch import Tensor

from torch_nary.data import QueryBatch
from torch_nary.evidence.graph.affinity import AFFINITIES, affinities
from torch_nary.evidence.graph.fact_index import FactIndex, WalkGraph, WalkQueries
from torch_nary.evidence.graph.matches import MatchBuffer, new_buffer
from torch_nary.evidence.graph.patterns import (
    CASES,
    DISTINCT,
    QUERIES,
    RIGHT,
    Patterns,
    own_counts,
    precision,
    rows_of,
)
from torch_nary.evidence.graph.walk import ECHO, walk
from torch_nary.evidence.hashing import EMPTY
from torch_nary.evidence.reranker import EMPTY_PRIOR
from torch_nary.ops import cpu
from torch_nary.ops.cpu.indexing import top

LENGTH = 64
_TASK = 64  # The most queries per task.

# What a candidate's matches add up to, for each kind of pattern (echoes go with links). Chances,
BEST, SECOND, TOTAL, REPEATED, BEST_RULE, TOTAL_RULE, BEST_SHARE, TOTAL_SHARE = range(8)
BEST_WEIGHT, WEIGHT = range(8, 10)
# and then counts.
SUPPORT, PATTERNS, BEST_CASES, MATCHED, COVERED, IN_ROLE, MATCHED_IN_ROLE, ECHOES = range(10, 18)
_TALLIES, _KINDS, _FAR_KINDS = 18, 3, 6
_ONCE = 0.999  # A pattern counts if it was right at least once, rounding aside.
_FAINT = 1e-3  # The precision of a far walk's pattern that was never right.

FEATURES = _KINDS * _TALLIES + 16
FAR_FEATURES = FEATURES + (_FAR_KINDS - _KINDS) * _TALLIES + AFFINITIES


class Shortlists(NamedTuple):
    """Up to ``K`` candidates for each of ``B`` queries.

    Attributes:
        column: ``[B, K]``, each candidate's column in the scores, or -1 where a list is shorter.
        features: ``[B, K, FEATURES]``, or ``FAR_FEATURES`` with the patterns of far walks.
            Those are followed by the counts by nearness, in a graph that has values.
        prior: ``[B, K + 1]``, the log of the model's probability plus the best pattern's precision.
            The last entry stands for all candidates that are not listed.
        model: ``[B, K + 1]``, the log of the model's probability alone.
        linked: ``[B, K + 1]``, 1 where the candidate shares a fact with a visible entity. With
            near patterns, a visible entity counts too.
        role: ``[B]``, the open roles.
    """

    column: Tensor
    features: Tensor
    prior: Tensor
    model: Tensor
    linked: Tensor
    role: Tensor


def shortlist(
    index: FactIndex,
    patterns: Patterns,
    asked: QueryBatch,
    scores: Tensor,
    scale: float,
    leave_one_out: bool = False,
    counted: np.ndarray | None = None,
) -> tuple[Shortlists, Tensor]:
    """Lists the candidates with the highest prior, leaving out the answers that ``index`` knows.

    ``scores``, a head's for queries of one type, are used up. The second result, as large, has
    the priors of the candidates that are not listed, and infinity for the known answers. With
    ``leave_one_out``, each query is listed as if its own fact were not among the indexed ones,
    and as if it were not in the patterns' counts, where it has the weight ``counted``.
    """
    chance = scores.to("cpu", torch.float32)
    chance.sub_(chance.amax(1, keepdim=True)).mul_(scale).clamp_(min=-50).exp_()
    queries, vocabulary = index.queries(asked, leave_one_out), asked.vocabulary
    if leave_one_out:  # A listed entity with no fact could only be the answer.
        alone = np.flatnonzero(index.degree[asked.answer] == 1)
        chance.numpy()[alone, vocabulary.column[asked.answer[alone]]] = 0
    column = np.full((len(asked), LENGTH), -1)
    kinds = _FAR_KINDS if patterns.far else _KINDS
    tally = np.zeros((len(asked), LENGTH, kinds, _TALLIES), np.float32)
    affinity = np.ones((len(asked), LENGTH, AFFINITIES * patterns.far), np.float32)
    counted = np.zeros(len(asked), np.float32) if counted is None else counted
    candidates = vocabulary.candidates[queries.type[0]]
    prior, model = np.zeros((2, len(asked), LENGTH + 1), np.float32)
    outputs = (vocabulary.column, chance.numpy(), column, tally, prior, model)
    tasks = max(-(-len(asked) // _TASK), min(cpu.threads(), len(asked) // 8))

    def fill(part: np.ndarray) -> None:
        _list(index.graph, patterns, queries, counted, part, new_buffer(index.graph), *outputs)
        if patterns.far:
            affinities(index.graph, queries, part, candidates[column[part]], affinity)

    cpu.in_threads(fill, np.array_split(np.arange(len(asked)), tasks))
    entity, role = candidates[column], queries.open_role[:, None]
    count, visible = index.count(role, entity), np.diff(queries.ptr)
    degree = index.degree[entity]
    if leave_one_out:
        row = np.r_[asked.query, np.arange(len(asked))]
        same = entity[row] == np.r_[asked.entity, asked.answer][:, None]
        at, place = np.divmod(np.flatnonzero(same), LENGTH)
        np.subtract.at(degree, (row[at], place), 1)
        np.subtract.at(
            count, (row[at], place), role[row[at], 0] == np.r_[asked.role, asked.open_role][at]
        )

    def least(values: np.ndarray) -> np.ndarray:
        """The smallest value among each query's visible slots."""
        return np.minimum.reduceat(np.append(values, values.max(initial=0)), queries.ptr[:-1])

    of_query = (
        visible,
        queries.missing.clip(min=0),
        np.diff(queries.known_ptr),
        least(index.degree[queries.entity] - leave_one_out) * (visible > 0),
        least(index.count(queries.role, queries.entity) - leave_one_out) * (visible > 0),
    )
    counts = (count, degree, np.arange(LENGTH), *(a[:, None] for a in of_query))
    chances = (
        index.expected(role, count),
        tally[:, :, 0, COVERED] / visible.clip(min=1)[:, None] + 0.1,
        tally[:, :, 0, MATCHED] / visible.clip(min=1)[:, None] + 0.1,
        prior[:, :-1],
        prior[:, -1:],
        model[:, :-1],
        model[:, -1:],
        model[:, :-1].max(1, keepdims=True),
    )
    links = tally[:, :, 0, SUPPORT] - patterns.far * tally[:, :, 0, ECHOES]
    linked = torch.from_numpy(np.pad(links > 0, ((0, 0), (0, 1)))).float()
    tally[..., :SUPPORT] += 1e-4
    tally[..., SUPPORT:] += 1
    rest = np.broadcast_arrays(*(a + 1 for a in counts), *(a + 1e-8 for a in chances))
    near, far = np.split(tally.reshape(*column.shape, -1), [_KINDS * _TALLIES], -1)
    features = [near, np.stack(rest, -1, dtype=np.float32), far, affinity]
    if patterns.far and vocabulary.measured.any():
        features.append(index.nearness.features(asked, entity, leave_one_out))
    lists = Shortlists(
        torch.from_numpy(column),
        torch.from_numpy(np.concatenate(features, -1)).log_(),
        torch.from_numpy(prior).log_().clamp_(min=EMPTY_PRIOR),
        torch.from_numpy(model).log_().clamp_(min=EMPTY_PRIOR),
        linked,
        torch.from_numpy(queries.open_role),
    )
    return lists, chance


@cpu.kernel(nogil=True)
def _list(
    graph: WalkGraph,
    table: Patterns,
    queries: WalkQueries,
    counted: np.ndarray,
    part: np.ndarray,
    buffer: MatchBuffer,
    column_of: np.ndarray,
    chance: np.ndarray,
    column: np.ndarray,
    tally: np.ndarray,
    prior: np.ndarray,
    model: np.ndarray,
) -> None:
    boost = np.zeros(chance.shape[1], np.float32)
    place = np.full(chance.shape[1], -1, np.int32)
    for q in part:
        patterns, matches = walk(graph, queries, q, buffer, table.far)
        if counted[q]:
            counts = -counted[q] * own_counts(queries, q, patterns, matches)
        else:
            counts = np.zeros((len(patterns), 4), np.float32)
        for p, row in enumerate(rows_of(table, buffer.pattern_keys[: len(patterns)])):
            for i in range(4 * (row != EMPTY)):
                counts[p, i] = max(counts[p, i] + table.counts[row, i], 0)
        for match in matches:
            if match.counts:
                c, faint = column_of[match.entity], table.far * _FAINT * min(match.weight, 1)
                right = counts[match.pattern, RIGHT] > _ONCE
                boost[c] = max(boost[c], precision(counts[match.pattern]) if right else faint)

        own = chance[q]
        known = queries.known[queries.known_ptr[q] : queries.known_ptr[q + 1]]
        for e in known:
            own[column_of[e]] = 0
        scale = np.float32(1 / max(_sum(own), 1e-30))
        for c in range(len(own)):
            boost[c] += own[c] * scale
        listed = top(boost, column.shape[1] + 1)
        if len(listed) > column.shape[1]:  # The list ends where it cuts no tie in two.
            listed = listed[boost[listed] > boost[listed[-1]]]
        for k, c in enumerate(listed):
            place[c], column[q, k], prior[q, k], model[q, k] = k, c, boost[c], own[c] * scale
            own[c] = boost[c] = 0
        prior[q, -1], model[q, -1] = _sum(boost), _sum(own) * scale
        for c in range(len(own)):
            own[c], boost[c] = boost[c], 0
        for e in known:
            own[column_of[e]] = np.inf

        covers = np.zeros((len(listed), tally.shape[2]), np.int64)
        for match in matches:
            k = place[column_of[match.entity]] if match.counts else -1
            if k < 0:
                continue
            pattern = patterns[match.pattern]
            kind = max(pattern.kind - 1, 0)
            covers[k, kind] |= match.covers
            in_role = pattern.kind != ECHO and graph.slots[match.exit].role == queries.open_role[q]
            _add(tally[q, k, kind], match, pattern, in_role)
            if counts[match.pattern, RIGHT] > _ONCE:
                _add_record(tally[q, k, kind], match, pattern, counts[match.pattern])
        for k, c in enumerate(listed):
            place[c] = -1
            for kind in range(tally.shape[2]):
                while covers[k, kind]:
                    covers[k, kind] &= covers[k, kind] - 1
                    tally[q, k, kind, COVERED] += 1


@numba.njit(inline="always")
def _add(tally: np.ndarray, match: np.record, pattern: np.record, in_role: bool) -> None:
    tally[BEST_WEIGHT] = max(tally[BEST_WEIGHT], match.weight / match.support)
    tally[WEIGHT] += match.weight
    tally[SUPPORT] += match.support
    tally[PATTERNS] += 1
    tally[MATCHED] = max(tally[MATCHED], pattern.matched)
    tally[ECHOES] += pattern.kind == ECHO
    if in_role:
        tally[IN_ROLE] += match.support
        tally[MATCHED_IN_ROLE] = max(tally[MATCHED_IN_ROLE], pattern.matched)


@numba.njit(inline="always")
def _add_record(
    tally: np.ndarray, match: np.record, pattern: np.record, counts: np.ndarray
) -> None:
    chance = precision(counts)
    tally[SECOND] = max(tally[SECOND], min(tally[BEST], chance))
    if chance > tally[BEST]:
        tally[BEST], tally[BEST_CASES] = chance, counts[CASES]
    tally[TOTAL] += chance
    tally[REPEATED] += chance * match.support
    rule = (counts[RIGHT] - 0.5) / (counts[DISTINCT] + 3)
    tally[BEST_RULE] = max(tally[BEST_RULE], rule)
    tally[TOTAL_RULE] += rule
    # The chance that the pattern finds the answer at all, shared among what it offers this time.
    share = (counts[RIGHT] - 0.5) / (counts[QUERIES] + 1) * match.support / pattern.support
    tally[BEST_SHARE] = max(tally[BEST_SHARE], share)
    tally[TOTAL_SHARE] += share


@cpu.kernel(fastmath=True)
def _sum(values: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(values)):
        total += values[i]
    return total
