"""Batches of queries, and their negatives."""

from torch_nary.loader.negatives import NegativeSampler, Sample
from torch_nary.loader.queries import Batch, QueryLoader

__all__ = ["Batch", "NegativeSampler", "QueryLoader", "Sample"]
