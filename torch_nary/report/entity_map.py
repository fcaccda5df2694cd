"""Entity vectors laid out on a plane."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from torch_nary.data import KnowledgeBase

WIDTH, HEIGHT = 840, 520
_MARGIN = 14
_SHOWN, _NAMED = 600, 60
_STEPS, _PERPLEXITY = 300, 12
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
    words, degree = kb.vocabulary, np.bincount(kb.entity, minlength=kb.num_entities)
    turn = np.empty(kb.num_entities)
    for entities in words.candidates:
        turn[entities[(-degree[entities]).argsort(kind="stable")]] = np.arange(len(entities))
    shown = turn.argsort(kind="stable")
    shown = shown[degree[shown] > 0][:_SHOWN]
    plane = t_sne(F.normalize(x[shown].float().cpu())).numpy()
    plane = (plane - plane.min(0)) / np.ptp(plane, axis=0).clip(min=1e-9)
    plane = _MARGIN + plane * (np.array([WIDTH, HEIGHT]) - 2 * _MARGIN)

    dots: list[Dot] = []
    for entity, (left, top) in zip(shown, plane.round(1).tolist(), strict=True):
        label = words.entities[entity]
        name = label if len(label) <= _NAME else label[: _NAME - 1] + "…"
        right, named = left + _LETTER * (len(name) + 2), [dot for dot in dots if dot.name]
        taken = any(
            abs(dot.y - top) < _LINE and left - _LETTER * (len(dot.name) + 2) < dot.x < right
            for dot in named
        )
        fits = not taken and right < WIDTH and len(named) < _NAMED
        dots.append(Dot(left, top, words.entity_types[entity], label, name if fits else ""))
    return dots


def t_sne(x: Tensor) -> Tensor:
    """``[n, 2]`` by exact t-SNE (van der Maaten and Hinton, 2008), from a fixed start."""
    p = _neighbours(torch.cdist(x, x).square())
    p = (p + p.T) / (2 * len(x))
    y = 1e-4 * torch.randn(len(x), 2, generator=torch.Generator().manual_seed(0), dtype=x.dtype)
    velocity = torch.zeros_like(y)
    for step in range(_STEPS):
        early = step < _STEPS // 4
        near = torch.cdist(y, y).square_().add_(1).reciprocal_().fill_diagonal_(0)
        pull = ((4 if early else 1) * p - near / near.sum().clamp(min=1e-12)) * near
        gradient = pull.sum(1, keepdim=True) * y - pull @ y
        velocity = (0.5 if early else 0.8) * velocity - len(x) / (4 if early else 1) * gradient
        y = y + velocity
    return y


def _neighbours(distance: Tensor) -> Tensor:
    """Each row's Gaussian over the others, with its width bisected to a fixed perplexity."""
    distance = distance.fill_diagonal_(1e4)
    target = np.log(min(_PERPLEXITY, max((len(distance) - 1) / 3, 1)))
    sharpness = distance.new_zeros(len(distance), 1)
    for step in range(12):
        p = (-sharpness.exp() * distance).softmax(1)
        sharpness += 4 / 2**step * (torch.special.entr(p).sum(1, keepdim=True) - target).sign()
    return p
