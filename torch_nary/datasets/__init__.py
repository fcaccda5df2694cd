"""Named benchmarks, and folders that hold a split."""

from torch_nary.datasets.catalog import BENCHMARKS
from torch_nary.datasets.load import EXAMPLE, load

__all__ = ["BENCHMARKS", "EXAMPLE", "load"]
