"""Fitting the temperature that turns scores into probabilities, and measuring their calibration."""

from bisect import bisect_left
from functools import cache

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.evaluate.scorer import Scorer
from torch_nary.loader.epochs import epoch_order
from torch_nary.ops import logsumexp_and_mean

_SCALES = np.logspace(-3, 7, 41, base=2)
_QUERIES, _VISIBLE, _WIDTH = 1000, 30_000, 256


def sample_slots(kb: KnowledgeBase, count: int) -> np.ndarray:
    """A fixed random sample of up to ``count`` slots, each drawn as often as its rows."""
    rng = np.random.default_rng(0)
    if not kb.weighted:
        return rng.permutation(len(kb.entity))[:count]
    return rng.permutation(kb.slots_of(epoch_order(kb, rng)[:count]))[:count]


def fit_scale(scorer: Scorer, kb: KnowledgeBase, known: KnownAnswers | None) -> float:
    """The factor of the scores whose softmax, without ``known`` answers, best fits ``kb``."""
    parts = []
    for _, queries, scores in scorer.of_slots(
        kb, sample_slots(kb, min(_QUERIES, int(_VISIBLE / kb.arity.mean()) + 1))
    ):
        answer, skip = scorer.columns(queries, known)
        scores -= scores.gather(1, answer[:, None])
        scores[tuple(skip)] = -torch.inf
        # The best candidates count once each, and a sample stands for the rest.
        best = scores.topk(min(_WIDTH, scores.size(1)), sorted=False)
        stride = max(scores.size(1) // _WIDTH, 1)
        rest = scores.scatter_(1, best.indices, -torch.inf)[:, ::stride]
        weight = scores.new_full((best.values.size(1) + rest.size(1),), stride)
        weight[: best.values.size(1)] = 1
        parts.append((torch.cat([best.values, rest], 1).clamp_(min=-1e20), weight))

    @cache
    def loss(i: int) -> float:
        none = parts[0][0].new_empty(2, 0, dtype=torch.long)
        return sum(logsumexp_and_mean(_SCALES[i] * s, none, w)[0].sum().item() for s, w in parts)

    # The loss is convex in the factor, so its least is where it stops falling.
    return float(
        _SCALES[bisect_left(range(len(_SCALES) - 1), True, key=lambda i: loss(i) <= loss(i + 1))]
    )


def reliability(said: np.ndarray, right: np.ndarray, bins: int = 10) -> np.ndarray:
    """``[bins, 2]``: the mean probability and the share of right answers, in equally full bins."""
    pairs = np.stack([said, right], 1)[np.argsort(said, kind="stable")]
    return np.array([part.mean(0) for part in np.array_split(pairs, min(bins, len(pairs)))])
