"""``tune``: searching a named model's settings on valid facts, with Optuna."""

import logging
import os
from pathlib import Path
from typing import Any

import torch

from torch_nary import models
from torch_nary.data import KnowledgeBase, check_facts
from torch_nary.errors import DivergenceError, InputError
from torch_nary.predictor.fitting import fit
from torch_nary.predictor.options import options_of
from torch_nary.predictor.predictor import Predictor
from torch_nary.train import Callback

_FACTORS = {"lr": 5, "scale": 3, "gamma": 2, "n3": 10}  # How far each may go from the model's own.
_SHARES = {"dropout": 0.7, "smoothing": 0.8, "weight_decay": 0.3}  # The most of each, from 0.


def tune(
    train: KnowledgeBase,
    valid: KnowledgeBase,
    *,
    model: str = "default",
    trials: int = 20,
    space: dict[str, Any] | None = None,
    study: str | os.PathLike[str] | None = None,
    seed: int = 0,
    progress: bool = True,
    **fixed: Any,
) -> Predictor:
    """The fit with the best MRR on ``valid``, with its Optuna ``study``. It takes no test facts.

    The first trial has the model's own settings. One that lags behind the others is cut short.

    Args:
        train: The facts to learn from.
        valid: The facts that judge the trials.
        model: A model's name.
        trials: How many there are to be, those of an earlier call included.
        space: For each setting or option to search, a list of choices or a pair of bounds. By
            default, the rate, the width, and the model's own kinds of regularisation.
        study: A file that keeps the trials. A second call goes on where the first one stopped.
        seed: Seeds the search and each fit.
        progress: Whether to log each trial, on standard error.
        **fixed: Arguments of :func:`torch_nary.fit` that all trials share.
    """
    try:
        import optuna
    except ImportError:
        raise InputError('Tuning needs: pip install "torch-nary[tune]".') from None
    check_facts(train=train, valid=valid)
    if not valid or trials < 1 or not isinstance(model, str) or "test" in fixed:
        raise InputError("tune needs valid facts, a model's name and trials, and takes no test.")
    own, usual = _usual_space(model, train)
    space = space or {name: span for name, span in usual.items() if name not in fixed}
    plan = repr((model, space, fixed, seed, [int(kb.keys.sum()) for kb in (train, valid)]))
    best: tuple[float, Predictor | None] = -1.0, None

    def run(chosen: dict[str, Any], *callbacks: Callback) -> Predictor:
        options: dict[str, Any] = fixed | chosen | {"model": model, "seed": seed, "progress": False}
        return fit(train, valid, callbacks=callbacks, **options)

    def objective(trial: Any) -> float:
        nonlocal best
        pruning = _Pruning(trial)
        predictor = run(
            {name: _suggest(trial, name, span) for name, span in space.items()}, pruning
        )
        if predictor.record.get("interrupted"):
            raise KeyboardInterrupt
        if pruning.pruned:
            raise optuna.TrialPruned
        if (mrr := predictor.evaluate(valid)["mrr"]) > best[0]:
            best = mrr, predictor
        return mrr

    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(logging.INFO if progress else logging.ERROR)
    try:
        search = _open_study(optuna, study, plan, seed)
        if not search.trials:
            search.enqueue_trial(
                {k: v for k, v in own.items() if k in space and _within(v, space[k])}
            )
        done = sum(t.state.name in ("COMPLETE", "PRUNED") for t in search.trials)
        search.optimize(objective, max(trials - done, 0), catch=(DivergenceError,))
    finally:
        optuna.logging.set_verbosity(before)
    if not any(t.state.name == "COMPLETE" for t in search.trials):
        raise InputError("Every trial diverged. Search lower rates.")
    predictor = best[1] if best[1] and best[0] >= search.best_value else run(search.best_params)
    predictor.record["tuned"] = {
        "space": {k: list(v) for k, v in space.items()},
        "best": search.best_params,
    }
    predictor.study = search
    return predictor


class _Pruning(Callback):
    """Reports the validations of a fit's first stage. A later one is not comparable."""

    def __init__(self, trial: Any) -> None:
        self._trial, self._stages, self._reports, self.pruned = trial, 0, 0, False

    def on_stage(self, name: str, share: float) -> None:
        self._stages += 1

    def on_epoch(self, record: dict[str, float]) -> bool:
        if "valid_mrr" in record and self._stages == 1:
            self._reports += 1
            self._trial.report(record["valid_mrr"], self._reports)
            self.pruned = self._trial.should_prune()
        return self.pruned


def _open_study(optuna: Any, path: str | os.PathLike[str] | None, plan: str, seed: int) -> Any:
    storage = None
    if path is not None:
        (path := Path(path).expanduser()).parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir() or (path.exists() and path.read_bytes()[:10] not in (b"", b'{"op_code"')):
            raise InputError(f"{path} holds no study. Choose another file.")
        journal = optuna.storages.journal
        storage = journal.JournalStorage(journal.JournalFileBackend(os.fspath(path)))
    pruner = optuna.pruners.MedianPruner(n_startup_trials=4, n_warmup_steps=8)
    search = optuna.create_study(
        storage=storage,
        pruner=pruner,
        study_name="torch-nary",
        direction="maximize",
        load_if_exists=True,
    )
    if search.user_attrs.get("plan", plan) != plan:
        raise InputError(f"{path} holds a search of other facts or settings. Choose another file.")
    search.set_user_attr("plan", plan)
    search.sampler = optuna.samplers.TPESampler(n_startup_trials=6, seed=seed + len(search.trials))
    return search


def _usual_space(name: str, kb: KnowledgeBase) -> tuple[dict[str, Any], dict[str, Any]]:
    """The model's own values, and the choices or bounds around them."""
    with torch.random.fork_rng([]):
        model, settings = models.build(name, kb)
    own = vars(settings) | options_of(model)
    space: dict[str, Any] = {k: (own[k] / f, own[k] * f) for k, f in _FACTORS.items() if own.get(k)}
    space |= {k: (0.0, most) for k, most in _SHARES.items() if k in own}
    if model.members:
        own["dim"] = dim = model.members[0].encoder.arguments["dim"]
        space["dim"] = [max(dim // 8 * 4, 4), dim, 2 * dim]
    return own, space


def _suggest(trial: Any, name: str, span: Any) -> Any:
    if not isinstance(span, tuple):
        return trial.suggest_categorical(name, list(span))
    whole = all(isinstance(bound, int) for bound in span)
    return (trial.suggest_int if whole else trial.suggest_float)(name, *span, log=span[0] > 0)


def _within(value: Any, span: Any) -> bool:
    return (
        value is not None and span[0] <= value <= span[1]
        if isinstance(span, tuple)
        else value in span
    )
