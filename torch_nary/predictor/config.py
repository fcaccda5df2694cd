"""A model's parts and their constructor arguments, as JSON and back."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from torch import Tensor

from torch_nary import nn
from torch_nary.errors import InputError
from torch_nary.nn.configurable import ConfigurableModule
from torch_nary.nn.vector_free import VectorFree

KINDS: dict[str, type[ConfigurableModule]] = {
    "model": nn.Model,
    "ensemble": nn.Ensemble,
    "vectorfree": VectorFree,
    "lookupencoder": nn.LookupEncoder,
    "featureencoder": nn.FeatureEncoder,
    "factgraphencoder": nn.FactGraphEncoder,
    "shardedencoder": nn.ShardedEncoder,
    "nodepiece": nn.NodePiece,
    "stareencoder": nn.StarEEncoder,
    "staredecoder": nn.StarEDecoder,
    "gran": nn.GRAN,
    "hype": nn.HypE,
    "ram": nn.RAM,
    "autosf": nn.AutoSF,
    "clique": nn.Clique,
    "complex": nn.ComplEx,
    "corelate": nn.CoRelatE,
    "distmult": nn.DistMult,
    "gmtransh": nn.GmTransH,
    "mtransh": nn.MTransH,
    "ntn": nn.NTN,
    "rotate": nn.RotatE,
    "slotmixer": nn.SlotMixer,
    "transe": nn.TransE,
    "transh": nn.TransH,
    "transr": nn.TransR,
    "triplere": nn.TripleRE,
    "binarycrossentropyloss": nn.BinaryCrossEntropyLoss,
    "jointloss": nn.JointLoss,
    "marginloss": nn.MarginLoss,
    "relationpredictionloss": nn.RelationPredictionLoss,
    "selfadversarialloss": nn.SelfAdversarialLoss,
    "softmaxloss": nn.SoftmaxLoss,
}
"""The built-in parts, by the keys that saved models hold. A class may be renamed, a key never."""

_KEYS = {kind: key for key, kind in KINDS.items()}


def describe(value: Any) -> Any:
    """A part, or one of its arguments, in what JSON can hold."""
    if isinstance(value, ConfigurableModule):
        name = type(value).__name__
        origin = {"kind": _KEYS[type(value)]} if type(value) in _KEYS else {"own": name}
        if "*" in value.arguments:
            raise InputError(f"{name} cannot be saved: its constructor must name its arguments.")
        return origin | {"arguments": {k: describe(v) for k, v in value.current_arguments.items()}}
    if isinstance(value, list | tuple | range):
        return [describe(item) for item in value]
    if isinstance(value, np.generic | np.ndarray | Tensor):
        return value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    raise InputError(
        f"A constructor argument of type {type(value).__name__} cannot be saved: "
        "use numbers, strings, lists, encoders, heads and losses."
    )


def construct(config: Any, own: Iterable[type[ConfigurableModule]]) -> Any:
    """The inverse of :func:`describe`. A user's classes come from ``own``, never by import."""
    own = list(own)
    if isinstance(config, list):
        return [construct(item, own) for item in config]
    if not isinstance(config, dict):
        return config
    if "kind" in config:
        kind = KINDS[config["kind"]]
    else:
        name, classes = config["own"], {kind.__name__: kind for kind in own}
        if name not in classes:
            raise InputError(
                f"This model uses the class {name}, which is not part of torch_nary. "
                f"Pass it to load as head={name}, or as encoder= or loss=."
            )
        kind = classes[name]
    return kind(**{key: construct(value, own) for key, value in config["arguments"].items()})


def with_kinds(config: Any) -> Any:
    """A config of format 1, which had class names: in lower case, those are the keys."""
    if isinstance(config, list):
        return [with_kinds(item) for item in config]
    if not isinstance(config, dict):
        return config
    origin = {"kind": config["part"].lower()} if "part" in config else {"own": config["own"]}
    return origin | {"arguments": {k: with_kinds(v) for k, v in config["arguments"].items()}}
