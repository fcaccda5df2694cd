"""Readers: files and DataFrames in, knowledge bases out. And tables, written back."""

from torch_nary.io.options import LAYOUTS, Options
from torch_nary.io.read import read

__all__ = ["LAYOUTS", "Options", "read"]
