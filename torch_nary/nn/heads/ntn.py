"""The neural tensor network."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.linalg import vecdot
from torch.nn import Embedding, Parameter

from torch_nary.nn.heads.binary import BinaryHead
from torch_nary.ops import AnyCandidates
from torch_nary.ops.query import Query, Term
from torch_nary.ops.role_matmul import by_role


class NTN(BinaryHead):
    r"""The head of Socher et al. (2013), on unit-length entities.

    .. math::
        u_r^\top \tanh\big(h^\top W_r^{[1:k]} t + V_r [h; t] + b_r\big)

    Args:
        num_relations: The number of relations.
        dim: The entity vectors' width.
        slices: :math:`k`.
    """

    unit = True

    def __init__(self, num_relations: int, dim: int, slices: int = 2) -> None:
        super().__init__()
        self.tensor = Parameter(torch.randn(num_relations, slices, dim, dim) * 0.1)
        self.linear = Embedding(2 * num_relations, slices * dim)  # By role.
        self.bias, self.out = Embedding(num_relations, slices), Embedding(num_relations, slices)
        for table, mean in ((self.linear, 0), (self.bias, 0), (self.out, 2)):
            torch.nn.init.normal_(table.weight, mean, std=0.1)

    def link(self, x: Tensor, relation: Tensor, forward: Tensor) -> Query:
        x, open_role = self.candidates(x), 2 * relation + forward[:, 0]
        used, index = relation.unique(return_inverse=True)
        tensor = self.tensor.index_select(0, used)
        # By open role: [given channel, slice and open channel].
        weight = torch.stack([tensor.permute(0, 3, 1, 2), tensor.permute(0, 2, 1, 3)], 1)
        vectors = by_role(x, weight.flatten(3).flatten(0, 1), 2 * index + forward[:, 0])
        shape = (len(x), -1, x.size(1))
        shift = vecdot(self.linear(open_role ^ 1).view(shape), x[:, None]) + self.bias(relation)
        return Query(
            _Slices((vectors + self.linear(open_role)).view(shape), shift, self.out(relation))
        )


@dataclass(frozen=True)
class _Slices(Term):
    """``Σₖ weight[k] · tanh(vectors[k] · e + shift[k])``."""

    vectors: Tensor
    shift: Tensor
    weight: Tensor

    def each(self, x: Tensor) -> Tensor:
        return vecdot(self.weight, (vecdot(self.vectors, x[..., None, :]) + self.shift).tanh())

    def all(self, candidates: AnyCandidates) -> Tensor:
        # tanh(z) = 2σ(2z) − 1, and PyTorch's σ is several times faster.
        doubled = (2 * t for t in (self.vectors, self.shift[..., None], self.weight[..., None]))
        total = -self.weight.sum(1, keepdim=True)
        for v, b, u in zip(*(t.unbind(1) for t in doubled), strict=True):
            total = total.addcmul(u, candidates.dot(v).add_(b).sigmoid_())
        return total
