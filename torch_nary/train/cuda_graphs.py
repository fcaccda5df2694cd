"""A batch's forward and backward pass as a CUDA graph: one launch in place of a hundred."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import Module

from torch_nary.nn import Model
from torch_nary.nn.configurable import ConfigurableModule

_EAGER = 2  # The passes of a shape before it is recorded. They compile its kernels.
_GRAPHS = 16  # Each keeps the memory of its pass.


def can_replay(model: Model) -> bool:
    """Whether the head and the loss run the same kernels whenever their inputs' shapes agree."""

    def steady(module: Module) -> bool:
        # A user's subclass or hook may do anything, whatever it inherits.
        ours = type(module).__module__.startswith(("torch.", "torch_nary."))
        hooked = module._forward_hooks or module._forward_pre_hooks
        return (
            ours
            and not hooked
            and (not isinstance(module, ConfigurableModule) or module.replayable)
        )

    return all(map(steady, [*model.head.modules(), *model.loss.modules()]))


class _Recording(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    loss: Tensor
    grads: Sequence[Tensor | None]


class CudaGraphCache:
    """Records the passes whose shapes recur, and adds their gradients to the ``parameters``."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self._parameters = [p for p in parameters if p.requires_grad]
        self._seen: Counter[Hashable] = Counter()
        self._recordings: dict[Hashable, _Recording] = {}

    def __call__(
        self, loss: Callable[..., Tensor], inputs: Sequence[Tensor], leaf: Tensor, key: Hashable
    ) -> Tensor | None:
        """``loss(*inputs)`` after going backward, or ``None`` if the caller must do that itself.

        The backward pass also runs as far as ``leaf``. ``key`` stands for all that ``loss`` depends
        on, apart from the values of its inputs and of tensors that stay where they are.
        """
        key = (key, *(tensor.shape for tensor in inputs))
        if key not in self._recordings:
            if len(self._seen) > 100 * _GRAPHS:  # These shapes hardly recur.
                self._seen.clear()
            self._seen[key] += 1
            if self._seen[key] <= _EAGER or len(self._recordings) == _GRAPHS:
                return None
            self._recordings[key] = self._record(loss, inputs, leaf)
        recording = self._recordings[key]
        for place, tensor in zip(recording.inputs, inputs, strict=True):
            place.copy_(tensor, non_blocking=True)
        recording.graph.replay()
        for p, grad in zip(self._parameters, recording.grads, strict=True):
            if grad is not None:
                p.grad = grad.clone() if p.grad is None else p.grad.add_(grad)
        return recording.loss

    def _record(
        self, loss: Callable[..., Tensor], inputs: Sequence[Tensor], leaf: Tensor
    ) -> _Recording:
        graph, places = torch.cuda.CUDAGraph(), [tensor.to(leaf.device) for tensor in inputs]
        with torch.cuda.device(leaf.device):
            stream = torch.cuda.Stream()  # The default for a capture may be another GPU's.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                value = loss(*places)
                grads = torch.autograd.grad(value, [leaf, *self._parameters], allow_unused=True)
        return _Recording(graph, places, value.detach(), grads[1:])
