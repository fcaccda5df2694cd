"""Numbers and dates as answers: a median, and an interval that holds 80% of the truths."""

from typing import Any, NamedTuple

import numpy as np

from torch_nary.context import Context
from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.data.ragged import split_by
from torch_nary.evaluate.calibration import sample_slots
from torch_nary.evidence.values.quantiles import (
    HIGH,
    LEVELS,
    LOW,
    MEDIAN,
    chances_between,
    quantiles_of,
)

_CHECKED = 20_000  # The most cells of one role that errors are measured on.


class Estimates(NamedTuple):
    """For each query, as coordinates. They are NaN if the answer is a label among the values.

    Attributes:
        probability: That of the ``value``, as its column rounds it.
        entity: The known value that is more likely than all others together, or −1.
    """

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    probability: np.ndarray
    entity: np.ndarray


def estimate(context: Context, queries: QueryBatch) -> Estimates:
    """Answers queries whose open roles hold values.

    The experts on values give the quantiles, or else the model's probabilities of the known values.
    """
    vocabulary, facts, count = context.vocabulary, context.indexes, len(queries)
    experts = context.evidence and context.evidence.values
    quantiles = (
        experts.quantiles(facts, queries) if experts else np.full((count, len(LEVELS)), np.nan)
    )
    entity, chance, open_ = np.full(count, -1), np.zeros(count), np.isnan(quantiles[:, MEDIAN])
    listed = np.flatnonzero(open_ | ~facts.continuous[queries.open_role])
    for place, batch, scores in context.scorer(queries.select(listed)):
        at, kind = listed[place], batch.type[0]
        chances = context.log_probabilities(batch, scores).exp().numpy()
        if not context.trained.by_rows:  # A graph is asked for a new fact.
            query, known = facts.graph.known.all(batch)
            chances[query, vocabulary.column[known]] = 0
        chance[at], entity[at] = chances.max(1), vocabulary.candidates[kind][chances.argmax(1)]
        if open_[at].any() and len(values := vocabulary.in_order[kind]):
            own = chances[open_[at]][:, vocabulary.column[values]]
            quantiles[at[open_[at]]] = quantiles_of(own, vocabulary.coordinates[values], False)

    step = np.array(
        [getattr(vocabulary.forms.get(k), "step", 1) for k in range(len(vocabulary.types))]
    )
    step, sure = step[queries.type], chance > 0.5
    value, low, high = (quantiles[:, [MEDIAN, LOW, HIGH]].T / step).round() * step
    around = chances_between(quantiles, value[:, None] + step[:, None] * [-0.5, 0.5])[:, 0]
    chance = np.where(sure, chance, np.nan_to_num(around).clip(max=np.where(chance, chance, 1)))
    value = np.where(sure, vocabulary.coordinates[entity], value)
    low, high = np.where(chance > 0.8, value, [np.minimum(low, value), np.maximum(high, value)])
    return Estimates(value, low, high, chance, np.where(sure, entity, -1))


def value_errors(context: Context, facts: KnowledgeBase) -> dict[int, dict[str, Any]]:
    """For each role of values: the mean ``error`` on these facts, and that of train's median."""
    vocabulary, train, found = facts.vocabulary, context.train, {}
    known = facts.expressible_in(train.vocabulary)[facts.fact]
    slots = sample_slots(facts, len(facts.role))
    slots = slots[(known & np.isfinite(vocabulary.coordinates[facts.entity]))[slots]]
    slots = slots[facts.role[slots].argsort(kind="stable")]
    for role, own in split_by(facts.role[slots], slots):
        seen = np.flatnonzero(
            (train.role == role) & np.isfinite(vocabulary.coordinates[train.entity])
        )
        if not len(seen):
            continue
        queries, form = (
            QueryBatch.of_slots(facts, own[:_CHECKED]),
            vocabulary.forms[vocabulary.role_type[role]],
        )
        values, rows = vocabulary.coordinates[train.entity[seen]], train.count[train.fact[seen]]
        median = np.quantile(values, 0.5, weights=rows, method="inverted_cdf")
        value, low, high, *_ = estimate(context, queries)
        truth, weight = vocabulary.coordinates[queries.answer], facts.count[queries.fact]
        inside = (low - form.step / 2 <= truth) & (truth <= high + form.step / 2)
        each = [abs(np.nan_to_num(value, nan=median) - truth), abs(median - truth), inside]
        means = np.average(each, 1, weight).tolist()
        found[role] = dict(zip(("error", "median_error", "coverage"), means, strict=True))
        found[role] |= {"median": form.write(np.array([median]))[0]}
        found[role] |= {"cells": int(facts.whole_rows[queries.fact].sum())}
    return found
