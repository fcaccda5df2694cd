"""A named model's own options, such as ``dropout`` and ``gamma``: its parts' plain arguments."""

from dataclasses import fields
from numbers import Real
from typing import Any

from torch_nary.data import KnowledgeBase
from torch_nary.errors import InputError, unknown
from torch_nary.nn import Model
from torch_nary.predictor.warm_start import untrained_like
from torch_nary.train import Settings

SETTINGS = tuple(field.name for field in fields(Settings))


def options_of(model: Model) -> dict[str, Any]:
    """The arguments of its encoder, head and loss that are numbers, flags or names, but no size."""
    parts = (part for member in model.members for part in member.modules())
    return {
        name: value
        for part in parts
        for name, value in getattr(part, "arguments", {}).items()
        if isinstance(value, Real | str) and name != "dim" and not name.startswith("num_")
    }


def with_options(model: Model, kb: KnowledgeBase, options: dict[str, Any]) -> Model:
    """An untrained model like this one, in which each part that has such an argument takes it."""
    known = options_of(model)
    for name, value in options.items():
        if name not in known:
            raise unknown("setting", name, [*SETTINGS, *known])
        if not isinstance(value, str if isinstance(known[name], str) else Real):
            raise InputError(f"{name} must be like {known[name]!r}, not {value!r}.")
        if name in ("dropout", "smoothing") and not 0 <= float(value) < 1:
            raise InputError(f"{name} must be from 0 to below 1, not {value}.")
    try:
        return untrained_like(model, kb, options) if options else model
    except (ValueError, TypeError, RuntimeError, ZeroDivisionError) as error:
        raise InputError(f"The model cannot be built with {options}: {error}") from None
