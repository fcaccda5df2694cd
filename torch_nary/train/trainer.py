"""The training loop."""

import math
from copy import deepcopy
from dataclasses import replace
from statistics import fmean

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.errors import DivergenceError
from torch_nary.evaluate import Scorer, rank_slots, summarize
from torch_nary.nn import Model
from torch_nary.train.progress import ProgressBar
from torch_nary.train.schedule import Schedule
from torch_nary.train.settings import Settings
from torch_nary.train.step import Step

_VALIDATIONS = 20  # About how often a run is validated.
_VALID_FACTS = 3000  # Validation ranks a fixed sample of at most this many facts.


def train(
    model: Model,
    kb: KnowledgeBase,
    valid: KnowledgeBase | None,
    settings: Settings,
    seed: int,
    bar: ProgressBar,
) -> list[dict[str, float]]:
    """Trains ``model`` in place, and leaves it with the weights that did best on ``valid``.

    ``valid`` shares the vocabulary of ``kb``. ``seed`` orders the facts and draws the negatives;
    dropout draws from PyTorch's generator. Returns each epoch's figures.
    """
    rng = np.random.default_rng(seed)
    step = Step(model, kb, settings, rng)
    steps = settings.passes
    if not model.encoder.uses_graph:
        steps = max(steps, math.ceil(len(kb) / settings.batch_size))
    steps = min(steps, len(kb))
    optimizer = _optimizer(model, settings)
    valid = valid and valid.select(~valid.among(kb))  # A fact that is trained on proves nothing.
    best = _Best(model, kb, valid, step) if valid else None

    history: list[dict[str, float]] = []
    schedule, reported = Schedule(settings, steps), 0
    for epoch in range(1, settings.epochs + 1):
        model.train()
        losses = []
        for facts in np.array_split(rng.permutation(len(kb)), steps):
            optimizer.zero_grad()
            losses.append(step(facts))
            if not math.isfinite(losses[-1]):
                raise DivergenceError(
                    f"The loss became {losses[-1]} in epoch {epoch}, step {len(losses)}. "
                    f"Try a learning rate below {settings.lr:g}."
                )
            optimizer.param_groups[0]["lr"] = schedule.lr
            optimizer.step()
            schedule.advance()
            bar.show(schedule.done)
            if schedule.done >= 1:
                break

        model.eval()
        record = {"epoch": epoch, "loss": fmean(losses), "seconds": schedule.seconds}
        history.append(record)
        if (due := int(schedule.done * _VALIDATIONS)) > reported:
            reported = due
            if best:
                record["valid_mrr"] = best.validate()
            bar.report(record)
        if schedule.done >= 1 or (best and best.misses >= settings.patience):
            break
    optimizer.zero_grad()
    if best:
        model.load_state_dict(best.weights)
    return history


def train_members(
    model: Model,
    kb: KnowledgeBase,
    valid: KnowledgeBase | None,
    settings: Settings,
    seed: int,
    bar: ProgressBar,
    share: float = 1.0,
) -> list[dict[str, float]]:
    """Trains each member of ``model`` within ``share`` of the bar and of the time budget.

    Returns the last one's figures.
    """
    count = len(model.members)
    budget = settings.time_budget and settings.time_budget * share / count
    for i, member in enumerate(model.members):
        bar.stage("training" if count == 1 else f"training {i + 1} of {count}", share / count)
        history = train(member, kb, valid, replace(settings, time_budget=budget), seed + i, bar)
    return history


def _optimizer(model: Model, settings: Settings) -> torch.optim.Optimizer:
    kind = torch.optim.AdamW if settings.optimizer == "adam" else torch.optim.SGD
    return kind(model.parameters(), settings.lr, weight_decay=settings.weight_decay, fused=True)


class _Best:
    """The weights with the highest valid MRR so far, and the validations since."""

    def __init__(self, model: Model, kb: KnowledgeBase, valid: KnowledgeBase, step: Step) -> None:
        self._model, self._graph = model, step.graph
        self._known = KnownAnswers(kb, valid)
        self._sample = valid.select(np.random.default_rng(0).permutation(len(valid))[:_VALID_FACTS])
        self._mrr, self.misses, self.weights = 0.0, 0, model.state_dict()

    @torch.no_grad()
    def validate(self) -> float:
        model, sample = self._model, self._sample
        scorer = Scorer(model.head, model.encoder(self._graph), sample.vocabulary)
        mrr = summarize(rank_slots(scorer, sample, self._known))["mrr"]
        self.misses = 0 if mrr > self._mrr else self.misses + 1
        if mrr >= self._mrr:
            self._mrr, self.weights = mrr, deepcopy(self._model.state_dict())
        return mrr
