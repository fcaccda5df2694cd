"""DistMult, for any arity."""

from functools import reduce

import torch
from torch import Tensor
from torch.nn import Embedding

from torch_nary.nn.heads.head import Head
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import Query, dropout


class DistMult(Head):
    r"""The product of a relation with all of its entities. Roles play no part.

    .. math::
        \sum_k r_k \prod_\rho e_{\rho, k}

    Args:
        num_relations: The number of relations.
        dim: The entity vectors' width.
        dropout: The share of the product's channels to drop in training.
    """

    def __init__(self, num_relations: int, dim: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.relation = Embedding(num_relations, dim)
        self.dropout = dropout
        torch.nn.init.normal_(self.relation.weight, mean=1.0, std=0.1)

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        product = self.relation(facts.relation)
        if count := facts.visible_each():
            product = reduce(
                torch.mul, x.unflatten(0, (-1, count)).unbind(1) if count > 1 else [x], product
            )
        else:
            product = product.scatter_reduce(0, facts.fact[:, None].expand_as(x), x, "prod")
        return Query.dot(dropout(product, self.dropout, self.training))
