"""How far a run has come, and its learning rate there."""

import math
import time

from torch_nary.train.settings import Settings

_WARM_UP = 0.05  # The share of the run in which the learning rate rises.


class Schedule:
    """A run ends with its steps or its time budget, whichever goes first."""

    def __init__(self, settings: Settings, steps_per_epoch: int) -> None:
        self._settings, self._total = settings, settings.epochs * steps_per_epoch
        self._start, self._steps = time.monotonic(), 0
        self.done = 0.0
        """The share of the run that is over."""

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    @property
    def lr(self) -> float:
        """The rate for the next step: it rises linearly to its peak, and then falls to 0."""
        at = max(self.done, (self._steps + 0.5) / self._total)
        return self._settings.lr * min(at / _WARM_UP, (1 - at) / (1 - _WARM_UP))

    def advance(self) -> None:
        self._steps += 1
        spent = self.seconds / (self._settings.time_budget or math.inf)
        self.done = max(spent, self._steps / self._total)
