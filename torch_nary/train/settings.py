"""``Settings``: the trainer's options, such as epochs, learning rate and negatives."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, Self, get_args

import numpy as np

from torch_nary.errors import InputError, unknown
from torch_nary.loader.epochs import OPENINGS

_CHOICES = {
    "optimizer": ("adam", "row-adam", "sgd"),
    "schedule": ("linear", "step", "constant"),
    "open_slots": OPENINGS,
}
_NUMBERS: dict[Any, type] = {int: Integral, float: Real}
_POSITIVE = ("epochs", "steps", "lr", "batch_size", "passes", "negatives", "patience")


@dataclass(frozen=True)
class Settings:
    """The trainer's settings.

    Attributes:
        epochs: The most passes over the training facts.
        steps: The most steps, in place of ``epochs``.
        lr: The peak learning rate.
        schedule: ``"linear"`` reaches the peak after 5% of the run and falls to 0 at its end.
            ``"step"`` drops to a tenth half-way. ``"constant"`` stays.
        optimizer: ``"adam"``, ``"sgd"``, or ``"row-adam"``, which is Adam but for an entity table,
            of which it touches only a step's rows.
        weight_decay: Shrinks all weights by this times the learning rate, in each step.
        batch_size: The most facts per step, with an encoder that does not use the graph.
        passes: The steps per epoch with an encoder that uses the graph, and the fewest otherwise.
        neighbors: With a number, the fact-graph encoder takes steps of ``batch_size`` facts, and
            an entity draws at most this many of its facts per layer.
        open_slots: The slots of a fact that a step supervises: ``"all"``, or one that is chosen
            ``"in-turn"``, ``"uniform"`` or ``"bernoulli"``.
        weigh_facts: Whether facts of common entities count less, as in OGB's baselines.
        negatives: How many entities a query is contrasted with. ``None``: all of its type.
        shared_negatives: Whether a batch shares them, or each query has its own.
        filter_negatives: Whether those that make a training fact are skipped, if the loss asks.
        hard_negatives: The largest share of the shared ones that is drawn from the open role.
        pool_types: Whether queries of small types share a batch and its negatives. It is quicker
            for a table of many columns, and needs a head that can tell the types apart.
        partial_queries: The share of the queries that lose a random part of their visible slots.
        bfloat16: Whether matrix products use it, on hardware that is faster with it.
        patience: Training stops after this many validations in a row without a better MRR.
        time_budget: The seconds that training may take. The learning rate falls to fit them.
        checkpoint: A folder for the run's state. The same run, started again, goes on from it.
        checkpoint_every: The seconds between checkpoints.
    """

    epochs: int = 50
    steps: int | None = None
    lr: float = 0.01
    schedule: str = "linear"
    optimizer: str = "adam"
    weight_decay: float = 0.0
    batch_size: int = 1024
    passes: int = 16
    neighbors: int | None = None
    open_slots: str = "all"
    weigh_facts: bool = False
    negatives: int | None = 2048
    shared_negatives: bool = True
    filter_negatives: bool = True
    hard_negatives: float = 0.0
    pool_types: bool = False
    partial_queries: float = 0.0
    bfloat16: bool = False
    patience: int = 8
    time_budget: float | None = None
    checkpoint: str | None = None
    checkpoint_every: float = 300.0

    @classmethod
    def check_names(cls, names: Iterable[str]) -> None:
        """Refuses a name that is no setting's."""
        for name in set(names).difference(known := [field.name for field in fields(cls)]):
            raise unknown("setting", name, known)

    def changed(self, **changes: Any) -> Self:
        """These settings with some replaced. ``epochs`` overrules a number of ``steps``."""
        self.check_names(changes)
        if "epochs" in changes:
            changes.setdefault("steps", None)
        return replace(self, **changes)

    def __post_init__(self) -> None:
        if isinstance(self.checkpoint, os.PathLike):
            object.__setattr__(self, "checkpoint", os.fspath(self.checkpoint))
        for field in fields(self):
            kinds = get_args(field.type) or (field.type,)
            value = getattr(self, field.name)
            if not isinstance(value, tuple(_NUMBERS.get(kind, kind) for kind in kinds)):
                raise InputError(f"{field.name} must be {kinds[0].__name__}, not {value!r}.")
            if isinstance(value, np.generic):  # JSON must take it.
                object.__setattr__(self, field.name, value.item())
        for name in (*_POSITIVE, "neighbors", "time_budget"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} must be above 0, not {value}.")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise unknown(name, getattr(self, name), choices)
        if self.weight_decay < 0:
            raise InputError(f"weight_decay must be 0 or more, not {self.weight_decay}.")
        if not 0 <= self.partial_queries <= 1:
            raise InputError(f"partial_queries must be from 0 to 1, not {self.partial_queries}.")
        if not 0 <= self.hard_negatives < 1:
            raise InputError(
                f"hard_negatives must be from 0 to below 1, not {self.hard_negatives}."
            )
        if not self.shared_negatives and (self.hard_negatives or self.negatives is None):
            raise InputError(
                "shared_negatives=False needs a number of negatives, and no hard ones."
            )
