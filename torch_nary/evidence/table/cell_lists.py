"""The likeliest values for cells of a table, and what the rows say about each, as numbers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import QueryBatch
from torch_nary.data.ragged import split_by
from torch_nary.evidence.reranker import EMPTY_PRIOR
from torch_nary.evidence.table.groupings import GROUPINGS, Groupings
from torch_nary.evidence.table.groups import RowIndex
from torch_nary.ops import cpu
from torch_nary.ops.cpu.indexing import top

LENGTH = 30
OTHERS, UNSEEN = LENGTH, LENGTH + 1
"""The places after the listed values: all known values that are not listed, and all new ones."""

GROUPS = GROUPINGS + 1
"""A query's groups: one per grouping, and last the rows that have all of its visible slots."""

ROWS, PAIRS, SINGLES = range(3)
"""A group's sums over its values' counts ``k``: of ``k``, of ``k²``, and of those up to 1."""


class CellLists(NamedTuple):
    """``LENGTH + 2`` places for each of ``B`` queries.

    Attributes:
        column: ``[B, LENGTH]``, each listed value's column in the scores, or −1.
        target: ``[B]``, the table's column that is asked for.
        prior: ``[B, places]``, the log-probability by frequency alone.
        models: ``[B, places, models]``, the log-probability under each model.
        features: ``[B, places, GROUPS]``, the share of each group that has the value.
        groups: ``[B, GROUPS, 3]``, each group's sums.
        echo: ``[B, places]``, whether the value is in the row already, in another column.
        query: ``[B, 3]``, the slots that are visible, that are not given, and that are unseen.
    """

    column: Tensor
    target: Tensor
    prior: Tensor
    models: Tensor
    features: Tensor
    groups: Tensor
    echo: Tensor
    query: Tensor


def cell_lists(
    rows: RowIndex,
    groupings: Groupings,
    queries: QueryBatch,
    chances: Sequence[Tensor],
    left_out: np.ndarray | None = None,
) -> tuple[CellLists, Tensor]:
    """Lists values for queries of one type. Also gives weights for the values that are not listed.

    Args:
        rows: The rows to count.
        groupings: What to group them by.
        queries: The cells.
        chances: Each model's probabilities, ``[queries, candidates]``.
        left_out: For queries from the indexed rows, what each one's own row adds to the counts.
    """
    vocabulary, count = queries.vocabulary, len(queries)
    target = rows.column[queries.open_role]
    left_out = np.zeros(count) if left_out is None else left_out
    prior, unseen = plain_chances(rows, queries, left_out)
    same_type = vocabulary.role_type[queries.role] == queries.type[0]
    visible = queries.query[same_type], vocabulary.column[queries.entity[same_type]]
    echo = np.zeros(prior.shape, bool)
    echo[visible] = True

    models = torch.stack([*chances, torch.from_numpy(prior)]).mul_(torch.from_numpy(prior > 0))
    models.div_(models.sum(2, keepdim=True).clamp_(min=1e-30))
    weight = (models.mean(0) + 0.1 * models[-1]).numpy()
    column = np.full((count, LENGTH), -1)
    shares = np.zeros((count, LENGTH + 2, GROUPS), np.float32)
    sums = np.zeros((count, GROUPS, 3), np.float32)
    (exact_runs, exact), order = rows.matching_all(queries), target.argsort(kind="stable")
    for own, part in split_by(target[order], order):
        runs, groups = rows.matching(queries.select(part), own, groupings.columns[own])
        counted = (runs, groups.entity, groups.count, exact_runs, exact.entity, exact.count)
        asked = (part, queries.answer.copy(), left_out, vocabulary.column, groupings.alpha[own])
        _list(*asked, *counted, weight, column, shares, sums)

    at, listed = torch.from_numpy(column.clip(min=0)), torch.from_numpy(column >= 0)
    values = models.gather(2, at.expand(len(models), -1, -1)) * listed
    rest = (models * torch.from_numpy(weight > 0)).sum(2, keepdim=True)
    new = torch.from_numpy(unseen).float().expand(len(models), -1)[..., None]
    logs = torch.cat([values * (1 - new), rest * (1 - new), new], 2).log_().permute(1, 2, 0)
    roles = np.bincount(vocabulary.role_relation, minlength=len(vocabulary.relations))[
        queries.relation
    ]
    sizes = (queries.size, (roles - 1 - queries.size - queries.unseen).clip(min=0), queries.unseen)
    echo = np.take_along_axis(echo, column.clip(min=0), 1) & (column >= 0)
    lists = CellLists(
        torch.from_numpy(column),
        torch.from_numpy(target),
        logs[..., -1].clamp(min=EMPTY_PRIOR),
        logs[..., :-1].clamp(min=-25),
        torch.from_numpy(shares),
        torch.from_numpy(sums),
        torch.from_numpy(np.pad(echo, ((0, 0), (0, 2)))),
        torch.from_numpy(np.stack(sizes, 1, dtype=np.float32)),
    )
    return lists, torch.from_numpy(weight)


