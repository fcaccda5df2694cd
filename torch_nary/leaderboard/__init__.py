"""A submission to OGB's leaderboard: several seeds, and the fields of its form."""

from torch_nary.leaderboard.seeds import run_ogb

__all__ = ["run_ogb"]
