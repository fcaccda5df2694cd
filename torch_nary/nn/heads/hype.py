"""HypE: a product of entities, each transformed by the convolutions of its position."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import Buffer, Embedding, Linear, Parameter

from torch_nary.nn.heads.head import Head
from torch_nary.nn.heads.positions import position_table
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import Query, dropout


class HypE(Head):
    r"""The head of Fatemi et al. (2020).

    .. math::
        \sum_k r_k \prod_i f(e_i, i)_k, \qquad
        f(e, i) = \mathrm{concat}(e * \omega_{i1}, \dots, e * \omega_{in}) \, P

    Args:
        num_relations: The number of relations.
        num_roles: The number of roles.
        dim: The entity vectors' width.
        positions: Each role's position :math:`i`.
        filters: The number :math:`n` of filters per position.
        length: A filter's length.
        stride: Its stride.
        dropout: The share of the product's channels to drop in training.
    """

    def __init__(
        self,
        num_relations: int,
        num_roles: int,
        dim: int,
        positions: Sequence[int] | None = None,
        filters: int = 6,
        length: int = 2,
        stride: int = 2,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.position = Buffer(position_table(positions, num_roles), persistent=False)
        self.stride, self.dropout = stride, dropout
        self.relation = Embedding(num_relations, dim)
        count = max([1, *(positions or ())]) + 1
        self.filters = Parameter(torch.randn(count, filters, length) * length**-0.5)
        self.project = Linear(filters * ((dim - length) // stride + 1), dim, bias=False)
        torch.nn.init.normal_(self.relation.weight, mean=1.0, std=0.1)
        torch.nn.init.normal_(self.project.weight, std=self.project.in_features**-0.5)

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        # The convolutions and the projection are linear, so each position has one matrix.
        unit = torch.eye(x.size(1), dtype=x.dtype, device=x.device)[:, None]
        maps = F.conv1d(unit, self.filters.flatten(0, 1)[:, None], stride=self.stride)
        maps = self.project(maps.view(len(unit), len(self.filters), -1)).transpose(0, 1)
        x = _mapped(x, maps, self.position[facts.role])
        product = self.relation(facts.relation).to(x)
        product = product.scatter_reduce(0, facts.fact[:, None].expand_as(x), x, "prod")
        product = dropout(product, self.dropout, self.training)
        return Query.dot(_mapped(product, maps.mT, self.position[facts.open_role]))


def _mapped(x: Tensor, maps: Tensor, position: Tensor) -> Tensor:
    order = position.argsort(stable=True)
    parts = x.index_select(0, order).split(position.bincount(minlength=len(maps)).tolist())
    return torch.cat(list(map(torch.mm, parts, maps))).index_select(0, order.argsort())
