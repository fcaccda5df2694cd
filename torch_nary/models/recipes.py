"""The named models as they are trained for OGB: TripleRE's recipe, and its paper's other rows.

TripleRE's settings are its paper's. TransE, DistMult, ComplEx and RotatE have the widths of that
paper's table, with the margins, rates and steps of OGB's baselines. The rest borrow their nearest
relative's. None has been tuned on OGB's data.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from torch_nary import nn
from torch_nary.data import KnowledgeBase
from torch_nary.errors import unknown
from torch_nary.files import cache_folder
from torch_nary.train import Settings

_TRAINING = Settings(
    steps=700_000,
    lr=5e-4,
    schedule="step",
    optimizer="row-adam",
    batch_size=512,
    open_slots="in-turn",
    weigh_facts=True,
    negatives=128,
    shared_negatives=False,
    filter_negatives=False,
    patience=100,
)


class Recipe(NamedTuple):
    """``head`` takes the number of relations, the width and the margin."""

    head: Callable[[int, int, float], nn.Head]
    dim: int = 200
    gamma: float = 6.0
    lr: float = 5e-4
    steps: int = 700_000


def _triplere(u: float = 0.0, b: float = 1.0) -> Callable[[int, int, float], nn.Head]:
    return lambda r, d, gamma: nn.TripleRE(r, 2 * r, d, gamma, u, 1.0, b, range(1, 2 * r, 2))


_WIKIKG2 = {
    "triplere": Recipe(_triplere()),
    "triplere-v2": Recipe(_triplere(u=1.0)),
    "triplere-nodepiece": Recipe(_triplere(u=1.0), lr=1e-3, steps=60_000),
    "pairre": Recipe(_triplere(b=0.0)),
    "transe": Recipe(lambda r, d, g: nn.TransE(r, d, 1, g, unit=False), 500, 30, 1e-4, 200_000),
    "rotate": Recipe(lambda r, d, g: nn.RotatE(r, d, 1, g), 500, 5, 1e-4, 200_000),
    "distmult": Recipe(lambda r, d, _: nn.DistMult(r, d), 500, 500, 1e-3, 200_000),
    "complex": Recipe(lambda r, d, _: nn.ComplEx(r, d, n3=2e-6, std=0.6), 500, 500, 1e-3, 200_000),
    "autosf": Recipe(lambda r, d, _: nn.AutoSF(r, d, std=0.15), 200, 50, 1e-3, 200_000),
    "complex-rp": Recipe(lambda r, d, _: nn.ComplEx(r, d, True, 0.01), 100, 6, 3e-3, 200_000),
}
_BIOKG = {name: recipe._replace(dim=2000, steps=300_000) for name, recipe in _WIKIKG2.items()}
_BIOKG |= {name: _BIOKG[name]._replace(gamma=12) for name in ("triplere", "pairre")}
_BIOKG |= {name: _BIOKG[name]._replace(gamma=20) for name in ("transe", "rotate")}
_BIOKG["triplere-v2"] = Recipe(_triplere(u=0.125, b=0.125), 5000, 12, steps=300_000)
_BIOKG["triplere-nodepiece"] = _WIKIKG2["triplere-nodepiece"]
RECIPES = {"ogbl-wikikg2": _WIKIKG2, "ogbl-biokg": _BIOKG}


def recipe_settings(data: str, model: str) -> Settings:
    """How ``model`` is trained on ``data``."""
    recipe = find_recipe(data, model)
    settings = replace(_TRAINING, lr=recipe.lr, steps=recipe.steps)
    if model == "complex-rp":
        return replace(settings, negatives=2048, shared_negatives=True, weigh_facts=False)
    return settings


def find_recipe(data: str, model: str) -> Recipe:
    """The recipe, or an error that suggests the nearest names."""
    if data not in RECIPES:
        raise unknown("OGB data set", data, RECIPES)
    if model not in RECIPES[data]:
        raise unknown("OGB model", model, RECIPES[data])
    return RECIPES[data][model]


def ogb_model(
    data: str, model: str, kb: KnowledgeBase, dim: int | None = None
) -> tuple[nn.Model, Settings]:
    """A new model for the training triples ``kb``, and the settings that it takes on ``data``."""
    recipe = find_recipe(data, model)
    dim = dim or recipe.dim
    encoder: nn.Encoder
    if model == "triplere-nodepiece":
        encoder = nn.NodePiece(kb.num_entities, kb.num_roles, dim)
        encoder.tokenize(kb.to_hetero_data(), cache=cache_folder())
    else:
        encoder = nn.ShardedEncoder(kb.num_entities, dim, bound=(recipe.gamma + 2) / dim)
    head = recipe.head(kb.num_relations, dim, recipe.gamma)
    loss = nn.RelationPredictionLoss() if model == "complex-rp" else nn.SelfAdversarialLoss()
    return nn.Model(encoder, head, loss), recipe_settings(data, model)
