"""The training loop."""

import math
import time
from copy import deepcopy

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.errors import DivergenceError
from torch_nary.evaluate import rank_slots, summarize
from torch_nary.nn import Model
from torch_nary.train.progress import ProgressBar
from torch_nary.train.settings import Settings
from torch_nary.train.step import Step

_WARM_UP = 0.05  # The share of the run in which the learning rate rises.
_VALIDATIONS = 20  # About how often a run is validated.
_VALID_FACTS = 3000  # Validation ranks a fixed sample of at most this many facts.


def train(
    model: Model,
    kb: KnowledgeBase,
    valid: KnowledgeBase | None,
    settings: Settings,
    seed: int = 0,
    progress: bool = True,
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
    best = _Best(model, kb, valid, step) if valid else None

    history: list[dict[str, float]] = []
    start, done, reported = time.monotonic(), 0.0, 0
    with ProgressBar(progress) as bar:
        for epoch in range(settings.epochs):
            model.train()
            losses: list[float] = []
            for facts in np.array_split(rng.permutation(len(kb)), steps):
                middle = max(done, (epoch * steps + len(losses) + 0.5) / (settings.epochs * steps))
                for group in optimizer.param_groups:
                    group["lr"] = settings.lr * min(
                        middle / _WARM_UP, (1 - middle) / (1 - _WARM_UP)
                    )
                optimizer.zero_grad()
                losses.append(step(facts))
                if not math.isfinite(losses[-1]):
                    raise DivergenceError(
                        f"The loss became {losses[-1]} in epoch {epoch + 1}, step {len(losses)}. "
                        f"Try a learning rate below {settings.lr:g}."
                    )
                optimizer.step()
                spent = (time.monotonic() - start) / (settings.time_budget or math.inf)
                done = max(spent, (epoch * steps + len(losses)) / (settings.epochs * steps))
                bar.show(done)
                if done >= 1:
                    break

            model.eval()
            history.append({"epoch": epoch + 1, "loss": sum(losses) / len(losses)})
            if int(done * _VALIDATIONS) > reported:
                reported = int(done * _VALIDATIONS)
                if best:
                    history[-1]["valid_mrr"] = best.validate()
                bar.report(history[-1])
            history[-1]["seconds"] = time.monotonic() - start
            if done >= 1 or (best and best.misses >= settings.patience):
                break
    optimizer.zero_grad()
    if best:
        model.load_state_dict(best.weights)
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
        x = self._model.encoder(self._graph)
        mrr = summarize(rank_slots(self._model.head, x, self._sample, self._known))["mrr"]
        self.misses += 1
        if mrr >= self._mrr:
            self.misses = 0 if mrr > self._mrr else self.misses
            self._mrr, self.weights = mrr, deepcopy(self._model.state_dict())
        return mrr
