"""The temperature that turns scores into probabilities."""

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
