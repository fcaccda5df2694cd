"""One run of training: its state, a step, and the end of an epoch."""

import math
from statistics import fmean
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import Module, Parameter

from torch_nary.data import KnowledgeBase
from torch_nary.data.fixed_negatives import FixedNegativesSplit
from torch_nary.errors import DivergenceError
from torch_nary.nn import Model
from torch_nary.ops import Shard
from torch_nary.train.checkpoint import Groups
from torch_nary.train.early_stopping import EarlyStopping
from torch_nary.train.optimizer import Optimizer, Schedule
from torch_nary.train.settings import Settings
from torch_nary.train.step import Step

_VALIDATIONS = 20  # About how often a run is validated.


class Objective(Protocol):
    """What a run minimises: a loss on numbered examples, such as facts or lists of candidates.

    Attributes:
        per_epoch: The steps of an epoch.
    """

    per_epoch: int

    @property
    def table(self) -> Parameter | None:
        """The parameter that is sharded or gets sparse gradients, if any."""

    def order(self, rng: np.random.Generator) -> np.ndarray:
        """The examples of an epoch, shuffled."""

    def __call__(self, examples: np.ndarray, step: int, /) -> Tensor:
        """Sets the gradient of this process's share of the mean loss, and returns that share."""

    def release(self) -> None:
        """Is called once training is over."""


class Run:
    """Everything that changes while a module trains. :meth:`state` has all of it.

    Attributes:
        history: Each epoch's figures.
        over: Whether the run has ended, and the module has its best weights.
    """

    @classmethod
    def on_facts(
        cls,
        model: Model,
        kb: KnowledgeBase,
        valid: KnowledgeBase | None,
        settings: Settings,
        seed: int,
        shard: Shard,
    ) -> Self:
        """A model's run on the facts ``kb``."""
        step = Step(model, kb, settings, rng := np.random.default_rng(seed), shard)
        if valid and not isinstance(valid, FixedNegativesSplit) and not kb.rows_recur:
            valid = valid.select(~valid.among(kb))  # A fact that is trained on proves nothing.
        best = EarlyStopping(model, kb, valid, step.vectors) if valid else None
        return cls(model, step, settings, rng, shard, best)

    def __init__(
        self,
        model: Module,
        objective: Objective,
        settings: Settings,
        rng: np.random.Generator,
        shard: Shard,
        best: EarlyStopping | None = None,
    ) -> None:
        self._model, self.objective, self.settings, self.shard = model, objective, settings, shard
        self._rng, self._best, self.per_epoch = rng, best, objective.per_epoch
        self._optimizer = Optimizer(model, settings, objective.table)
        self._device = next(model.parameters()).device
        self.schedule, self.over = Schedule(settings, self.per_epoch), False
        self.history: list[dict[str, float]] = []
        self._losses: list[float] = []
        self._shares, self._reported = [np.arange(0)], 0

    def step(self, interrupted: bool = False, ended: bool = False) -> tuple[bool, bool]:
        """Takes a step. Returns whether any process was ``interrupted``, and if any ``ended``."""
        schedule, shard = self.schedule, self.shard
        epoch, turn = divmod(schedule.steps, self.per_epoch)
        if not turn:
            self._shares = np.array_split(self.objective.order(self._rng), self.per_epoch)
        if not self._model.training:
            self._model.train()
        own = self.objective(self._shares[turn], schedule.steps).item()
        news = [own, schedule.clock, interrupted, ended]
        loss, seconds, stop, end = shard.sum(torch.tensor(news, dtype=torch.float64)).tolist()
        if not math.isfinite(loss):
            raise DivergenceError(
                f"The loss became {loss} in epoch {epoch + 1}, step {turn + 1}. "
                f"Try a learning rate below {self.settings.lr:g}."
            )
        self._optimizer.add_up(shard)
        self._optimizer.step(schedule.lr, schedule.steps + 1)
        schedule.advance(seconds / shard.count)
        self._losses.append(loss)
        return bool(stop), bool(end)

    def review(self, stop: bool = False) -> dict[str, float] | None:
        """After an epoch or the last step: records it, validates if due, and returns the record."""
        schedule, best = self.schedule, self._best
        self.over = stop or schedule.done >= 1
        if schedule.steps % self.per_epoch and not self.over:
            return None
        self._model.eval()
        if self._losses:
            record = {"epoch": len(self.history) + 1, "loss": fmean(self._losses)}
            self.history.append(record | {"seconds": schedule.seconds})
        self._losses = []
        if (due := int(schedule.done * _VALIDATIONS)) <= self._reported and not self.over:
            return self.history[-1]
        self._reported = due
        if best:
            self.history[-1]["valid_mrr"] = best.validate(self.over)
            self.over |= best.misses >= self.settings.patience
            if self.over:
                best.restore()
        return self.history[-1]

    def state(self) -> tuple[Groups, dict[str, Any]]:
        """Tensors by group, and the rest as JSON can hold it."""
        device, best = self._device, self._best
        groups = {"model": self._model.state_dict(), "random": {"cpu": torch.get_rng_state()}}
        if device.type == "cuda":
            groups["random"]["cuda"] = torch.cuda.get_rng_state(device)
        if not self.over:
            groups["optimizer"] = self._optimizer.state_dict()
            groups["best"] = best.weights if best else {}
            groups["facts"] = {"order": torch.from_numpy(np.concatenate(self._shares))}
        return groups, {
            "schedule": (self.schedule.steps, self.schedule.seconds),
            "over": self.over,
            "run": (self.history, self._losses, self._reported),
            "best": best and (best.mrr, best.misses),
            "rng": self._rng.bit_generator.state,
        }

    def resume(self, groups: Groups, state: dict[str, Any]) -> None:
        """The inverse of :meth:`state`."""
        self._model.eval().load_state_dict(groups["model"])
        torch.set_rng_state(groups["random"]["cpu"].clone())
        if "cuda" in groups["random"] and self._device.type == "cuda":
            torch.cuda.set_rng_state(groups["random"]["cuda"].clone(), self._device)
        self._rng.bit_generator.state = state["rng"]
        self.schedule = Schedule(self.settings, self.per_epoch, *state["schedule"])
        self.over, (self.history, self._losses, self._reported) = state["over"], state["run"]
        if self.over:
            return
        self._optimizer.load_state_dict(groups.get("optimizer", {}))
        self._shares = np.array_split(groups["facts"]["order"].numpy().copy(), self.per_epoch)
        if self._best:
            self._best.mrr, self._best.misses = state["best"]
            self._best.weights = {k: v.clone() for k, v in groups.get("best", {}).items()}
