"""Telling true facts from false ones: negatives, thresholds and figures."""

from dataclasses import replace

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.data.ragged import pointers
from torch_nary.data.roles import fillers

_TRIES = 30
_FEWEST = 20  # A relation with fewer true and false examples than this takes the global threshold.


def corrupt(
    kb: KnowledgeBase, seen: KnowledgeBase, true: KnowledgeBase, rng: np.random.Generator
) -> tuple[KnowledgeBase, np.ndarray]:
    """A false fact for each of ``kb``, and the index of the fact that each came from.

    One slot takes another of the distinct entities that fill its role in ``seen``, so that the
    result is not among ``true``. A fact for which 30 draws find none has no negative.
    """
    pairs, count = fillers(seen.with_vocabulary(kb.vocabulary))
    choices, ptr = pairs & 0xFFFFFFFF, pointers(count)
    entity, waiting = kb.entity.copy(), np.arange(len(kb))
    for _ in range(_TRIES):
        part = kb.select(waiting)
        slots = part.ptr[:-1] + rng.integers(part.arity)
        slots = slots[ptr[part.role[slots]] < ptr[part.role[slots] + 1]]
        drawn = part.entity.copy()
        drawn[slots] = choices[rng.integers(ptr[part.role[slots]], ptr[part.role[slots] + 1])]
        entity[kb.slots_of(waiting)] = drawn
        if not len(waiting := waiting[replace(part, entity=drawn).among(true)]):
            break
    kept = np.setdiff1d(np.arange(len(kb)), waiting)
    return KnowledgeBase(kb.vocabulary, kb.relation, kb.ptr, kb.role, entity).select(kept), kept


def fit_thresholds(
    scores: np.ndarray, truth: np.ndarray, relation: np.ndarray, num_relations: int
) -> np.ndarray:
    """For each relation, the threshold above which calling facts true is most often right."""
    thresholds = np.full(num_relations, _threshold(scores, truth))
    order, counts = relation.argsort(kind="stable"), np.bincount(relation)
    for r, own in enumerate(np.split(order, counts.cumsum()[:-1])):
        if len(own) >= _FEWEST and 0 < truth[own].sum() < len(own):
            thresholds[r] = _threshold(scores[own], truth[own])
    return thresholds


def _threshold(scores: np.ndarray, truth: np.ndarray) -> float:
    values, index = np.unique(scores.astype(float), return_inverse=True)
    gain = np.concatenate([[0], np.bincount(index, np.where(truth, -1, 1)).cumsum()])
    cuts = np.concatenate([values[:1] - 1, (values[:-1] + values[1:]) / 2, values[-1:] + 1])
    best = np.flatnonzero(gain == gain.max())
    return float(cuts[best[len(best) // 2]])


def classification_figures(margin: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    """Accuracy, F1 and AUC, where ``margin`` is by how much a score passes its threshold."""
    verdict, false = margin > 0, np.sort(margin[~truth])
    beaten = false.searchsorted(margin[truth]) + false.searchsorted(margin[truth], "right")
    return {
        "accuracy": float(np.mean(verdict == truth)),
        "f1": float(2 * np.sum(verdict & truth) / (verdict.sum() + truth.sum())),
        "auc": float(beaten.mean() / 2 / len(false)),
    }
