"""What a fit reports as it goes: to the progress bar, to TensorBoard, and to a user's own code."""

import os
from collections.abc import Iterable

from torch_nary.errors import InputError
from torch_nary.ops import Shard


class Callback:
    """Is told how a fit goes. Override the events that you need.

    A fit is a series of stages, such as training one member of an ensemble or counting patterns.
    """

    def on_stage(self, name: str, share: float) -> None:
        """A stage begins, which takes about this ``share`` of the fit."""

    def on_resume(self, step: int, done: float) -> None:
        """The stage goes on from a checkpoint, with the share ``done`` behind it."""

    def on_step(self, done: float) -> bool | None:
        """A training step has brought the stage to this share. ``True`` ends its training."""
        return None

    def on_epoch(self, record: dict[str, float]) -> bool | None:
        """An epoch has ended. ``True`` ends this stage's training, with its best weights so far.

        ``record`` has ``epoch``, ``loss``, ``seconds`` and, after a validation, ``valid_mrr``.
        """
        return None

    def on_end(self) -> None:
        """The fit has ended, for whatever reason."""


class Callbacks(Callback):
    """Passes each event on to several callbacks. Training stops if any of them asks for that."""

    def __init__(self, callbacks: Iterable[Callback]) -> None:
        self._callbacks = list(callbacks)
        for callback in self._callbacks:
            if not isinstance(callback, Callback):
                raise InputError(f"A callback must subclass torch_nary.Callback: {callback!r}.")

    def on_stage(self, name: str, share: float) -> None:
        self._tell("on_stage", name, share)

    def on_resume(self, step: int, done: float) -> None:
        self._tell("on_resume", step, done)

    def on_step(self, done: float) -> bool:
        return self._tell("on_step", done)

    def on_epoch(self, record: dict[str, float]) -> bool:
        return self._tell("on_epoch", dict(record))

    def on_end(self) -> None:
        self._tell("on_end")

    def _tell(self, event: str, *details: object) -> bool:
        answers = [getattr(callback, event)(*details) for callback in self._callbacks]
        return any(answers)


class TensorBoard(Callback):
    """Logs each epoch's figures in ``folder``, under its stage's name. It needs ``tensorboard``."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        try:
            from torch.utils.tensorboard import SummaryWriter
        except ImportError as error:
            raise InputError(
                f"This needs TensorBoard: pip install tensorboard. ({error})"
            ) from None
        self._stage = "training"
        self._writer = None if Shard.current().index else SummaryWriter(os.fspath(folder))

    def on_stage(self, name: str, share: float) -> None:
        self._stage = name

    def on_epoch(self, record: dict[str, float]) -> None:
        for name in record.keys() - {"epoch"} if self._writer else ():
            self._writer.add_scalar(f"{name}/{self._stage}", record[name], record["epoch"])  # type: ignore[union-attr]

    def on_end(self) -> None:
        if self._writer:
            self._writer.close()
