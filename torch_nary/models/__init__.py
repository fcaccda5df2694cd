"""The named models: each is an encoder, a head, a loss and its settings."""

from collections.abc import Callable
from functools import partial

from torch_nary.data import KnowledgeBase
from torch_nary.errors import InputError, unknown
from torch_nary.models.baselines import gran, hype, ram, stare
from torch_nary.models.bilinear import autosf, complex_, complex_rp, distmult
from torch_nary.models.correlate import correlate
from torch_nary.models.default import default
from torch_nary.models.m_transh import gm_transh, m_transh
from torch_nary.models.published import published
from torch_nary.models.recipes import RECIPES, ogb_model
from torch_nary.models.translations import ntn, require_triples, rotate, transe, transh, transr
from torch_nary.models.triplere import triplere, triplere_nodepiece
from torch_nary.models.vector_free import hcnet, patterns
from torch_nary.nn import Model
from torch_nary.train import Settings

_DENSE = 500_000  # The most entities whose table is updated whole in every step,
_IDLE = 32  # and the most for each slot of a step.
_STEPS = 1000  # The fewest that a named model is given.

MODELS: dict[str, Callable[..., tuple[Model, Settings]]] = {
    "default": default,
    "patterns": patterns,
    "hcnet": hcnet,
    "correlate": correlate,
    "distmult": distmult,
    "m-transh": m_transh,
    "m-transh-id": partial(gm_transh, kind="free"),
    "gm-transh-zero": partial(gm_transh, kind="zero"),
    "gm-transh-radius": partial(gm_transh, kind="radius"),
    "gm-transh-cosine": partial(gm_transh, kind="cosine"),
    "triplere": triplere,
    "triplere-v2": partial(triplere, u=1.0),
    "triplere-nodepiece": triplere_nodepiece,
    "pairre": partial(triplere, b=0.0),
    "transe": transe,
    "transh": transh,
    "transr": transr,
    "rotate": rotate,
    "ntn": ntn,
    "complex": complex_,
    "complex-rp": complex_rp,
    "autosf": autosf,
    "hype": hype,
    "ram": ram,
    "stare": stare,
    "gran": gran,
}

WITH_EVIDENCE = ("default", "patterns", "hcnet")
"""The models that have evidence unless told otherwise, and whose size follows ``effort``."""


def build(
    name: str,
    kb: KnowledgeBase,
    dim: int | None = None,
    paper: bool = False,
    effort: str = "normal",
) -> tuple[Model, Settings]:
    """A new model for the training facts ``kb``, and its tuned settings or its ``paper``'s."""
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    width = {} if dim is None else {"dim": dim}
    if not paper:
        own = {"effort": effort} if name in WITH_EVIDENCE else {}
        model, settings = MODELS[name](kb, **width, **own)
        if not model.members:
            return model, settings
        settings = settings if name in WITH_EVIDENCE else _long_enough(settings, model, kb)
        slots = settings.batch_size * len(kb.role) / len(kb)
        large = kb.num_entities > (
            _DENSE if model.encoder.uses_graph else min(_DENSE, _IDLE * slots)
        )
        return model, settings.changed(optimizer="row-adam") if large else settings
    if name in (papers := published()):
        options, loss, settings = papers[name]
        model, _ = MODELS[name](kb, **options | width)
        return Model(model.encoder, model.head, loss), settings
    if name not in RECIPES["ogbl-wikikg2"]:
        raise InputError(f"The {name} model has no paper's settings. Name another with model=.")
    require_triples(kb, f"The recipe for {name}")
    return ogb_model("ogbl-wikikg2", name, kb, dim)


def _long_enough(settings: Settings, model: Model, kb: KnowledgeBase) -> Settings:
    """On few facts an epoch has few steps, so there are more epochs. Valid stops them early."""
    batches = 0 if model.encoder.uses_graph else len(kb) / settings.batch_size
    steps = min(max(settings.passes, batches), len(kb))
    wanted = min(_STEPS, len(kb)) / (3 if model.encoder.uses_graph else 1)
    if wanted / steps <= settings.epochs:
        return settings
    # Few valid facts give a noisy figure, which must not end the run while the rate is high.
    return settings.changed(epochs=int(wanted / steps), patience=12)
