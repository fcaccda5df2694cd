"""Several models of one width, side by side: their vectors joined, and their scores averaged."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import ModuleList

from torch_nary.nn.encoders import Encoder
from torch_nary.nn.heads.head import Head
from torch_nary.nn.model import Model
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import Query

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData


class Ensemble(Model):
    """Models that are trained apart, and that predict together.

    Args:
        models: The members. Their entity vectors must be equally wide.
    """

    def __init__(self, models: Sequence[Model]) -> None:
        encoders, heads = [m.encoder for m in models], [m.head for m in models]
        super().__init__(_Encoders(encoders), _Heads(heads), models[0].loss)
        self.arguments, self._members = {"models": list(models)}, list(models)

    @property
    def members(self) -> list[Model]:
        return self._members


class _Encoders(Encoder):
    def __init__(self, encoders: Sequence[Encoder]) -> None:
        super().__init__()
        self.parts = ModuleList(encoders)
        self.uses_graph = any(encoder.uses_graph for encoder in encoders)

    def forward(self, data: "HeteroData | None" = None, hidden: Tensor | None = None) -> Tensor:
        return torch.stack([encoder(data, hidden) for encoder in self.parts], 1).flatten(1)


class _Heads(Head):
    def __init__(self, heads: Sequence[Head]) -> None:
        super().__init__()
        self.parts, self._heads = ModuleList(heads), list(heads)
        self.keyed = any(head.keyed for head in heads)
        self.binary = any(head.binary for head in heads)
        self.accepts_partial = all(head.accepts_partial for head in heads)

    def candidates(self, x: Tensor) -> Tensor:
        return torch.cat([head.candidates(own) for head, own in self._share(x)], 1)

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        queries = [head.query(own, facts) for head, own in self._share(x)]
        return 1 / len(queries) * Query.side_by_side(queries)

    def fact_vectors(self, x: Tensor, facts: OpenFacts) -> Tensor:
        return torch.cat([head.fact_vectors(own, facts) for head, own in self._share(x)], 1)

    def _share(self, x: Tensor) -> list[tuple[Head, Tensor]]:
        return list(zip(self._heads, x.chunk(len(self._heads), 1), strict=True))
