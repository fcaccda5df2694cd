"""The temperature that turns scores into probabilities, and how true these are."""

import math

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.evaluate.scorer import Scorer

_SCALES = np.logspace(-3, 7, 41, base=2)
_QUERIES, _WIDTH = 1000, 256


def fit_scale(scorer: Scorer, kb: KnowledgeBase, known: KnownAnswers) -> float:
    """The factor of the scores whose filtered softmax makes the slots of ``kb`` most likely."""
    slots = np.random.default_rng(0).permutation(len(kb.entity))[:_QUERIES]
    likelihood = np.zeros(len(_SCALES))
    for _, scores, answer, skip in scorer(kb, slots, known):
        scores = scores - scores.gather(1, answer[:, None])
        scores[tuple(skip)] = -torch.inf
        # The best candidates count once each, and a sample stands for the rest.
        best, stride = scores.topk(min(_WIDTH, scores.size(1))), max(scores.size(1) // _WIDTH, 1)
        rest = scores.scatter_(1, best.indices, -torch.inf)[:, ::stride]
        totals = [
            torch.cat([s * best.values, s * rest + math.log(stride)], 1).logsumexp(1).sum()
            for s in _SCALES.tolist()
        ]
        likelihood -= torch.stack(totals).cpu().numpy()
    return float(_SCALES[likelihood.argmax()])


def first_answers(
    scorer: Scorer, scale: float, kb: KnowledgeBase, known: KnownAnswers
) -> tuple[np.ndarray, np.ndarray]:
    """For a sample of slots, the filtered probability of the best answer, and if it is right."""
    slots = np.random.default_rng(0).permutation(len(kb.entity))[: 5 * _QUERIES]
    said, right = [], []
    for _, scores, answer, skip in scorer(kb, slots, known):
        scores = scale * scores
        scores[tuple(skip)] = -torch.inf
        best = scores.softmax(1).max(1)
        said.append(best.values)
        right.append(best.indices == answer)
    return torch.cat(said).cpu().numpy(), torch.cat(right).cpu().numpy()


def reliability(said: np.ndarray, right: np.ndarray, bins: int = 10) -> np.ndarray:
    """``[bins, 2]``: the mean probability and the share of right answers, in equally full bins."""
    pairs = np.stack([said, right], 1)[np.argsort(said, kind="stable")]
    return np.array([part.mean(0) for part in np.array_split(pairs, min(bins, len(pairs)))])
