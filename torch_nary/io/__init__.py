"""Readers: files and DataFrames in, knowledge bases out."""

from torch_nary.io.read import LAYOUTS, read

__all__ = ["LAYOUTS", "read"]
