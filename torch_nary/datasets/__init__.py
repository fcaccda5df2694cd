"""Named benchmarks, OGB's graphs, and folders that hold a split."""

from typing import TYPE_CHECKING

from torch_nary.datasets.catalog import BENCHMARKS, INDUCTIVE
from torch_nary.datasets.inductive import InductiveSplit, load_inductive
from torch_nary.datasets.load import EXAMPLE, load
from torch_nary.datasets.ogb import load_ogb
from torch_nary.lazy import late_names

if TYPE_CHECKING:
    from torch_nary.datasets.fact_dataset import FactDataset

__all__ = [
    "BENCHMARKS",
    "EXAMPLE",
    "INDUCTIVE",
    "FactDataset",
    "InductiveSplit",
    "load",
    "load_inductive",
    "load_ogb",
]


__getattr__ = late_names(__name__, {"FactDataset": "fact_dataset"})  # Only it needs PyTorch.
