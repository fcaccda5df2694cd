"""Ranks, summed up as a whole and by group."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from torch_nary.data import SHARED, KnowledgeBase


class Metrics(dict[str, float]):
    """``mrr``, ``hits@1``, ``hits@3``, ``hits@10``, ``mean_rank`` and ``queries``.

    Attributes:
        protocol: How the ranks were taken, in words.
        ranks: The rank of each slot of the evaluated facts.
    """

    def __init__(
        self,
        ranks: np.ndarray,
        kb: KnowledgeBase,
        train: KnowledgeBase,
        protocol: str,
        rank_by_counts: Callable[[], tuple[np.ndarray, np.ndarray]] | None = None,
    ) -> None:
        super().__init__(summarize(ranks))
        self.protocol, self.ranks, self._rank_by_counts = protocol, ranks, rank_by_counts
        self._kb, self._train = kb, train

    @cached_property
    def by(self) -> dict[str, dict[str, dict[str, float]]]:
        """The same figures per group: ``by["arity"]["3"]["mrr"]``.

        The groupings are ``arity``, ``relation``, ``role``, ``novelty`` and, for statements,
        ``position``.
        """
        kb, train, ranks, words = self._kb, self._train, self.ranks, self._kb.vocabulary
        by = {
            "arity": _grouped(ranks, kb.arity[kb.fact], str),
            "relation": _grouped(ranks, kb.relation[kb.fact], words.relations.__getitem__),
            "role": _grouped(ranks, kb.role, words.role_label),
            "novelty": _grouped(ranks, _novelty(kb, train)[kb.fact], _NOVELTY.__getitem__),
        }
        if words.layout == "statements":
            shared = (words.role_relation == SHARED).astype(np.int64)
            positions = ("subject/object", "qualifier")
            by["position"] = _grouped(ranks, shared[kb.role], positions.__getitem__)
        return by

    @cached_property
    def baseline(self) -> dict[str, float]:
        """The figures of counting alone, and the model's ``gain`` in MRR on the same queries.

        It is worked out on first use, and for very large data on a sample of the queries.
        """
        if self._rank_by_counts is None:
            return {}
        slots, ranks = self._rank_by_counts()
        return summarize(ranks) | {"gain": float(np.mean(1 / self.ranks[slots] - 1 / ranks))}

    @property
    def verdict(self) -> str:
        """How the model compares with counting alone, in words."""
        if not self.baseline:
            return ""
        if (gain := self.baseline["gain"]) < 0.0005:  # It would be shown as 0.000.
            return "The model does no better than counting alone."
        return f"The model's MRR is {gain:.3f} above that of counting alone."

    def to_json(self) -> dict[str, Any]:
        """The figures, protocol, baseline and groups, as ``json.dumps`` takes them."""
        return {**self, "protocol": self.protocol, "baseline": self.baseline, "by": self.by}


def summarize(ranks: np.ndarray) -> dict[str, float]:
    """The usual figures of some ranks."""
    figures = {name: float(values.mean()) for name, values in _per_query(ranks).items()}
    return figures | {"queries": len(ranks)}


def _per_query(ranks: np.ndarray) -> dict[str, np.ndarray]:
    return {"mrr": 1 / ranks, **{f"hits@{k}": ranks <= k for k in (1, 3, 10)}, "mean_rank": ranks}


def _grouped(
    ranks: np.ndarray, group: np.ndarray, label: Callable[[int], str]
) -> dict[str, dict[str, float]]:
    ids, index, count = np.unique(group, return_inverse=True, return_counts=True)
    means = {name: np.bincount(index, v) / count for name, v in _per_query(ranks).items()}
    columns = {**means, "queries": count}
    rows = zip(ids.tolist(), *(column.tolist() for column in columns.values()), strict=True)
    return {label(i): dict(zip(columns, row, strict=True)) for i, *row in rows}


_NOVELTY = ("held out", "unseen entity", "unseen relation or role", "trained on")


def _novelty(kb: KnowledgeBase, train: KnowledgeBase) -> np.ndarray:
    """Each fact's index in ``_NOVELTY``: the last entry that applies."""
    novelty = np.zeros(len(kb), np.int64)
    novelty[kb.fact[~np.isin(kb.entity, train.entity)]] = 1
    novelty[kb.fact[~np.isin(kb.role, train.role)]] = 2
    novelty[kb.among(train)] = 3
    return novelty
