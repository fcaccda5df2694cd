"""The temperature that turns scores into probabilities."""

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.evaluate.ranking import score_slots
from torch_nary.nn import Head
from torch_nary.ops import logsumexp_and_mean

_SCALES = np.logspace(-3, 7, 41, base=2)
_QUERIES = 1000


def fit_scale(head: Head, x: Tensor, kb: KnowledgeBase, known: KnownAnswers) -> float:
    """The factor of the scores whose filtered softmax makes the slots of ``kb`` most likely."""
    slots = np.random.default_rng(0).permutation(len(kb.entity))[:_QUERIES]
    likelihood = np.zeros(len(_SCALES))
    for _, scores, answer, skip in score_slots(head, x, kb, known, slots):
        scores = scores - scores.gather(1, answer[:, None])
        totals = [logsumexp_and_mean(scale * scores, skip)[0].sum() for scale in _SCALES.tolist()]
        likelihood -= torch.stack(totals).cpu().numpy()
    return float(_SCALES[likelihood.argmax()])
