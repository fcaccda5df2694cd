"""Bilinear heads, as signed products of blocks: AutoSF and ComplEx."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import Embedding

from torch_nary.errors import InputError
from torch_nary.nn.heads.binary import BinaryHead
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import Query, dropout

_SUBJECT, _RELATION, _OBJECT = range(3)

WIKIKG2_BLOCKS = (
    (0, 0, 0, 1),
    (1, 1, 1, 1),
    (1, 2, 3, 1),
    (2, 0, 2, 1),
    (2, 2, 3, 1),
    (3, 1, 1, -1),
    (3, 3, 2, 1),
)
"""The structure that the search of Zhang et al. found for ogbl-wikikg2."""


class AutoSF(BinaryHead):
    r"""The head of Zhang et al. (2020), for a given structure. Vectors are cut into equal blocks.

    .. math::
        \sum_{(i, j, k, s)} s \, \langle h_i, r_j, t_k \rangle

    Args:
        num_relations: The number of relations.
        dim: The entity vectors' width.
        blocks: The structure: a subject block, a relation block, an object block and a sign each.
        reciprocal: Whether a relation has a second vector, for queries whose subject is open.
        n3: The weight of a penalty on the cubed sizes of entities' and relations' entries.
        dropout: The share of the query's channels to drop in training.
        std: The standard deviation of the relations' initial values.
    """

    replayable = True

    def __init__(
        self,
        num_relations: int,
        dim: int,
        blocks: Sequence[Sequence[int]] = WIKIKG2_BLOCKS,
        reciprocal: bool = False,
        n3: float = 0.0,
        dropout: float = 0.0,
        std: float = 0.1,
    ) -> None:
        super().__init__()
        self.blocks, self.reciprocal, self.n3, self.dropout = blocks, reciprocal, n3, dropout
        self.count = 1 + max(max(block[:3]) for block in blocks)
        if dim % self.count:
            raise InputError(f"The width {dim} cannot be cut into {self.count} equal blocks.")
        self.relation = Embedding(num_relations * (1 + reciprocal), dim)
        torch.nn.init.normal_(self.relation.weight, std=std)

    def link(self, x: Tensor, relation: Tensor, forward: Tensor) -> Query:
        r = self.relation(self.row(relation, forward[:, 0]))
        vector = self._contract(_OBJECT, x, r)
        if not self.reciprocal:
            vector = vector.where(forward, self._contract(_SUBJECT, r, x))
        return Query.dot(dropout(vector, self.dropout, self.training))

    def row(self, relation: Tensor, forward: Tensor) -> Tensor:
        """The row of the relation table that each query uses."""
        return 2 * relation + forward if self.reciprocal else relation

    def relation_scores(self, x: Tensor, answer: Tensor, forward: Tensor) -> Tensor:
        """The score of each pair of a given entity and an answer, under every row of relations."""
        if not self.reciprocal:
            x, answer = x.where(forward[:, None], answer), answer.where(forward[:, None], x)
        return self._contract(_RELATION, x, answer) @ self.relation.weight.T

    def penalty(self, x: Tensor, facts: OpenFacts) -> Tensor | float:
        if not self.n3:
            return 0.0
        r = self.relation(self.row(facts.relation, facts.open_role % 2))
        # An entity is given as often as it is the answer, so the given ones count for both.
        return self.n3 * (2 * self._cubes(x) + self._cubes(r)) / len(x)

    def _cubes(self, x: Tensor) -> Tensor:
        """An entry's size is taken across the blocks, so for ComplEx it is the modulus."""
        return (x.unflatten(1, (self.count, -1)).square().sum(1) ** 1.5).sum()

    def _contract(self, free: int, first: Tensor, second: Tensor) -> Tensor:
        """The vector whose dot product with the ``free`` one of the three is the score."""
        a, b = first.chunk(self.count, 1), second.chunk(self.count, 1)
        out = [torch.zeros_like(a[0])] * self.count
        for block in self.blocks:
            i, j = (block[axis] for axis in range(3) if axis != free)
            out[block[free]] = out[block[free]].addcmul(a[i], b[j], value=block[3])
        return torch.cat(out, 1)


class ComplEx(AutoSF):
    r"""The head of Trouillon et al. (2016). A vector is its real parts, then its imaginary parts.

    .. math::
        \mathrm{Re} \langle h, r, \bar t \rangle

    The arguments are those of :class:`AutoSF`.
    """

    def __init__(
        self,
        num_relations: int,
        dim: int,
        reciprocal: bool = False,
        n3: float = 0.0,
        dropout: float = 0.0,
        std: float = 0.1,
    ) -> None:
        blocks = ((0, 0, 0, 1), (1, 0, 1, 1), (0, 1, 1, 1), (1, 1, 0, -1))
        super().__init__(num_relations, dim, blocks, reciprocal, n3, dropout, std)
