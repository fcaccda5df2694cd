"""Batches of queries, and their negatives."""

from torch_nary.loader.negatives import OwnNegatives, Sample, SharedNegatives
from torch_nary.loader.queries import Batch, QueryLoader

__all__ = ["Batch", "OwnNegatives", "QueryLoader", "Sample", "SharedNegatives"]