def plain_chances(
    rows: RowIndex, queries: QueryBatch, left_out: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By frequency alone, the probability of each candidate, and that of a value never seen.

    It is 0 for a candidate that no row has, and for one that the open cell holds already.
    """
    vocabulary = queries.vocabulary
    candidates = vocabulary.candidates[queries.type[0]]
    roles, role = np.unique(queries.open_role, return_inverse=True)
    count, extra, per_row, elsewhere, unseen = map(
        np.array, zip(*map(rows.frequencies, roles), strict=True)
    )
    other = elsewhere[:, None] * (rows.occurs[candidates] > 0)
    chance = np.where(count > 0, (count + extra[:, None]) * per_row[:, None], other).astype(
        np.float32
    )[role]

    own = np.flatnonzero(left_out)
    answer, role_of, less = queries.answer[own], role[own], left_out[own] * (1 + 1e-9)
    left = count[role_of, vocabulary.column[answer]] - less
    other = elsewhere[role_of] * (rows.occurs[answer] > less)
    chance[own, vocabulary.column[answer]] = np.where(
        left > 0, (left + extra[role_of]) * per_row[role_of], other
    )
    held = queries.role == queries.open_role[queries.query]
    chance[queries.query[held], vocabulary.column[queries.entity[held]]] = 0
    return chance, np.where(chance.any(1), unseen[role], 1)


@cpu.kernel(nogil=True)
def _list(
    part: np.ndarray,
    answer: np.ndarray,
    left_out: np.ndarray,
    column_of: np.ndarray,
    alpha: np.ndarray,
    runs: np.ndarray,
    entity: np.ndarray,
    count: np.ndarray,
    exact_runs: np.ndarray,
    exact_entity: np.ndarray,
    exact_count: np.ndarray,
    weight: np.ndarray,
    column: np.ndarray,
    shares: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Adds the groups' shares to ``weight``, and lists the heaviest values, which then weigh 0."""
    place = np.full(weight.shape[1], OTHERS, np.int32)
    for i, q in enumerate(part):
        own, listed = weight[q], part[:0]
        for stage in range(3):  # Sum each group; weigh its values; then, once listed, share it out.
            if stage == 2:
                listed = top(own, LENGTH)
                for k, c in enumerate(listed):
                    place[c], column[q, k] = k, c
            for g in range(GROUPS):
                exact = g == GROUPINGS
                start, stop = exact_runs[q] if exact else runs[i, g]
                for j in range(start, stop):
                    e = exact_entity[j] if exact else entity[j]
                    rows = (exact_count[j] if exact else count[j]) - left_out[q] * (e == answer[q])
                    c = column_of[e]
                    if rows <= 1e-6 * left_out[q] or own[c] == 0:
                        continue
                    if stage == 0:
                        sums[q, g, ROWS] += rows
                        sums[q, g, PAIRS] += rows * rows
                        sums[q, g, SINGLES] += rows * (rows <= 1)
                    elif stage == 1:
                        own[c] += 0.2 * rows / (sums[q, g, ROWS] + (1 if exact else alpha[g]))
                    else:
                        shares[q, place[c], g] += rows / sums[q, g, ROWS]
        for c in listed:
            place[c], own[c] = OTHERS, 0
