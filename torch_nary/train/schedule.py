"""How far a run has come, and its learning rate there."""

import math
import time

from torch_nary.train.settings import Settings

_WARM_UP = 0.05  # The share of a linear schedule in which the learning rate rises.


class Schedule:
    """A run ends with its steps or its time budget, whichever goes first.

    Attributes:
        steps: How many have been taken.
        seconds: The time that they took.
    """

    def __init__(
        self, settings: Settings, steps_per_epoch: int, steps: int = 0, seconds: float = 0.0
    ) -> None:
        self._settings, self._total = settings, settings.steps or settings.epochs * steps_per_epoch
        self._start, self.steps, self.seconds = time.monotonic() - seconds, steps, seconds

    @property
    def clock(self) -> float:
        """The seconds since the run began."""
        return time.monotonic() - self._start

    @property
    def done(self) -> float:
        """The share of the run that is over."""
        spent = self.seconds / (self._settings.time_budget or math.inf)
        return max(spent, self.steps / self._total)

    @property
    def lr(self) -> float:
        """The rate for the next step."""
        at, peak = max(self.done, (self.steps + 0.5) / self._total), self._settings.lr
        if self._settings.schedule == "linear":
            return peak * min(at / _WARM_UP, (1 - at) / (1 - _WARM_UP))
        return peak / 10 if self._settings.schedule == "step" and at > 0.5 else peak

    def advance(self, seconds: float | None = None) -> None:
        """Counts a step. Processes that train together pass the time that they agreed on."""
        self.steps, self.seconds = self.steps + 1, self.clock if seconds is None else seconds
