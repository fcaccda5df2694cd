"""``fit``: from facts to a predictor."""

import logging
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from functools import partial
from statistics import fmean, stdev
from typing import Any

import numpy as np
import torch

from torch_nary import models
from torch_nary.data import SPLITS, KnowledgeBase, check_facts, share_vocabulary
from torch_nary.data.anchors import Anchors
from torch_nary.data.columns import predictable
from torch_nary.errors import InputError, printable, unknown
from torch_nary.evidence import Evidence, train_with_evidence
from torch_nary.evidence.fitting.effort import EFFORTS, plan
from torch_nary.evidence.values.text_features import TextFeatures
from torch_nary.nn import Ensemble, Loss, Model, ShardedEncoder
from torch_nary.ops import Shard
from torch_nary.ops.shard import resolve_device
from torch_nary.predictor.config import describe
from torch_nary.predictor.labels import check_related, in_ids_of
from torch_nary.predictor.options import SETTINGS, with_options
from torch_nary.predictor.predictor import Predictor
from torch_nary.predictor.warm_start import continued_facts, grown, untrained_like
from torch_nary.train import Callback, Callbacks, ProgressBar, Settings, train_members

_SHOWN = 1000  # The most valid rows that a table's figures are shown for.


def fit(
    train: KnowledgeBase,
    valid: KnowledgeBase | None = None,
    test: KnowledgeBase | None = None,
    *,
    model: str | Model = "default",
    start: Predictor | None = None,
    effort: str = "normal",
    epochs: int | None = None,
    dim: int | None = None,
    loss: Loss | None = None,
    evidence: bool | None = None,
    absorb: bool | None = None,
    text: str | None = None,
    paper: bool = False,
    seed: int = 0,
    seeds: int = 1,
    device: str | torch.device = "cpu",
    progress: bool = True,
    callbacks: Callback | Iterable[Callback] = (),
    **settings: Any,
) -> Predictor:
    """Trains a model on ``train``.

    A named model leaves out the columns that cannot be predicted, and logs a warning for each.
    Ctrl-C ends training with a warning, and returns the best entity vectors so far, if any.

    Args:
        train: The facts to learn from.
        valid: The facts that choose the best weights and stop training early.
        test: Facts to keep with the model for ``evaluate``. Training never looks at them.
        model: A model's name, or a :class:`~torch_nary.nn.Model`, which is trained in place.
        start: A predictor whose model and settings are copied and trained on, in place of
            ``model``. The facts meet it by label, and may bring new entities, relations and roles.
        effort: ``"quick"``, ``"normal"`` or ``"best"``: how much time goes into accuracy. It is for
            the models that have evidence.
        epochs: The most passes over the facts, in place of the model's own.
        dim: The width of a named model's vectors.
        loss: A loss in place of the model's own.
        evidence: Whether known facts rerank and explain the model's answers. Unless this is
            given, only ``default``, ``patterns`` and ``hcnet`` have evidence.
        absorb: Whether predictions draw on the valid and test facts too, which ``evaluate`` never
            does. Unless this is given, they do for all but the named benchmarks.
        text: A sentence model's name or folder. It reads text in place of character n-grams.
        paper: Whether a named model takes its paper's loss and settings, not the tuned ones.
        seed: The same seed gives the same result, on the same machine and thread count. Your own
            model has its initial weights already, so seed PyTorch before you build it.
        seeds: How many fits of a named model to make, from ``seed`` on. The first is returned, and
            its ``record["seeds"]`` has each figure's ``mean`` and ``std`` on test, or on valid.
        device: Where to train and predict.
        progress: Whether to show a progress bar on standard error, and for a table with no
            ``test`` facts, how well each column is filled in ``valid``.
        callbacks: Are told how the fit goes, and can stop its training.
        **settings: Fields of :class:`~torch_nary.train.Settings`, such as ``lr`` and
            ``time_budget``, in place of the model's own. A named model also takes the arguments of
            its encoder, head and loss, such as ``dropout`` and ``gamma``.
    """
    if seeds != 1:
        return _over_seeds(dict(locals()))
    settings |= {} if epochs is None else {"epochs": epochs}
    options = {name: settings.pop(name) for name in list(settings) if name not in SETTINGS}
    if options and (start or not isinstance(model, str)):
        Settings.check_names(options)
    check_facts(train=train, valid=valid, test=test)
    if not isinstance(model, str | Model) or not isinstance(loss, Loss | None):
        raise InputError("model must be a name or a Model, and loss a torch_nary.nn.Loss.")
    if not len(train):
        raise InputError("There are no facts to train on.")
    if effort not in EFFORTS:
        raise unknown("effort", str(effort), EFFORTS)
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    if dim is not None and (dim < 1 or not isinstance(model, str)):
        raise InputError(f"dim={dim} must be a width above 0, and goes with a model's name.")
    if paper and not isinstance(model, str):
        raise InputError("paper=True goes with a model's name.")
    if start is not None and (
        not isinstance(start, Predictor) or model != "default" or dim or paper
    ):
        raise InputError("start must be a Predictor, and takes the place of model, dim and paper.")
    device = resolve_device(device)
    empty = KnowledgeBase.empty(train.vocabulary)
    if text is not None:
        schema = replace(train.vocabulary.schema, text_model=text)
        train = train.with_vocabulary(replace(train.vocabulary, schema=schema))
    reads_text = model in ("default", "patterns") if evidence is None else evidence
    train, valid, test = _matched(model, start, reads_text, train, valid or empty, test or empty)
    snapped = Anchors.of(train).snap(train)

    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        if start:
            name, model = start.record.get("model", "custom"), grown(start.model, snapped)
            chosen = Settings(**start.record.get("settings", {}) | {"time_budget": None})
        elif isinstance(model, str):
            name, (model, chosen) = model, models.build(model, snapped, dim, paper, effort)
            model = with_options(model, snapped, options)
        else:
            name, chosen = "custom", _own_settings(model, settings)
        if model.members and (start or name == "custom"):
            model.encoder.prepare(snapped.to_hetero_data)
            _check_size(model, train)
        if evidence is None:
            evidence = bool(start.evidence) if start else name in models.WITH_EVIDENCE
        if not model.members and (not evidence or loss or settings.get("checkpoint")):
            raise InputError(
                f"This {name} model has no vectors: it needs its evidence, and takes no loss or "
                "checkpoint."
            )
        if effort != "normal" and not evidence and name != "default":
            raise InputError(f"effort is for models with evidence. Give {name!r} more epochs=.")
        trained = start or any(getattr(part, "vocabulary", None) for part in model.modules())
        if loss is not None:
            members = [Model(member.encoder, member.head, loss) for member in model.members]
            model = Ensemble(members) if isinstance(model, Ensemble) else members[0]
        chosen = chosen.changed(**settings)
        if chosen.partial_queries and model.head.binary:
            raise InputError("partial_queries would leave a triple's query with nothing given.")
        # Trials need a model that has not learnt the facts that they hold out.
        novice = untrained_like(model, snapped).to(device) if trained and evidence else None
        earlier = start.evidence if start else None
        work = (
            partial(
                train_with_evidence,
                effort=plan(effort, name, train, dim),
                novice=novice,
                earlier=earlier,
            )
            if evidence
            else train_members
        )
        job = partial(work, model.to(device), train, valid, chosen, seed)
        listed = callbacks if isinstance(callbacks, Iterable) else [callbacks]
        model, learnt, record = _train(model, job, progress, listed)
    record |= {
        "model": name,
        "seed": int(seed),
        "effort": effort,
        "anchored": True,
        "options": {name: describe(value) for name, value in options.items()},
        "settings": asdict(replace(chosen, checkpoint=None)),
    }
    record["absorb"] = not train.vocabulary.benchmark if absorb is None else absorb
    if name == "hcnet":  # It ranks a table's rows as a graph's facts.
        record["by_rows"] = False
    predictor = Predictor(model, train, valid, test, record, learnt)
    if progress and train.is_table and len(valid) and not len(test) and not Shard.current().index:
        sample = valid.select(np.random.default_rng(0).permutation(len(valid))[:_SHOWN])
        print(*map(printable, predictor.evaluate(sample).in_words), sep="\n", file=sys.stderr)
    return predictor


