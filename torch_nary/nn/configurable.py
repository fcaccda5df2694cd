"""The base class of encoders, heads and losses, which records their constructor arguments."""

import inspect
from typing import Any, Self

from torch.nn import Module


class ConfigurableModule(Module):
    """A module that remembers its constructor's arguments, so that it can be saved unpickled.

    Defaults are remembered too, so a saved model does not change when they do.
    """

    arguments: dict[str, Any]

    vocabulary: Any = None
    """Once it has been trained, the labels that its ids stand for."""

    replayable = False
    """Whether it launches the same kernels for all inputs of one shape, as a CUDA graph must."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        signature = inspect.signature(cls.__init__)
        bound = signature.bind_partial(self, *args, **kwargs)
        bound.apply_defaults()
        arguments = {}
        for name, value in list(bound.arguments.items())[1:]:
            if (kind := signature.parameters[name].kind) is inspect.Parameter.VAR_KEYWORD:
                arguments.update(value)
            elif kind is not inspect.Parameter.VAR_POSITIONAL:
                arguments[name] = value
            elif value:
                arguments["*"] = value
        object.__setattr__(self, "arguments", arguments)
        return self

    @property
    def current_arguments(self) -> dict[str, Any]:
        """The ``arguments``, with any part that has been swapped for another since construction."""
        children = self.named_children()
        return self.arguments | {
            k: v for k, v in children if isinstance(self.arguments.get(k), ConfigurableModule)
        }
