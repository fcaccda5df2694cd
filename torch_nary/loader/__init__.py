"""Batches of queries, their negatives, and neighbourhoods in the fact graph."""

from typing import TYPE_CHECKING

from torch_nary.lazy import late_names
from torch_nary.loader.negatives import OwnNegatives, Sample, SharedNegatives
from torch_nary.loader.queries import Batch, query_batches, slot_batches
from torch_nary.loader.subgraphs import Subgraphs, SubgraphSampler

if TYPE_CHECKING:
    from torch_nary.loader.neighbors import FactNeighborLoader, FactNeighborSampler

__getattr__ = late_names(
    __name__, dict.fromkeys(("FactNeighborLoader", "FactNeighborSampler"), "neighbors")
)

__all__ = [
    "Batch",
    "FactNeighborLoader",
    "FactNeighborSampler",
    "OwnNegatives",
    "Sample",
    "SharedNegatives",
    "SubgraphSampler",
    "Subgraphs",
    "query_batches",
    "slot_batches",
]