def _over_seeds(arguments: dict[str, Any]) -> Predictor:
    """A fit for each seed, from the arguments of :func:`fit`."""
    seeds, settings = arguments.pop("seeds"), arguments.pop("settings")
    part = "test" if arguments["test"] else "valid"
    if (
        seeds < 1
        or not arguments[part]
        or not isinstance(arguments["model"], str)
        or settings.get("checkpoint")
    ):
        raise InputError("seeds needs a model's name, valid or test facts, and no checkpoint.")
    first, runs = None, []
    for seed in range(arguments["seed"], arguments["seed"] + seeds):
        predictor = fit(**arguments | settings | {"seed": seed})
        if predictor.record.get("interrupted"):
            return first or predictor
        first = first or predictor
        runs.append(dict(predictor.evaluate(getattr(predictor, part))))
    assert first
    figures = {name: [run[name] for run in runs] for name in runs[0] if name != "queries"}
    first.record["seeds"] = {"on": part} | {
        name: {"mean": fmean(own), "std": stdev(own), "runs": own} for name, own in figures.items()
    }
    return first


def _own_settings(model: Model, given: dict[str, Any]) -> Settings:
    """A head that only defines ``score`` builds a whole fact per negative, so it gets few."""
    if not model.head.scores_whole_facts:
        return Settings()
    return Settings(
        negatives=24, shared_negatives=bool(given.keys() & {"negatives", "hard_negatives"})
    )


