"""Reasons by nearness: what the rows that are nearest in one column have in another."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from torch_nary.data import QueryBatch
from torch_nary.data.ragged import split_by
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.reasons import Reason, noun, share_in_words, slot_in_words
from torch_nary.ops import cpu

_NEAREST = 10  # Rows, and any that are as near as the last of them.
_SAMPLE = 64  # Of the rows, for choosing the column.


class _Pairs(NamedTuple):
    """The facts with two roles, by rising ``key`` in one, and their ``answer`` in the other."""

    key: np.ndarray
    answer: np.ndarray
    weight: np.ndarray
    fact: np.ndarray


def nearest_with_label(
    facts: Indexes, queries: QueryBatch, answer: np.ndarray
) -> list[Reason | None]:
    """For each query, the column of values whose nearest rows most often have the ``answer``."""
    reasons: list[Reason | None] = [None] * len(queries)
    for q, role, _, right, cases, fact in _best(facts, queries, answer, answer, exact=True):
        start = slot_in_words(queries.vocabulary, queries.open_role[q], answer[q])
        share = share_in_words(facts.kb, queries.relation[q], right, cases)
        sentence = f"{start} in {share} nearest in {queries.vocabulary.roles[role].name}"
        reasons[q] = Reason(sentence, right, cases, [facts.kb.labels(fact)])
    return reasons


def nearest_in_interval(
    facts: Indexes, queries: QueryBatch, low: np.ndarray, high: np.ndarray, written: list[str]
) -> list[str]:
    """For each query, the rows that most often fall in its interval, which is ``written`` so."""
    vocabulary, sentences = queries.vocabulary, [""] * len(queries)
    for q, role, key, right, cases, _ in _best(facts, queries, low, high, exact=False):
        start = f"{vocabulary.roles[queries.open_role[q]].name} is {written[q]}"
        share = share_in_words(facts.kb, queries.relation[q], right, cases)
        near = f"nearest in {vocabulary.roles[role].name}"
        which = (
            near
            if vocabulary.measured[role]
            else f"where {slot_in_words(vocabulary, role, int(key))}"
        )
        if 3 * right >= cases:
            sentences[q] = f"{start} in {share} {which}"
    return [
        own
        or f"estimated from how the values of the other {noun(facts.kb, relation, 2)} go together"
        for own, relation in zip(sentences, queries.relation.tolist(), strict=True)
    ]


def _best(
    facts: Indexes, queries: QueryBatch, low: np.ndarray, high: np.ndarray, exact: bool
) -> Iterator[tuple[int, int, float, float, float, int]]:
    """A query, its best given role and key, the rows that are right, all rows, and a right fact.

    Answers are entities if ``exact``, and otherwise coordinates.
    """
    near = queries.vocabulary.measured
    query, role, value = queries.given_values()
    if not exact:
        label = ~near[queries.role]
        query, role = np.r_[query, queries.query[label]], np.r_[role, queries.role[label]]
        value = np.r_[value, queries.entity[label]]
    pair = queries.open_role[query] << 32 | role

    def count(slots: np.ndarray, most: int) -> np.ndarray:
        found, order = np.zeros((len(pair), 3)), slots[pair[slots].argsort(kind="stable")]
        for both, own in split_by(pair[order], order):
            target, given = divmod(both, 1 << 32)
            rows = facts.kept(("pairs", both, exact), partial(_pairs, facts, given, target, exact))
            bounds = (bound[query[own]].astype(float) for bound in (low, high))
            found[own] = _count(*rows, value[own], *bounds, _NEAREST * int(near[given]), most)
        return found[slots]

    right, cases, _ = count(np.arange(len(pair)), _SAMPLE).T
    order = np.lexsort((-right / (cases + 2), query))
    best = order[np.unique(query[order], return_index=True)[1]]
    for slot, (right, cases, fact) in zip(best, count(best, 1 << 62).tolist(), strict=True):
        if right:
            yield query[slot], role[slot], value[slot], right, cases, int(fact)


def _pairs(facts: Indexes, given: int, target: int, exact: bool) -> _Pairs:
    lookup, kb = facts.lookup, facts.kb
    cells = np.full((2, len(kb)), np.nan)
    for own, role, as_id in zip(
        cells, (given, target), (not kb.vocabulary.measured[given], exact), strict=True
    ):
        run = slice(*lookup.role_runs(np.array([role]))[0])
        entity = lookup.pairs[run] & 0xFFFFFFFF
        own[lookup.facts[run]] = entity if as_id else kb.vocabulary.coordinates[entity]
    fact = np.flatnonzero(np.isfinite(cells).all(0))
    fact = fact[cells[0, fact].argsort(kind="stable")]
    return _Pairs(cells[0, fact], cells[1, fact], kb.count[fact].astype(float), fact)


@cpu.kernel(nogil=True)
def _count(
    keys: np.ndarray,
    answer: np.ndarray,
    weight: np.ndarray,
    fact: np.ndarray,
    value: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    nearest: int,
    most: int,
) -> np.ndarray:
    """``[queries, 3]``: right rows, all rows and a right fact, among about ``most`` near facts."""
    found = np.zeros((len(value), 3))
    for q, key in enumerate(value):
        start = stop = np.searchsorted(keys, key)
        least = greatest = key
        for _ in range(min(nearest, len(keys))):
            if stop == len(keys) or (start and key - keys[start - 1] < keys[stop] - key):
                start -= 1
            else:
                stop += 1
            least, greatest = keys[start], keys[stop - 1]
        start, stop = np.searchsorted(keys, least), np.searchsorted(keys, greatest, "right")
        slack = 1e-13 * (abs(low[q]) + abs(high[q]))
        for i in range(start, stop, (stop - start) // most + 1):
            found[q, 1] += weight[i]
            if low[q] - slack <= answer[i] <= high[q] + slack:
                found[q, 0], found[q, 2] = found[q, 0] + weight[i], fact[i]
    return found
