"""Ranks, summed up as a whole and by group."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from torch_nary.data import SHARED, KnowledgeBase
from torch_nary.data.roles import commonest
from torch_nary.errors import quoted


class Metrics(dict[str, float]):
    """``mrr``, ``hits@1``, ``hits@3``, ``hits@10``, ``mean_rank`` and ``queries``.

    Attributes:
        protocol: How the ranks were taken, in words.
        ranks: The rank of each slot of the evaluated facts, or NaN for a value that is not ranked.
        errors: For each role of numbers or dates, the mean absolute ``error`` on its ``cells``, the
            ``median_error`` of train's ``median``, and the ``coverage`` of the 80% intervals.
        weights: The count of each slot's fact, by which it enters the figures.
        fitted_share: The share of the evaluated facts that the model was trained on.
    """

    def __init__(
        self,
        ranks: np.ndarray,
        kb: KnowledgeBase,
        train: KnowledgeBase,
        protocol: str,
        rank_by_counts: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None,
        trained_on: np.ndarray | None = None,
        filled: np.ndarray | None = None,
        errors: dict[int, dict[str, Any]] | None = None,
    ) -> None:
        self.protocol, self.ranks, self.weights = protocol, ranks, kb.count[kb.fact]
        super().__init__(summarize(ranks[ranked := np.isfinite(ranks)], self.weights[ranked]))
        self._kb, self._train, self._rank_by_counts = kb, train, rank_by_counts
        self._trained_on, self._filled = trained_on, filled
        self.errors = {self._name(role): own for role, own in (errors or {}).items()}
        forms, kind = kb.vocabulary.forms, kb.vocabulary.role_type
        self._forms = {self._name(role): forms[kind[role]] for role in errors or ()}
        self.fitted_share = 0.0 if trained_on is None else kb.count @ trained_on / kb.num_rows

    @cached_property
    def by(self) -> dict[str, dict[str, dict[str, float]]]:
        """The same figures per group: ``by["arity"]["3"]["mrr"]``.

        The groupings are ``arity``, ``relation``, ``role``, ``novelty`` and, for statements,
        ``position``.
        """
        kb, vocabulary = self._kb, self._kb.vocabulary
        by = {
            "arity": self._grouped(kb.arity[kb.fact], str),
            "relation": self._grouped(kb.relation[kb.fact], vocabulary.relations.__getitem__),
            "role": self._grouped(kb.role, vocabulary.role_label),
            "novelty": self._grouped(self._novelty()[kb.fact], _NOVELTY.__getitem__),
        }
        if vocabulary.layout == "statements":
            shared = (vocabulary.role_relation == SHARED).astype(np.int64)
            positions = ("subject/object", "qualifier")
            by["position"] = self._grouped(shared[kb.role], positions.__getitem__)
        return by

    @cached_property
    def columns(self) -> dict[str, dict[str, Any]]:
        """Per column of a table, how often ``complete`` is ``right`` on its held-out ``cells``.

        Beside that stands the ``commonest`` value in train, and its ``share`` of those cells. It is
        empty for other layouts, and for filtered ranks.
        """
        if self._filled is None:
            return {}
        kb, vocabulary, usual = self._kb, self._kb.vocabulary, commonest(self._train)
        first = np.unique(kb.fact << 32 | kb.role, return_index=True)[1]  # One slot of each cell.
        cells, right, common = (
            np.bincount(kb.role[slots], self.weights[slots], kb.num_roles)
            for slots in (first, self._filled, kb.entity == usual.take(kb.role, mode="clip"))
        )
        rows = np.bincount(kb.role[first], kb.whole_rows[kb.fact[first]], kb.num_roles)
        return {
            self._name(role): {
                "right": float(right[role] / cells[role]) if cells[role] else None,
                "commonest": vocabulary.entities[usual[role]],
                "share": float(common[role] / cells[role]) if cells[role] else None,
                "cells": int(rows[role]),
            }
            for role in np.flatnonzero(usual >= 0).tolist()
            if vocabulary.role_type[role] not in vocabulary.forms
        }

    @cached_property
    def in_words(self) -> list[str]:
        """A sentence for each of the ``columns`` and ``errors``, and one on fitted rows."""
        kind = "cells" if self.fitted_share else "held-out cells"
        sentences = [
            f"{name}: complete is right in {c['right']:.0%} of {c['cells']:,} {kind}; "
            f"the commonest value, {quoted(c['commonest'], 40)}, is right in {c['share']:.0%}."
            if c["cells"]
            else f"{name}: no held-out row has a value to check against."
            for name, c in self.columns.items()
        ]
        for name, e in self.errors.items():
            ours, theirs = self.errors_in_words(name)
            sentences.append(
                f"{name}: off by {ours} on average in {e['cells']:,} {kind}, where the median, "
                f"{e['median']}, is off by {theirs}; the 80% interval holds {e['coverage']:.0%}."
            )
        if sentences and self.fitted_share:
            sentences.append(
                f"The model was fitted on {self.fitted_share:.0%} of these rows, so the figures "
                "do not hold for new ones."
            )
        return sentences

    def errors_in_words(self, name: str) -> list[str]:
        """A role's ``error`` and ``median_error``, with their unit."""
        return [self._forms[name].amount(self.errors[name][k]) for k in ("error", "median_error")]

    @cached_property
    def baseline(self) -> dict[str, float]:
        """The figures of counting alone, and the model's ``gain`` in MRR on the same queries.

        It is worked out on first use, and for very large data on a sample of the queries.
        """
        if self._rank_by_counts is None:
            return {}
        slots, ranks = self._rank_by_counts()
        gain = np.average(1 / self.ranks[slots] - 1 / ranks, weights=self.weights[slots])
        return summarize(ranks, self.weights[slots]) | {"gain": float(gain)}

    @property
    def verdict(self) -> str:
        """How the model compares with counting alone, in words."""
        if not self.baseline:
            return ""
        if (gain := self.baseline["gain"]) < 0.0005:  # It would be shown as 0.000.
            return "The model does no better than counting alone."
        return f"The model's MRR is {gain:.3f} above that of counting alone."

    def to_json(self) -> dict[str, Any]:
        """The figures, protocol, baseline, groups and columns, as ``json.dumps`` takes them."""
        names = ("protocol", "baseline", "by", "columns", "errors")
        return {**self, **{name: getattr(self, name) for name in names}}

    def __str__(self) -> str:
        return "\n".join([repr(self), *self.in_words])

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the finished figures, and not the facts that they came from."""
        _ = self.to_json(), self.in_words
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _name(self, role: int) -> str:
        kb = self._kb
        return (
            kb.vocabulary.role_label(role)
            if kb.num_relations > 1
            else kb.vocabulary.roles[role].name
        )

    def _grouped(
        self, group: np.ndarray, label: Callable[[int], str]
    ) -> dict[str, dict[str, float]]:
        ranked = np.isfinite(self.ranks)
        ids, index = np.unique(group[ranked], return_inverse=True)
        count = np.bincount(index, weights := self.weights[ranked])
        columns = {
            name: (np.bincount(index, values * weights) / count).tolist()
            for name, values in _per_query(self.ranks[ranked]).items()
        } | {"queries": list(map(_plain, count))}
        rows = zip(ids.tolist(), *columns.values(), strict=True)
        return {label(i): dict(zip(columns, row, strict=True)) for i, *row in rows}

    def _novelty(self) -> np.ndarray:
        """Each fact's index in ``_NOVELTY``: the last entry that applies."""
        kb, train, novelty = self._kb, self._train, np.zeros(len(self._kb), np.int64)
        novelty[kb.fact[~np.isin(kb.entity, train.entity)]] = 1
        novelty[kb.fact[~np.isin(kb.role, train.role)]] = 2
        novelty[kb.among(train) if self._trained_on is None else self._trained_on] = 3
        return novelty


_NOVELTY = ("held out", "unseen entity", "unseen relation or role", "trained on")


def summarize(ranks: np.ndarray, weights: np.ndarray | None = None) -> dict[str, float]:
    """The usual figures of some ranks, each of which stands for ``weights`` queries."""
    figures = {name: float(np.average(v, weights=weights)) for name, v in _per_query(ranks).items()}
    return figures | {"queries": len(ranks) if weights is None else _plain(weights.sum())}


def _per_query(ranks: np.ndarray) -> dict[str, np.ndarray]:
    return {"mrr": 1 / ranks, **{f"hits@{k}": ranks <= k for k in (1, 3, 10)}, "mean_rank": ranks}


def _plain(count: float) -> float:
    return int(count) if count.is_integer() else float(count)
