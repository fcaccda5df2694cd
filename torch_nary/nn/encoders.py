"""The base class of encoders, which give entity vectors, and the encoders that need no graph."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import Buffer, Linear, Parameter

from torch_nary.nn.configurable import ConfigurableModule

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData


class Encoder(ConfigurableModule):
    """Gives entity vectors. Any encoder works under any head.

    A subclass defines :meth:`forward`. The other members tell the trainer of cheaper ways.
    """

    uses_graph = False
    """Whether the vectors depend on the graph, so that supervised facts must be hidden from it."""

    encodes_subsets = False
    """Whether it defines :meth:`subset`, so that a step need not encode all entities."""

    table_is_sharded = False
    """Whether each process of a ``torchrun`` holds only its rows of the :attr:`entity_table`."""

    def forward(self, data: "HeteroData | None" = None, hidden: Tensor | None = None) -> Tensor:
        """The vectors ``[entities, dim]``, as if the facts ``hidden`` were not in ``data``.

        A sampled graph, whose entities have ``n_id``, gets the vectors of just those, and
        ``hidden`` still holds ids of the full graph.
        """
        raise NotImplementedError

    def subset(self, entities: Tensor) -> Tensor:
        """The vectors of some entities."""
        raise NotImplementedError

    @property
    def entity_table(self) -> Parameter | None:
        """The parameter whose rows are the vectors, if any. A step may then read just its own."""
        return None

    @property
    def message_passing(self) -> "MessagePassing | None":
        """The layers that can run on sampled neighbourhoods, if any."""
        return None

    def prepare(self, graph: "Callable[[], HeteroData]") -> None:
        """Is called before training. ``graph`` gives the graph of the training facts."""
        for part in self.modules():
            if isinstance(part, Encoder) and part is not self:
                part.prepare(graph)


class MessagePassing(NamedTuple):
    """``propagate`` takes the vectors of the encoder ``inputs`` and a graph through ``layers``."""

    inputs: Encoder
    layers: int
    aggr: str
    propagate: "Callable[[Tensor, HeteroData], Tensor]"


def entity_rows(table: Tensor, data: "HeteroData | None") -> Tensor:
    """The rows of a sampled graph's entities, or else the whole table."""
    n_id = None if data is None else data["entity"].get("n_id")
    return table if n_id is None else table.index_select(0, n_id)


class LookupEncoder(Encoder):
    """A free vector per entity.

    Args:
        num_entities: The number of entities.
        dim: The vectors' width.
        std: The standard deviation of the initial values.
    """

    def __init__(self, num_entities: int, dim: int, std: float = 0.1) -> None:
        super().__init__()
        self.weight = Parameter(torch.empty(num_entities, dim))
        torch.nn.init.normal_(self.weight, std=std)

    def forward(self, data: "HeteroData | None" = None, hidden: Tensor | None = None) -> Tensor:
        return entity_rows(self.weight, data)

    @property
    def entity_table(self) -> Parameter | None:
        return self.weight if type(self).forward is LookupEncoder.forward else None


class FeatureEncoder(Encoder):
    """A learnt linear map of given features, so that an entity in no fact has a vector too.

    The features are ``data["entity"].x`` if the graph has them, and otherwise those from
    :meth:`set_features`, which are saved with the weights.

    Args:
        in_channels: The features' width.
        dim: The vectors' width.
        base: An encoder whose vectors are added.
    """

    features: Tensor

    def __init__(self, in_channels: int, dim: int, base: Encoder | None = None) -> None:
        super().__init__()
        self.linear, self.base = Linear(in_channels, dim), base
        self.features = Buffer(torch.empty(0, in_channels))
        self.uses_graph = base is not None and base.uses_graph

    def set_features(self, features: Tensor | np.ndarray) -> Self:
        """Keeps a copy of ``[entities, in_channels]``, in the order of the vocabulary."""
        features = torch.asarray(features, copy=True, requires_grad=False).to(self.features)
        if features.shape[1:] != (width := self.linear.in_features,):
            raise ValueError(
                f"Expected features of shape [entities, {width}], not {list(features.shape)}."
            )
        if len(bad := (~features.isfinite()).any(1).nonzero()):
            raise ValueError(f"The features of entity {int(bad[0])} are not all finite.")
        self.features, self.vocabulary = features, None  # They may be of other entities.
        return self

    def forward(self, data: "HeteroData | None" = None, hidden: Tensor | None = None) -> Tensor:
        if data is not None and "x" in data["entity"]:
            x = self.linear(data["entity"].x)
        elif len(self.features):
            x = self.linear(entity_rows(self.features, data))
        else:
            raise ValueError('There are no features: call set_features, or set data["entity"].x.')
        return x if self.base is None else x + self.base(data, hidden)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *args: Any) -> None:
        if (saved := state.get(prefix + "features")) is not None:
            self.features = self.features.new_empty(len(saved), self.linear.in_features)
        super()._load_from_state_dict(state, prefix, *args)
