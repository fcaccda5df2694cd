"""The named models: each is an encoder, a head, a loss and its settings."""

from collections.abc import Callable
from functools import partial

from torch_nary.data import KnowledgeBase
from torch_nary.errors import unknown
from torch_nary.models.correlate import correlate
from torch_nary.models.default import default
from torch_nary.models.distmult import distmult
from torch_nary.models.m_transh import m_transh
from torch_nary.models.triplere import triplere
from torch_nary.nn import Model
from torch_nary.train import Settings

MODELS: dict[str, Callable[..., tuple[Model, Settings]]] = {
    "default": default,
    "correlate": correlate,
    "distmult": distmult,
    "m-transh": m_transh,
    "triplere": triplere,
    "triplere-v2": partial(triplere, u=1.0),
}


def build(name: str, kb: KnowledgeBase, dim: int | None = None) -> tuple[Model, Settings]:
    """A new model for the vocabulary of ``kb``, and the settings to train it with."""
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return MODELS[name](kb) if dim is None else MODELS[name](kb, dim)
