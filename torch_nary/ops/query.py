"""Queries: what a head makes of a fact with one open slot, and how candidates are scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Self

import torch
from torch import Tensor
from torch.linalg import vecdot

from torch_nary.ops.l1 import l1_distance
from torch_nary.ops.product import product


class Pool:
    """The vectors ``[C, dim]`` of shared candidates, and what is derived from them alone."""

    def __init__(self, x: Tensor) -> None:
        self.x = x

    @cached_property
    def square(self) -> Tensor:
        return self.x.square()


@dataclass(frozen=True)
class Term:
    """One summand of the scores of ``B`` queries."""

    def each(self, x: Tensor) -> Tensor:
        """The scores ``[B]`` of one candidate per query."""
        raise NotImplementedError

    def all(self, pool: Pool) -> Tensor:
        """The scores ``[B, C]`` of ``C`` candidates that the queries share."""
        raise NotImplementedError

    def times(self, factor: float) -> "Term":
        """This term multiplied by a positive number."""
        return _Scaled(self, factor)


@dataclass(frozen=True)
class _Scaled(Term):
    term: Term
    factor: float

    def each(self, x: Tensor) -> Tensor:
        return self.factor * self.term.each(x)

    def all(self, pool: Pool) -> Tensor:
        return self.factor * self.term.all(pool)


@dataclass(frozen=True)
class Dot(Term):
    """``vector · e``."""

    vector: Tensor

    def each(self, x: Tensor) -> Tensor:
        return vecdot(self.vector, x)

    def all(self, pool: Pool) -> Tensor:
        return product(self.vector, pool.x)

    def times(self, factor: float) -> Term:
        return Dot(factor * self.vector)


@dataclass(frozen=True)
class Constant(Term):
    """The same for every candidate."""

    value: Tensor

    def each(self, x: Tensor) -> Tensor:
        return self.value

    def all(self, pool: Pool) -> Tensor:
        return self.value[:, None].expand(-1, len(pool.x))

    def times(self, factor: float) -> Term:
        return Constant(factor * self.value)


@dataclass(frozen=True)
class Square(Term):
    """``−‖scale ∘ P(e)‖²``, where queries of one ``group`` share ``scale`` and ``normal``."""

    scale: Tensor
    normal: Tensor | None
    group: Tensor

    def each(self, x: Tensor) -> Tensor:
        return -(self.scale * project(x, self.normal)).square().sum(-1)

    def all(self, pool: Pool) -> Tensor:
        _, run, count = self.group.unique_consecutive(return_inverse=True, return_counts=True)
        first = count.cumsum(0) - count
        weight = self.scale.index_select(0, first).square()
        table = -weight @ pool.square.T
        if self.normal is not None:
            normal = self.normal.index_select(0, first)
            along, weighted = (torch.cat([normal, weight * normal]) @ pool.x.T).chunk(2)
            length = vecdot(weight, normal.square())[:, None]
            table = table + along * (2 * weighted - length * along)
        return table.index_select(0, run)

    def times(self, factor: float) -> Term:
        return replace(self, scale=factor**0.5 * self.scale)


@dataclass(frozen=True)
class L1(Term):
    """``−‖scale ∘ e + shift‖₁``."""

    scale: Tensor
    shift: Tensor

    def each(self, x: Tensor) -> Tensor:
        return -torch.addcmul(self.shift, self.scale, x).abs().sum(-1)

    def all(self, pool: Pool) -> Tensor:
        return l1_distance(self.scale, self.shift, pool.x).neg_()


@dataclass(frozen=True)
class _SideBySide(Term):
    queries: Sequence["Query"]

    def each(self, x: Tensor) -> Tensor:
        return reduce(torch.add, map(Query.score_each, self.queries, x.chunk(len(self.queries), 1)))

    def all(self, pool: Pool) -> Tensor:
        shares = pool.x.chunk(len(self.queries), 1)
        return reduce(Tensor.add_, map(Query.score_all, self.queries, shares))


def project(x: Tensor, normal: Tensor | None) -> Tensor:
    """``P(x) = x − (normal · x) normal``, row by row. With no normal, ``x``."""
    return x if normal is None else x - vecdot(normal, x)[..., None] * normal


class Query:
    """A batch of ``B`` score functions of a candidate's vector ``e``. Higher is better.

    Build one from :meth:`dot`, :meth:`l1`, :meth:`l2` and :meth:`constant`, as a weighted sum.
    """

    def __init__(self, *terms: Term) -> None:
        # Like terms add up, so that a sum costs a single matrix product.
        vectors = [term.vector for term in terms if isinstance(term, Dot)]
        values = [term.value for term in terms if isinstance(term, Constant)]
        self.terms = [term for term in terms if not isinstance(term, Dot | Constant)]
        self.terms += [Dot(reduce(torch.add, vectors))] if vectors else []
        self.terms += [Constant(reduce(torch.add, values))] if values else []

    @classmethod
    def dot(cls, vector: Tensor) -> Self:
        """``vector · e``."""
        return cls(Dot(vector))

    @classmethod
    def constant(cls, value: Tensor) -> Self:
        """``value``, whatever the candidate."""
        return cls(Constant(value))

    @classmethod
    def l1(cls, scale: Tensor, shift: Tensor) -> Self:
        """``−‖scale ∘ e + shift‖₁``."""
        return cls(L1(scale.expand_as(shift), shift))

    @classmethod
    def l2(
        cls,
        scale: Tensor,
        shift: Tensor,
        normal: Tensor | None = None,
        group: Tensor | None = None,
    ) -> Self:
        """``−‖scale ∘ P(e) + shift‖²``, where ``P`` projects along ``normal``, if there is one.

        Queries with the same ``group`` id must have the same ``scale`` and ``normal``. They then
        share the square of the candidate, and the rest costs what a dot product does.
        """
        if group is None:
            group = torch.arange(len(shift), device=shift.device)
        return cls(
            Dot(-2 * project(scale * shift, normal)),
            Square(scale.expand_as(shift), normal, group),
            Constant(-shift.square().sum(-1)),
        )

    @classmethod
    def side_by_side(cls, queries: Sequence["Query"]) -> Self:
        """The sum of the queries, each scoring its own equal share of the channels of ``e``."""
        terms = [term for query in queries for term in query.terms]
        vectors = [term.vector for term in terms if isinstance(term, Dot)]
        if len(vectors) == len(terms):
            return cls.dot(torch.cat(vectors, 1))
        return cls(_SideBySide(queries))

    def __add__(self, other: "Query") -> "Query":
        return Query(*self.terms, *other.terms)

    def __rmul__(self, factor: float) -> "Query":
        if factor < 0:
            raise ValueError(f"A query's weight cannot be negative, but it is {factor}.")
        return self if factor == 1 else Query(*(term.times(factor) for term in self.terms))

    def score_each(self, x: Tensor) -> Tensor:
        """The scores ``[B]`` of one candidate per query, given as ``[B, dim]``."""
        return reduce(torch.add, (term.each(x) for term in self.terms))

    def score_all(self, x: Tensor | Pool) -> Tensor:
        """The scores ``[B, C]`` of the candidates ``[C, dim]``: all entities, or a sample."""
        pool = x if isinstance(x, Pool) else Pool(x)
        first, *rest = self.terms
        return reduce(Tensor.add_, (term.all(pool) for term in rest), first.all(pool).contiguous())
