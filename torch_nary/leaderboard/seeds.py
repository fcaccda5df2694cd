"""Running the seeds of an OGB submission, and resuming where an earlier run stopped."""

import json
import os
import shutil
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from torch_nary.data import KnowledgeBase
from torch_nary.data.fixed_negatives import FixedNegativesSplit
from torch_nary.datasets.ogb import load_ogb
from torch_nary.errors import InputError
from torch_nary.evaluate import EmbeddingScorer
from torch_nary.evaluate.ranking import evaluator, official_metrics
from torch_nary.files import write_atomically
from torch_nary.leaderboard.form import as_markdown, fill_in, hardware
from torch_nary.models.recipes import ogb_model, recipe_settings
from torch_nary.nn import ShardedEncoder
from torch_nary.ops import Shard
from torch_nary.ops.shard import check_device, resolve_device
from torch_nary.train import ProgressBar, train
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
        **settings: Fields of :class:`~torch_nary.train.Settings`, in place of the recipe's.
    """
    recipe_settings(name, model).changed(**settings), evaluator(name)  # Mistakes show at once.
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
                options = {"checkpoint": scratch} | settings
                result = _run(name, model, parts, dim, options, seed, device, bar)
                bar.console.out(f"seed {seed}: valid MRR {result['valid']['mrr']:.4f}")
            _write(path, json.dumps(result, indent=2))
            shard.each(seed)  # No process removes the checkpoints before all have a result.
        shutil.rmtree(scratch, ignore_errors=True)
        results.append(json.loads(path.read_text()))

    form = fill_in(plan, results)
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
) -> dict[str, Any]:
    (kb, valid, test), shard = parts, Shard.current()
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        model, settings = ogb_model(data, name, kb, dim)
        settings = settings.changed(**options)
        history = train(model.to(device), kb, valid, settings, seed, bar)

    bar.on_stage(f"seed {seed}: ranking", 0)
    start = time.monotonic()
    with torch.no_grad():
        x = runner_for(model.encoder, kb, settings, shard).own()
    scorer = EmbeddingScorer(model.head, x, kb.vocabulary, shard=shard)
    parameters = sum(p.numel() for p in model.parameters())
    if isinstance(model.encoder, ShardedEncoder):
        parameters += (kb.num_entities - len(x)) * x.size(1)
    return {
        "seed": seed,
        "valid": official_metrics(data, scorer, valid),
        "test": official_metrics(data, scorer, test),
        "ranking_seconds": time.monotonic() - start,
        "parameters": parameters,
        "hardware": hardware(device, shard.count),
        "device": device.type,
        "processes": shard.count,
        "settings": asdict(replace(settings, checkpoint=None)),
        "history": history,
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
