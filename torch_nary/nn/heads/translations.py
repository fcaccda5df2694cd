"""Heads in which a relation carries the subject to the object: TransE, TransH, TransR, RotatE."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.linalg import vecdot
from torch.nn import Embedding

from torch_nary.errors import InputError
from torch_nary.nn.heads.binary import BinaryHead
from torch_nary.ops import AnyCandidates, PerQueryCandidates, normalize, product
from torch_nary.ops.query import Query, Term, project, runs
from torch_nary.ops.role_matmul import by_role
from torch_nary.ops.rows import add_taken

_TILE = 1 << 20  # Elements of mapped candidates at a time.


class TransE(BinaryHead):
    r"""The head of Bordes et al. (2013): :math:`\gamma - \|h + r - t\|_p^p`.

    Args:
        num_relations: The number of relations.
        dim: The entity vectors' width.
        p: 1 or 2.
        gamma: The margin :math:`\gamma`.
        unit: Whether entities are scaled to unit length.
    """

    def __init__(
        self, num_relations: int, dim: int, p: int = 1, gamma: float = 0.0, unit: bool = True
    ) -> None:
        super().__init__()
        if p not in (1, 2):
            raise InputError(f"p must be 1 or 2, not {p}.")
        self.p, self.gamma, self.unit, self.replayable = p, gamma, unit, p == 1
        self.translation = Embedding(num_relations, dim)
        torch.nn.init.uniform_(self.translation.weight, -(gamma + 2) / dim, (gamma + 2) / dim)

    def link(self, x: Tensor, relation: Tensor, forward: Tensor) -> Query:
        target = self.moved(self.candidates(x), relation, forward)
        return _nearness(target, self.p).plus(self.gamma, target)

    def moved(self, x: Tensor, relation: Tensor, forward: Tensor) -> Tensor:
        """Where the other entity should be."""
        return x.addcmul(self.translation(relation), (2 * forward - 1).to(x))


class TransH(TransE):
    r"""The head of Wang et al. (2014), on unit-length entities.

    .. math::
        -\|P_r(h) + r - P_r(t)\|_2^2, \qquad P_r(e) = e - (n_r^\top e) \, n_r
    """

    def __init__(self, num_relations: int, dim: int) -> None:
        super().__init__(num_relations, dim, p=2)
        self.normal = Embedding(num_relations, dim)
        torch.nn.init.normal_(self.normal.weight, std=dim**-0.5)

    def link(self, x: Tensor, relation: Tensor, forward: Tensor) -> Query:
        normal = normalize(self.normal(relation))
        target = self.moved(project(self.candidates(x), normal), relation, forward)
        return Query.l2(x.new_ones(()), -target, normal, relation)


class TransR(TransE):
    r"""The head of Lin et al. (2015), on unit-length entities: :math:`-\|h M_r + r - t M_r\|_2^2`.

    Each :math:`M_r` starts as the identity.
    """

    def __init__(self, num_relations: int, dim: int) -> None:
        super().__init__(num_relations, dim, p=2)
        self.matrix = torch.nn.Parameter(torch.eye(dim).repeat(num_relations, 1, 1))

    def link(self, x: Tensor, relation: Tensor, forward: Tensor) -> Query:
        target = self.moved(self.mapped(self.candidates(x), relation), relation, forward)
        return Query(_Mapped(self, relation, target))

    def mapped(self, x: Tensor, relation: Tensor, transposed: bool = False) -> Tensor:
        """Each row of ``x`` times its relation's matrix."""
        weight = self.matrix.mT if transposed else self.matrix
        return by_role(x, weight, relation)


@dataclass(frozen=True)
class _Mapped(Term):
    """``−‖e M − target‖²``."""

    head: TransR
    relation: Tensor
    target: Tensor

    def each(self, x: Tensor) -> Tensor:
        mapped = self.head.mapped(x.flatten(0, -2), self.relation.expand(x.shape[:-1]).flatten())
        return -(mapped.view(x.shape) - self.target).square().sum(-1)

    def all(self, candidates: AnyCandidates) -> Tensor:
        if isinstance(candidates, PerQueryCandidates):
            return candidates.map(self.each, len(self.relation))
        run, first = runs(self.relation)
        matrices = self.head.matrix.index_select(0, self.relation[first])
        tiles = matrices.mT.split(max(1, _TILE // max(1, candidates.x.numel())))
        mapped = (
            product(candidates.x, tile.flatten(0, 1)).unflatten(1, tile.shape[:2]) for tile in tiles
        )
        squares = torch.cat([vecdot(x, x).T for x in mapped])
        across = candidates.dot(2 * self.head.mapped(self.target, self.relation, transposed=True))
        return add_taken(across, -squares, run).sub_(self.target.square().sum(1, keepdim=True))


class RotatE(BinaryHead):
    r"""The head of Sun et al. (2019). A vector is its real parts, then its imaginary parts.

    .. math::
        \gamma - \|h \circ e^{i \theta_r} - t\|_p

    Args:
        num_relations: The number of relations.
        dim: The entity vectors' width, which is twice their number of complex entries.
        p: 2, which is ranked by a matrix product, or 1, the paper's slower sum of moduli.
        gamma: The margin :math:`\gamma`.
    """

    def __init__(self, num_relations: int, dim: int, p: int = 2, gamma: float = 0.0) -> None:
        super().__init__()
        if p not in (1, 2) or dim % 2:
            raise InputError(f"p must be 1 or 2 and the width even, not {p} and {dim}.")
        self.p, self.gamma, self.replayable = p, gamma, p == 1
        # Angles are kept on the scale of entities, so that one learning rate suits both.
        self.half_turn = 2 * (gamma + 2) / dim
        self.angle = Embedding(num_relations, dim // 2)
        torch.nn.init.uniform_(self.angle.weight, -self.half_turn, self.half_turn)

    def link(self, x: Tensor, relation: Tensor, forward: Tensor) -> Query:
        few = self.angle.num_embeddings < len(relation)  # Then each turns once.
        angle = (self.angle.weight if few else self.angle(relation)) * (math.pi / self.half_turn)
        cos, sin = (F.embedding(relation, t) if few else t for t in (angle.cos(), angle.sin()))
        sin, (re, im) = sin * (2 * forward - 1).to(sin), x.chunk(2, 1)
        target = torch.cat([(re * cos).addcmul(im, sin, value=-1), (im * cos).addcmul(re, sin)], 1)
        nearness = _nearness(target, 2).root() if self.p == 2 else Query(_Moduli(target))
        return nearness.plus(self.gamma, target)


@dataclass(frozen=True)
class _Moduli(Term):
    target: Tensor

    def each(self, x: Tensor) -> Tensor:
        re, im = (x - self.target).chunk(2, -1)
        return -(re * re + im * im + 1e-24).sqrt().sum(-1)

    def all(self, candidates: AnyCandidates) -> Tensor:
        return candidates.map(self.each, len(self.target))


def _nearness(target: Tensor, p: int) -> Query:
    """``−‖e − target‖ᵖ``."""
    if p == 1:
        return Query.l1(target.new_ones(()), -target)
    return Query.l2(target.new_ones(()), -target, group=target.new_zeros(len(target)))
