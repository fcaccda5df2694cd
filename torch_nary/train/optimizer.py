"""The update of the weights, and the schedule of its learning rate."""

import math
import time
from collections import defaultdict

import torch
from torch import Tensor
from torch.nn import Embedding, Module, Parameter

from torch_nary.ops import Shard, update_rows
from torch_nary.ops.rows import add_rows
from torch_nary.train.settings import Settings


class Optimizer:
    """PyTorch's optimiser, and ``ops.update_rows`` in Adam's place where gradients are sparse.

    Those are a sparse ``Embedding``'s, and under ``"row-adam"`` the entity ``table``'s. That table
    is this process's own. The other parameters are the same in all processes.
    """

    def __init__(self, model: Module, settings: Settings, table: Parameter | None) -> None:
        trained = [p for p in model.parameters() if p.requires_grad]
        sparse = {m.weight for m in model.modules() if isinstance(m, Embedding) and m.sparse}
        sparse |= {table} if table is not None and settings.optimizer == "row-adam" else set()
        sgd = settings.optimizer == "sgd"
        self._sparse = [p for p in trained if p in sparse and not sgd]
        self._shared = [p for p in trained if p is not table]
        self._decay, self._rows = settings.weight_decay, {}
        for i, p in enumerate(self._sparse):
            self._rows[f"square{i}"] = p.new_zeros(len(p))
            self._rows[f"seen{i}"] = p.new_zeros(len(p), dtype=torch.int32)
        dense = [{"params": [p for p in trained if sgd or p not in sparse]}]
        self._dense = (torch.optim.SGD if sgd else torch.optim.AdamW)(
            dense, settings.lr, weight_decay=self._decay, fused=not sgd
        )

    def add_up(self, shard: Shard) -> None:
        """Sums the shared parameters' gradients over the processes, in one message."""
        if shard.count == 1 or not (shared := self._shared):
            return
        used = shared[0].new_tensor([p.grad is not None for p in shared])
        grads = [torch.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in shared]
        grads = [grad.flatten() for grad in grads]
        sizes = [len(part) for part in (*grads, used)]
        *grads, used = shard.sum(torch.cat([*grads, used])).split(sizes)
        for p, grad, times in zip(shared, grads, used.tolist(), strict=True):
            p.grad = grad.view_as(p) if times else None

    def step(self, lr: float, step: int) -> None:
        """Takes the 1-based ``step``, and drops the gradients."""
        self._dense.param_groups[0]["lr"] = lr
        for p in self._dense.param_groups[0]["params"]:
            if p.grad is not None and p.grad.is_sparse:  # Under SGD.
                if self._decay:
                    p.grad = p.grad.to_dense()  # All rows shrink.
                else:  # Several times faster than adding the sparse tensor.
                    add_rows(p.data, p.grad._indices()[0], -lr * p.grad._values())
                    p.grad = None
        self._dense.step()
        self._dense.zero_grad()
        for i, p in enumerate(self._sparse):
            if p.grad is not None:
                grad = (p.grad if p.grad.is_sparse else p.grad.to_sparse(1)).coalesce()
                state = (p.data, self._rows[f"square{i}"], self._rows[f"seen{i}"])
                rows = (grad.indices()[0], grad.values())
                update_rows(*state, *rows, step, lr, 1 - lr * self._decay)
                p.grad = None

    def state_dict(self) -> dict[str, Tensor]:
        dense = self._dense.state_dict()["state"]
        flat = {f"{i}.{name}": value for i, own in dense.items() for name, value in own.items()}
        return flat | self._rows

    def load_state_dict(self, state: dict[str, Tensor]) -> None:
        dense: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, value in state.items():
            index, _, name = key.partition(".")
            if name:
                dense[int(index)][name] = value.clone()
            else:
                self._rows[key].copy_(value)
        self._dense.load_state_dict(self._dense.state_dict() | {"state": dense})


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
