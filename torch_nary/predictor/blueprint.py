"""A model's classes and constructor arguments, as JSON and back."""

from collections.abc import Iterable
from inspect import isclass
from typing import Any

import numpy as np
from torch import Tensor

from torch_nary import nn
from torch_nary.errors import InputError
from torch_nary.nn.part import Part

_OURS = {name: kind for name, kind in vars(nn).items() if isclass(kind) and issubclass(kind, Part)}


def describe(value: Any) -> Any:
    """A part, or one of its arguments, in what JSON can hold."""
    if isinstance(value, Part):
        name = type(value).__name__
        origin = "part" if _OURS.get(name) is type(value) else "own"
        if "*" in value.arguments:
            raise InputError(f"{name} cannot be saved: its constructor must name its arguments.")
        # A part may have been swapped for another since construction.
        parts = {
            k: v for k, v in value.named_children() if isinstance(value.arguments.get(k), Part)
        }
        return {
            origin: name,
            "arguments": {k: describe(v) for k, v in (value.arguments | parts).items()},
        }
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


def construct(blueprint: Any, own: Iterable[type[Part]]) -> Any:
    """The inverse of :func:`describe`. A user's classes come from ``own``, never by import."""
    own = list(own)
    if isinstance(blueprint, list):
        return [construct(item, own) for item in blueprint]
    if not isinstance(blueprint, dict):
        return blueprint
    if "part" in blueprint:
        kind = _OURS[blueprint["part"]]
    else:
        name, classes = blueprint["own"], {kind.__name__: kind for kind in own}
        if name not in classes:
            raise InputError(
                f"This model uses the class {name}, which is not part of torch_nary. "
                f"Pass it to load as head={name}, or as encoder= or loss=."
            )
        kind = classes[name]
    return kind(**{key: construct(value, own) for key, value in blueprint["arguments"].items()})
