"""Link prediction on knowledge bases whose facts have any number of participants."""

from typing import TYPE_CHECKING

from torch_nary.lazy import late_names

if TYPE_CHECKING:
    from torch_nary import datasets, loader, nn, report, testing
    from torch_nary.data import KnowledgeBase
    from torch_nary.errors import DivergenceError, InputError
    from torch_nary.io.rdf.write import write_rdf
    from torch_nary.io.read import read
    from torch_nary.nn import Model
    from torch_nary.predictor import Predictor, complete, fit, load, tune
    from torch_nary.tasks.cleaning.audit import audit
    from torch_nary.train import Callback, TensorBoard

__all__ = [
    "Callback",
    "DivergenceError",
    "InputError",
    "KnowledgeBase",
    "Model",
    "Predictor",
    "TensorBoard",
    "audit",
    "complete",
    "datasets",
    "fit",
    "load",
    "loader",
    "nn",
    "read",
    "report",
    "testing",
    "tune",
    "write_rdf",
]

# Names resolve on first use, so that the layers load no reader and `--help` loads no torch.
__getattr__ = late_names(
    __name__,
    dict.fromkeys(("datasets", "loader", "nn", "report", "testing"), "")
    | dict.fromkeys(("DivergenceError", "InputError"), "errors")
    | dict.fromkeys(("Predictor", "complete", "fit", "load", "tune"), "predictor")
    | dict.fromkeys(("Callback", "TensorBoard"), "train")
    | {
        "KnowledgeBase": "data",
        "Model": "nn",
        "read": "io",
        "write_rdf": "io.rdf.write",
        "audit": "tasks.cleaning.audit",
    },
)


def __dir__() -> list[str]:
    return __all__
