"""Link prediction on knowledge bases whose facts have any number of participants."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch_nary import datasets, loader, nn, report, testing
    from torch_nary.data import KnowledgeBase
    from torch_nary.errors import DivergenceError, InputError
    from torch_nary.io import read
    from torch_nary.nn import Model
    from torch_nary.predictor import Predictor, fit, load

__all__ = [
    "DivergenceError",
    "InputError",
    "KnowledgeBase",
    "Model",
    "Predictor",
    "datasets",
    "fit",
    "load",
    "loader",
    "nn",
    "read",
    "report",
    "testing",
]

# Names resolve on first use, so that the layers load no reader and `--help` loads no torch.
_HOMES = {
    "DivergenceError": "errors",
    "InputError": "errors",
    "KnowledgeBase": "data",
    "Model": "nn",
    "Predictor": "predictor",
    "fit": "predictor",
    "load": "predictor",
    "read": "io",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
