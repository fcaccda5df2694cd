"""The models with no entity vectors, which run on any graph: counted patterns, and HCNet.

All that they learn is evidence, so :mod:`torch_nary.evidence.fitting` has their fits.
"""

from torch_nary.data import KnowledgeBase
from torch_nary.errors import InputError
from torch_nary.evidence.fitting.effort import plan
from torch_nary.nn import Model
from torch_nary.nn.vector_free import VectorFree
from torch_nary.train import Settings


def patterns(
    kb: KnowledgeBase, dim: int | None = None, effort: str = "normal"
) -> tuple[Model, Settings]:
    """Counted patterns of a graph, or group-by counts of a table, and their reranker."""
    if dim is not None:
        raise InputError("The patterns model has no vectors, so it takes no dim.")
    return VectorFree(), Settings(partial_queries=0.05)


def hcnet(
    kb: KnowledgeBase, dim: int | None = None, effort: str = "normal"
) -> tuple[Model, Settings]:
    """The query-conditioned network alone. Its ``batch_size`` counts queries, not facts."""
    own = plan(effort, "hcnet", kb, dim)
    steps = -(-min(own.trained, own.passes * len(kb.role)) // own.settings.batch_size)
    return VectorFree(), own.settings.changed(steps=steps, partial_queries=0.05)
