"""Batches of queries, their negatives, and neighbourhoods in the fact graph."""

from torch_nary.loader.negatives import OwnNegatives, Sample, SharedNegatives
from torch_nary.loader.neighbors import FactNeighborLoader, FactNeighborSampler
from torch_nary.loader.queries import Batch, QueryLoader

__all__ = [
    "Batch",
    "FactNeighborLoader",
    "FactNeighborSampler",
    "OwnNegatives",
    "QueryLoader",
    "Sample",
    "SharedNegatives",
]
