"""Checks for your own parts: the ones that the built-in parts pass."""

from torch_nary.testing.heads import check_head

__all__ = ["check_head"]
