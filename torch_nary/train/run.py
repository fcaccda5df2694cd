"""One run of training: its state, a step, and the end of an epoch."""

import math
from statistics import fmean
from typing import Any

import numpy as np
import torch

from torch_nary.data import KnowledgeBase
from torch_nary.data.contest import Contest
from torch_nary.errors import DivergenceError
from torch_nary.loader.openings import epoch_order, epoch_size
from torch_nary.nn import Model
from torch_nary.ops import Shard
from torch_nary.train.best import Best
from torch_nary.train.checkpoint import Groups
from torch_nary.train.optimizer import Optimizer
from torch_nary.train.schedule import Schedule
from torch_nary.train.settings import Settings
from torch_nary.train.step import Step

_VALIDATIONS = 20  # About how often a run is validated.


class Run:
    """Everything that changes while a model trains. :meth:`state` has all of it.

    Attributes:
        history: Each epoch's figures.
        per_epoch: The steps of an epoch.
        over: Whether the run has ended, and the model has its best weights.
    """

    def __init__(
        self,
        model: Model,
        kb: KnowledgeBase,
        valid: KnowledgeBase | None,
        settings: Settings,
        seed: int,
        shard: Shard,
    ) -> None:
        self._model, self._kb, self._settings, self._shard = model, kb, settings, shard
        self._rng = np.random.default_rng(seed)
        self._step = Step(model, kb, settings, self._rng, shard)
        self.vectors = self._step.vectors
        self._optimizer = Optimizer(model, settings, self.vectors.table)
        steps, size = settings.passes, epoch_size(kb)
        if self.vectors.local or not model.encoder.uses_graph:
            steps = max(steps, math.ceil(size / settings.batch_size))
        self.per_epoch = min(steps, size)
        if valid and not isinstance(valid, Contest) and not kb.is_table:
            valid = valid.select(~valid.among(kb))  # A fact that is trained on proves nothing.
        self._best = Best(model, kb, valid, self.vectors) if valid else None

        self.schedule, self.over = Schedule(settings, self.per_epoch), False
        self.history: list[dict[str, float]] = []
        self._losses: list[float] = []
        self._shares, self._reported = [np.arange(0)], 0

    def step(self, interrupted: bool = False) -> bool:
        """Takes a step. Returns whether any process has been ``interrupted``."""
        schedule, shard = self.schedule, self._shard
        epoch, turn = divmod(schedule.steps, self.per_epoch)
        if not turn:
            self._shares = np.array_split(epoch_order(self._kb, self._rng), self.per_epoch)
        if not self._model.training:
            self._model.train()
        news = [self._step(self._shares[turn], schedule.steps).item(), schedule.clock, interrupted]
        loss, seconds, stop = shard.sum(torch.tensor(news, dtype=torch.float64)).tolist()
        if not math.isfinite(loss):
            raise DivergenceError(
                f"The loss became {loss} in epoch {epoch + 1}, step {turn + 1}. "
                f"Try a learning rate below {self._settings.lr:g}."
            )
        self._optimizer.add_up(shard)
        self._optimizer.step(schedule.lr, schedule.steps + 1)
        schedule.advance(seconds / shard.count)
        self._losses.append(loss)
        return bool(stop)

    def review(self, stop: bool = False) -> dict[str, float] | None:
        """After an epoch or the last step: records it, and returns the record if one is due."""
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
            return None
        self._reported = due
        if best:
            self.history[-1]["valid_mrr"] = best.validate(self.over)
            self.over |= best.misses >= self._settings.patience
            if self.over:
                best.restore()
        return self.history[-1]

    def state(self) -> tuple[Groups, dict[str, Any]]:
        """Tensors by group, and the rest as JSON can hold it."""
        device, best = self.vectors.device, self._best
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
        if "cuda" in groups["random"] and self.vectors.device.type == "cuda":
            torch.cuda.set_rng_state(groups["random"]["cuda"].clone(), self.vectors.device)
        self._rng.bit_generator.state = state["rng"]
        self.schedule = Schedule(self._settings, self.per_epoch, *state["schedule"])
        self.over, (self.history, self._losses, self._reported) = state["over"], state["run"]
        if self.over:
            return
        self._optimizer.load_state_dict(groups.get("optimizer", {}))
        self._shares = np.array_split(groups["facts"]["order"].numpy().copy(), self.per_epoch)
        if self._best:
            self._best.mrr, self._best.misses = state["best"]
            self._best.weights = {k: v.clone() for k, v in groups.get("best", {}).items()}
