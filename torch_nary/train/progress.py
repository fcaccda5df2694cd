"""The progress bar that a fit shows on standard error."""

import random
from contextlib import ExitStack

from torch_nary.ops import Shard
from torch_nary.train.callbacks import Callback

with ExitStack() as _afterwards:  # Importing Rich draws from Python's global generator.
    _afterwards.callback(random.setstate, random.getstate())
    from rich.console import Console
    from rich.progress import (
        BarColumn,
        Progress,
        TextColumn,
        TimeElapsedColumn,
        TimeRemainingColumn,
    )

_LINES = 20


class ProgressBar(Progress, Callback):
    """A bar with the time left. Where no terminal can redraw it, it prints a few lines."""

    def __init__(self, enabled: bool) -> None:
        enabled = enabled and not Shard.current().index
        super().__init__(
            TextColumn("{task.description}"),
            BarColumn(),
            TimeElapsedColumn(),
            TextColumn("gone,"),
            TimeRemainingColumn(),
            TextColumn("left"),
            console=Console(stderr=True, quiet=not enabled),
            disable=not enabled,
            transient=True,
            refresh_per_second=2,
        )
        self._task = self.add_task("", total=1)
        self._name, self._start, self._share, self._lines = "training", 0.0, 0.0, 0

    def on_stage(self, name: str, share: float) -> None:
        self._name, self._start, self._share = name, self._start + self._share, share
        self.update(self._task, description=name, completed=self._start)

    def on_step(self, done: float) -> None:
        self.update(self._task, completed=self._start + self._share * done)

    def on_resume(self, step: int, done: float) -> None:
        self.console.out(f"{self._name}: resumed after step {step:,}")
        self.reset(self._task, completed=self._start + self._share * done)  # type: ignore[arg-type]

    def on_epoch(self, record: dict[str, float]) -> None:
        text = f"{self._name}: epoch {record['epoch']}, loss {record['loss']:.3f}"
        if "valid_mrr" in record:
            text += f", valid MRR {record['valid_mrr']:.3f}"
        self.update(self._task, description=text)
        due = int(_LINES * self.tasks[0].completed)
        if due > self._lines and not (self.console.is_terminal or self.console.is_jupyter):
            self._lines = due
            self.console.out(f"{text}, {self.tasks[0].time_remaining or 0:.0f} s left")
