"""Named benchmarks, OGB's graphs, and folders that hold a split."""

from typing import TYPE_CHECKING, Any

from torch_nary.datasets.catalog import BENCHMARKS
from torch_nary.datasets.load import EXAMPLE, load
from torch_nary.datasets.ogb import load_ogb

if TYPE_CHECKING:
    from torch_nary.datasets.fact_dataset import FactDataset

__all__ = ["BENCHMARKS", "EXAMPLE", "FactDataset", "load", "load_ogb"]


def __getattr__(name: str) -> Any:
    if name == "FactDataset":  # Resolved on first use, so that reading facts loads no torch.
        from torch_nary.datasets.fact_dataset import FactDataset

        return FactDataset
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
