"""The report's pictures: line charts as inline SVG, and a map of the entities' vectors."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch.nn.functional as F
from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.manifold import TSNE
from torch import Tensor

from torch_nary.data import KnowledgeBase

_INK, _MARK = "#5a6675", "#1f6fb2"  # The page's style sheet replaces both, for dark screens.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9, "grid.alpha": 0.2}
_STYLE |= dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"), _INK)


def line_chart(
    x_name: str, y_name: str, x: Sequence[float], y: Sequence[float], shares: bool = False
) -> Markup:
    """With ``shares``, both axes go from 0 to 1, and the diagonal is drawn. Names are our own."""
    with rc_context(_STYLE):  # type: ignore[arg-type]
        axes = (figure := Figure((4.4, 2.9), layout="constrained")).subplots()
        axes.plot(x, y, "o-", color=_MARK, markersize=4, clip_on=False, gid="points")
        axes.set(xlabel=x_name, ylabel=y_name)
        axes.grid(axis="y", color=_INK)
        axes.spines[["top", "right"]].set_visible(False)
        if shares:
            axes.plot([0, 1], [0, 1], "--", color=_INK, linewidth=1)
            axes.set(xlim=(0, 1), ylim=(0, 1))
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(svg := io.StringIO(), format="svg", transparent=True, metadata=unsigned)
    body = svg.getvalue().partition("<svg")[2]
    body = body.replace(_INK, "var(--soft)").replace(_MARK, "var(--mark)")
    return Markup(f'<svg class="chart" role="img" aria-label="{y_name} by {x_name}"{body}')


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
