"""Entity vectors laid out on a plane."""

from typing import NamedTuple

import numpy as np
import torch.nn.functional as F
from sklearn.manifold import TSNE
from torch import Tensor

from torch_nary.data import KnowledgeBase

WIDTH, HEIGHT = 840, 520
_MARGIN = 14
_SHOWN, _NAMED = 600, 60
_PERPLEXITY = 12
_LETTER, _LINE, _NAME = 6.2, 13, 24  # A name's rough pixels across and down, and its most letters.


class Dot(NamedTuple):
    """An entity. ``name`` is what is written beside it, where there is room."""

    x: float
    y: float
    type: int
    label: str
    name: str


def entity_map(x: Tensor, kb: KnowledgeBase) -> list[Dot]:
    """The most frequent entities, with the types taking turns so that each is shown."""
    vocabulary, degree = kb.vocabulary, np.bincount(kb.entity, minlength=kb.num_entities)
    turn = np.empty(kb.num_entities)
    for entities in vocabulary.candidates:
        turn[entities[(-degree[entities]).argsort(kind="stable")]] = np.arange(len(entities))
    shown = turn.argsort(kind="stable")
    shown = shown[degree[shown] > 0][:_SHOWN]
    plane = t_sne(F.normalize(x[shown].float().cpu()).numpy()).astype(float)
    plane = (plane - plane.min(0)) / np.ptp(plane, axis=0).clip(min=1e-9)
    plane = _MARGIN + plane * (np.array([WIDTH, HEIGHT]) - 2 * _MARGIN)

    dots: list[Dot] = []
    for entity, (left, top) in zip(shown, plane.round(1).tolist(), strict=True):
        label = vocabulary.entities[entity]
        name = label if len(label) <= _NAME else label[: _NAME - 1] + "…"
        right, named = left + _LETTER * (len(name) + 2), [dot for dot in dots if dot.name]
        taken = any(
            abs(dot.y - top) < _LINE and left - _LETTER * (len(dot.name) + 2) < dot.x < right
            for dot in named
        )
        fits = not taken and right < WIDTH and len(named) < _NAMED
        dots.append(Dot(left, top, vocabulary.entity_types[entity], label, name if fits else ""))
    return dots


def t_sne(x: np.ndarray) -> np.ndarray:
    """``[n, 2]``, from a fixed start."""
    if len(x) < 3:
        return np.eye(len(x), 2)
    perplexity = min(_PERPLEXITY, max((len(x) - 1) / 3, 1))
    return TSNE(perplexity=perplexity, max_iter=500, init="random", random_state=0).fit_transform(x)
