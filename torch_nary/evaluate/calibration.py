"""The temperature that turns scores into probabilities."""

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.evaluate.scorer import Scorer
from torch_nary.ops import logsumexp_and_mean

_SCALES = np.logspace(-3, 7, 31, base=2)
_QUERIES = 512


def fit_scale(scorer: Scorer, kb: KnowledgeBase, known: KnownAnswers) -> float:
    """The factor of the scores whose filtered softmax makes the slots of ``kb`` most likely."""
    slots = np.random.default_rng(0).permutation(len(kb.entity))[:_QUERIES]
    likelihood = np.zeros(len(_SCALES))
    for _, scores, answer, skip in scorer(kb, slots, known):
        scores = scores - scores.gather(1, answer[:, None])
        each = scores.new_ones(scores.size(1))
        totals = [logsumexp_and_mean(s * scores, skip, each)[0].sum() for s in _SCALES.tolist()]
        likelihood -= torch.stack(totals).cpu().numpy()
    return float(_SCALES[likelihood.argmax()])
