"""How much a graph's fit counts, lists and trains, at each level of effort."""

from typing import NamedTuple

from torch_nary.data import KnowledgeBase
from torch_nary.evidence.graph.network import Shape
from torch_nary.train import Settings

EFFORTS = ("quick", "normal", "best")
_SPARSE = 5  # Slots per entity. In a sparser graph, answers lie further away,
_DENSE = 16  # and in a denser one, a subgraph's facts cost more than its entities.
_FEW = 100_000  # Slots. On fewer, the network meets each query often, and is soon overfitted.


class Effort(NamedTuple):
    """The most queries for each stage.

    Attributes:
        counted: Those that patterns are counted on. With none, there are no patterns.
        listed: Those that each reranker is fitted on.
        trained: Those that the network is trained on, repeats included.
        passes: The most times that it meets one query.
        shape: The network's size, if there is to be one.
        dropout: The share of a subgraph's facts that a training step does without.
        settings: The network's other settings.
        values: What the training of a table's network on values is scaled by.
    """

    counted: int
    listed: int
    trained: int = 0
    passes: int = 0
    shape: Shape | None = None
    dropout: float = 0.0
    settings: Settings = Settings(lr=0.01, batch_size=32, weight_decay=0.03)
    values: float = 1.0


def plan(effort: str, model: str, kb: KnowledgeBase, dim: int | None = None) -> Effort:
    """What the named ``model`` does for the training facts at this ``effort``."""
    level, alone = EFFORTS.index(effort), model == "hcnet"
    counts = Effort((40_000, 120_000, 300_000)[level], (12_000, 36_000, 120_000)[level])
    counts = counts._replace(values=(0.5, 1.0, 3.0)[level])
    if model == "patterns" or not (level or alone):
        return counts
    few, density = len(kb.role) < _FEW, len(kb.role) / kb.num_entities
    far = density < _SPARSE and not few
    nodes, layers = (128, 256, 256 * (1 + far))[level], 4 + far - (density > _DENSE and not few)
    if alone:
        own = Effort(0, 0, (30_000, 100_000, 600_000)[level], (4, 10, 20)[level])
        own = own._replace(shape=Shape(nodes, 0, False, layers, dim or 32))
    else:
        trained = 250_000 if effort == "best" else 64_000 if few else 40_000
        own = counts._replace(trained=trained, passes=8 * level if few else 3)
        own = own._replace(shape=Shape(nodes, 64, not few, layers))
    if not few:
        return own._replace(dropout=0.1 * (own.trained > len(kb.role)))
    # What the weights lose to decay over the whole run is about the same at any length.
    seen = min(own.trained, own.passes * len(kb.role))
    return own._replace(
        dropout=0.3, settings=own.settings.changed(weight_decay=min(25_000 / seen, 1.0))
    )


def adapting(earlier: Shape | None) -> Effort:
    """What a model does to settle in on a new graph. It takes seconds, whatever the size."""
    own = Effort(120_000, 8_000, 24_000, 4, earlier, 0.3)
    return own._replace(settings=own.settings.changed(lr=0.006, weight_decay=0.3))