def _matched(
    model: str | Model, start: Predictor | None, reads_text: bool, *parts: KnowledgeBase
) -> list[KnowledgeBase]:
    """Train, valid and test on the vocabulary that the model is to have."""
    if start:
        matched, notes = continued_facts(start, *parts)
    elif isinstance(model, Model):
        matched, notes = in_ids_of(model, *parts), []
    else:
        matched, notes = predictable(
            share_vocabulary(*parts), TextFeatures.fit if reads_text else None
        )
    for note in notes:
        logging.getLogger("torch_nary").warning(printable(note))
    for name, kb in zip(SPLITS[1:], matched[1:], strict=True):
        check_related(start.model if start else model, matched[0], kb, name)
    return matched


def _train(
    model: Model,
    job: Callable[[Callback], Evidence | None],
    progress: bool,
    callbacks: Iterable[Callback],
) -> tuple[Model, Evidence | None, dict[str, Any]]:
    """Runs the ``job`` that trains ``model``. Gives that, its evidence, and a record of the run."""
    for member in model.members:
        member.history = []
    learnt, record = None, dict[str, bool]()
    listeners = Callbacks([bar := ProgressBar(progress), *callbacks])
    try:
        with bar:
            learnt = job(listeners)
    except KeyboardInterrupt:
        if not (trained := [member for member in model.members if member.history]):
            raise
        if len(trained) > 1:  # One that was cut short would only weigh the others down.
            most = max(len(member.history) for member in trained)
            trained = [member for member in trained if 2 * len(member.history) > most]
        model = Ensemble(trained) if isinstance(model, Ensemble) else model
        record["interrupted"] = True
        warnings.warn("Training was interrupted. This is the best model so far.", stacklevel=3)
    finally:
        listeners.on_end()
    for owner in list(model.modules()):
        for name, part in owner.named_children():
            if isinstance(part, ShardedEncoder):
                setattr(owner, name, part.gathered())
    return model, learnt, {**record, "history": (model.members or [model])[-1].history}


@torch.no_grad()
def _check_size(model: Model, kb: KnowledgeBase) -> None:
    count = len(model.vectors(kb.select(slice(0)).to_hetero_data))
    if count != kb.num_entities:
        raise InputError(
            f"The encoder has vectors for {count:,} entities, and the facts name "
            f"{kb.num_entities:,}. Size it after torch_nary.data.share_vocabulary(train, valid)."
        )
