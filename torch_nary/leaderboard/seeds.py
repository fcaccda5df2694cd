"""Running the seeds of an OGB submission, and resuming where an earlier run stopped."""

import json
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from torch_nary.data import KnowledgeBase
from torch_nary.data.fixed_negatives import FixedNegativesSplit
from torch_nary.datasets.ogb import load_ogb
from torch_nary.errors import InputError
from torch_nary.evaluate import EmbeddingScorer, Scorer
from torch_nary.evaluate.ranking import evaluator, official_metrics
from torch_nary.files import write_atomically
from torch_nary.leaderboard.form import as_markdown, fill_in, hardware
from torch_nary.models.recipes import ogb_model, recipe_settings
from torch_nary.nn import ShardedEncoder
from torch_nary.ops import Shard
from torch_nary.ops.shard import check_device, resolve_device
from torch_nary.predictor import Predictor, fit
from torch_nary.train import ProgressBar, Settings, train
from torch_nary.train.encoder_runner import runner_for


def run_ogb(
    name: str,
    model: str,
    out: str | os.PathLike[str],
    *,
    seeds: int = 10,
    dim: int | None = None,
    root: str | os.PathLike[str] | None = None,
    device: str | torch.device = "cpu",
    progress: bool = True,
    tuned: Mapping[str, Sequence[Any]] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Trains a model for each seed, and writes and returns what the submission form asks for.

    Args:
        name: ``"ogbl-wikikg2"`` or ``"ogbl-biokg"``.
        model: A model's name. It takes its OGB recipe.
        out: The folder for results and checkpoints. A second call goes on where the first stopped.
        seeds: How many seeds, from 0.
        dim: The vectors' width, in place of the recipe's.
        root: See :func:`torch_nary.datasets.load_ogb`.
        device: Where to train and rank.
        progress: Whether to show progress on standard error.
        tuned: For the form, the values of each setting that were tried on valid.
        **settings: Fields of :class:`~torch_nary.train.Settings`, in place of the recipe's.
    """
    # Mistakes show at once.
    if model == "default":
        Settings().changed(**{key: value for key, value in settings.items() if key != "effort"})
    else:
        recipe_settings(name, model).changed(**settings)
    evaluator(name)
    if seeds < 1 or (dim is not None and dim < 1):
        raise InputError("seeds and dim must be 1 or more.")
    shard, out, device = Shard.current(), Path(out).expanduser(), resolve_device(device)
    check_device(device)
    changed = {key: value for key, value in settings.items() if not key.startswith("checkpoint")}
    plan = {"dataset": name, "model": model, "dim": dim, "changed": changed}
    _claim(out, plan)

    parts, results = None, []
    for seed in range(seeds):
        path, scratch = out / f"seed-{seed}.json", out / f"seed-{seed}-checkpoint"
        if not all(shard.each(path.exists())):
            with ProgressBar(progress) as bar:
                if parts is None:
                    parts = load_ogb(name, root)
                    for note in parts[0].notes:
                        bar.console.out(note)
                bar.on_stage(f"seed {seed}", 1)
                if model == "default":
                    predictor, result = _run_default(name, parts, dim, settings, seed, device, bar)
                else:
                    options = {"checkpoint": scratch} | settings
                    predictor, result = _run(name, model, parts, dim, options, seed, device, bar)
                if not shard.index:
                    predictor.save(out / f"seed-{seed}")
                del predictor
                bar.console.out(f"seed {seed}: valid MRR {result['valid']['mrr']:.4f}")
            _write(path, json.dumps(result, indent=2))
            shard.each(seed)  # No process removes the checkpoints before all have a result.
        shutil.rmtree(scratch, ignore_errors=True)
        results.append(json.loads(path.read_text()))

    form = fill_in(plan, results, tuned or {})
    _write(out / "submission.json", json.dumps(form, indent=2))
    _write(out / "submission.md", as_markdown(form))
    return form


def _run(
    data: str,
    name: str,
    parts: tuple[KnowledgeBase, FixedNegativesSplit, FixedNegativesSplit],
    dim: int | None,
    options: dict[str, Any],
    seed: int,
    device: torch.device,
    bar: ProgressBar,
) -> tuple[Predictor, dict[str, Any]]:
    (kb, valid, test), shard = parts, Shard.current()
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        model, settings = ogb_model(data, name, kb, dim)
        settings = settings.changed(**options)
        history = train(model.to(device), kb, valid, settings, seed, bar)

    bar.on_stage(f"seed {seed}: ranking", 0)
    with torch.no_grad():
        x = runner_for(model.encoder, kb, settings, shard).own()
    result = _ranked(
        data, EmbeddingScorer(model.head, x, kb.vocabulary, shard=shard), valid, test, device
    )
    if isinstance(model.encoder, ShardedEncoder):
        model.encoder = model.encoder.gathered()
    record = {
        "model": name,
        "seed": seed,
        "settings": asdict(replace(settings, checkpoint=None)),
        "history": history,
    }
    none, parameters = kb.select(slice(0)), sum(p.numel() for p in model.parameters())
    return Predictor(model, kb, none, none, record), record | result | {"parameters": parameters}


def _run_default(
    data: str,
    parts: tuple[KnowledgeBase, FixedNegativesSplit, FixedNegativesSplit],
    dim: int | None,
    options: dict[str, Any],
    seed: int,
    device: torch.device,
    bar: ProgressBar,
) -> tuple[Predictor, dict[str, Any]]:
    """It never sees valid, on which OGB allows no weight to be fitted.

    It scores all entities, so that a candidate's score cannot depend on the other negatives.
    """
    kb, valid, test = parts
    predictor = fit(kb, dim=dim, seed=seed, device=device, progress=False, callbacks=bar, **options)
    if predictor.record.get("interrupted") or not predictor.evidence:
        raise KeyboardInterrupt
    bar.on_stage(f"seed {seed}: ranking", 0)
    weights = [*predictor.model.parameters(), *predictor.evidence.state_dict().values()]
    result = _ranked(data, predictor.context.scorer, valid, test, device)
    return predictor, predictor.record | result | {"parameters": sum(w.numel() for w in weights)}


def _ranked(
    data: str,
    scorer: Scorer,
    valid: FixedNegativesSplit,
    test: FixedNegativesSplit,
    device: torch.device,
) -> dict[str, Any]:
    start, processes = time.monotonic(), Shard.current().count
    return {
        "valid": official_metrics(data, scorer, valid),
        "test": official_metrics(data, scorer, test),
        "ranking_seconds": time.monotonic() - start,
        "hardware": hardware(device, processes),
        "device": device.type,
        "processes": processes,
    }


def _claim(out: Path, plan: dict[str, Any]) -> None:
    """Refuses a folder of other results, which would be averaged with these or overwritten."""
    path, seeds = out / "plan.json", [*out.glob("seed-*.json"), *out.glob("seed-*/*")]
    if not path.exists() and (seeds or any(out.glob("submission.*"))):
        raise InputError(f"{out} has files that this run would overwrite. Choose another folder.")
    if seeds and (other := json.loads(path.read_text())) != plan:
        raise InputError(f"{out} holds another run, {other}. Choose another folder.")
    _write(path, json.dumps(plan, indent=2))


def _write(path: Path, text: str) -> None:
    write_atomically(path, f"{text}\n".encode())
