"""The training loop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch

from torch_nary.data import KnowledgeBase
from torch_nary.data.anchors import Anchors
from torch_nary.nn import Model
from torch_nary.ops import Shard
from torch_nary.train.callbacks import Callback
from torch_nary.train.checkpoint import Checkpoint
from torch_nary.train.run import Run
from torch_nary.train.settings import Settings


def train(
    model: Model,
    kb: KnowledgeBase,
    valid: KnowledgeBase | None,
    settings: Settings,
    seed: int,
    callback: Callback,
) -> list[dict[str, float]]:
    """Trains ``model`` in place, and leaves it with the weights that did best on ``valid``.

    ``valid`` shares the vocabulary of ``kb``. ``seed`` orders the facts and draws the negatives;
    dropout draws from PyTorch's generator. Returns each epoch's figures.

    Under ``torchrun`` the processes train together. After Ctrl-C, the checkpoint is written and the
    model takes its best weights so far before ``KeyboardInterrupt`` is raised.
    """
    shard = Shard.current()
    seed = _agree(model, seed, shard)
    run = Run.on_facts(model, kb, valid, settings, seed, shard)
    checkpoint = None
    if settings.checkpoint is not None:
        checkpoint = Checkpoint(model, [kb, valid] if valid else [kb], settings, seed, shard)
        if state := checkpoint.load():
            run.resume(*state)
            callback.on_resume(run.schedule.steps, run.schedule.done)
        del state

    model.history = run.history
    run_to_end(run, callback, checkpoint)
    return run.history


def run_to_end(run: Run, callback: Callback, checkpoint: Checkpoint | None = None) -> None:
    """The one training loop, for models and rerankers alike."""
    shard, saved, stop, ended = run.shard, run.schedule.seconds, False, False
    with held_interrupt() as pressed:
        while not (run.over or stop):
            # Processes that train together learn of a callback's wish with the next step's loss.
            stop, ended = run.step(pressed.is_set(), ended)
            alone, wish = shard.count == 1, callback.on_step(run.schedule.done)
            if record := run.review(ended or bool(wish and alone)):
                wish = callback.on_epoch(record) or wish
            if (ended := bool(wish)) and alone and not run.over:
                run.review(stop=True)
            due = run.schedule.seconds - saved >= run.settings.checkpoint_every
            if checkpoint and (due or stop or run.over):
                checkpoint.save(run.schedule.steps, *run.state())
                saved = max(shard.each(run.schedule.clock))
        if not run.over:
            run.review(stop=True)
        run.objective.release()
    if stop or any(shard.each(pressed.is_set())):
        raise KeyboardInterrupt


def train_members(
    model: Model,
    kb: KnowledgeBase,
    valid: KnowledgeBase | None,
    settings: Settings,
    seed: int,
    callback: Callback,
    share: float = 1.0,
) -> None:
    """Trains each member of ``model`` within ``share`` of the fit and of the time budget."""
    count, anchors = len(model.members), Anchors.of(kb)
    kb, valid = anchors.snap(kb), valid and anchors.snap(valid)
    budget = settings.time_budget and settings.time_budget * share / count
    for i, member in enumerate(model.members):
        callback.on_stage(
            "training" if count == 1 else f"training {i + 1} of {count}", share / count
        )
        train(member, kb, valid, replace(settings, time_budget=budget), seed + i, callback)


def _agree(model: Model, seed: int, shard: Shard) -> int:
    """Gives all processes the first one's initial weights and seed, as DDP does."""
    own = {
        part.entity_table for part in model.modules() if getattr(part, "table_is_sharded", False)
    }
    for parameter in model.parameters():
        if parameter not in own:
            shard.copy_first(parameter.data)
    return int(shard.copy_first(torch.tensor(seed)))


@contextmanager
def held_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event. A second one interrupts at once."""
    pressed = threading.Event()
    in_main = threading.current_thread() is threading.main_thread()
    if not in_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield pressed
        return

    def hold(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signal.signal(signal.SIGINT, hold)
    try:
        yield pressed
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
