"""Queries: what a head makes of a fact with one open slot, and how candidates are scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, Self

import torch
from torch import Tensor
from torch.linalg import vecdot

from torch_nary.ops import cpu
from torch_nary.ops.candidates import AnyCandidates, PerQueryCandidates, SharedCandidates
from torch_nary.ops.cpu.gather_score import SQUARED
from torch_nary.ops.rows import TableRows, add_taken
from torch_nary.ops.shapes import check_width

_FEW = 3  # Up to this many candidates per query, gathering them once beats a kernel per term.
_FLOOR = 1e-6  # Of a distance.


@dataclass(frozen=True)
class Term:
    """One summand of the scores of ``B`` queries."""

    def each(self, x: Tensor) -> Tensor:
        """The scores ``[..., B]`` of one candidate per query, given as ``[..., B, dim]``."""
        raise NotImplementedError

    def all(self, candidates: AnyCandidates) -> Tensor:
        """The scores ``[B, C]`` of ``C`` candidates per query."""
        raise NotImplementedError

    def added_to(self, scores: Tensor, candidates: AnyCandidates) -> Tensor:
        """``scores``, with :meth:`all` added in place."""
        return scores.add_(self.all(candidates))

    def expanded(self) -> Sequence["Term"]:
        """Terms that add up to this one, in the form that is best for many candidates."""
        return [self]

    def times(self, factor: float) -> "Term":
        """This term multiplied by a positive number."""
        return _Scaled(self, factor)


@dataclass(frozen=True)
class _Scaled(Term):
    term: Term
    factor: float

    def each(self, x: Tensor) -> Tensor:
        return self.factor * self.term.each(x)

    def all(self, candidates: AnyCandidates) -> Tensor:
        return self.factor * self.term.all(candidates)


@dataclass(frozen=True)
class Dot(Term):
    """``vector · e``."""

    vector: Tensor

    def each(self, x: Tensor) -> Tensor:
        check_width(self.vector, x)
        return vecdot(self.vector, x)

    def all(self, candidates: AnyCandidates) -> Tensor:
        return candidates.dot(self.vector)

    def times(self, factor: float) -> Term:
        return Dot(factor * self.vector)


@dataclass(frozen=True)
class Constant(Term):
    """The same for every candidate."""

    value: Tensor

    def each(self, x: Tensor) -> Tensor:
        return self.value.expand(x.shape[:-1])

    def all(self, candidates: AnyCandidates) -> Tensor:
        return self.value[:, None].expand(-1, len(candidates))

    def times(self, factor: float) -> Term:
        return Constant(factor * self.value)


@dataclass(frozen=True)
class Square(Term):
    """``−‖scale ∘ P(e)‖²``, where queries of one ``group`` share ``scale`` and ``normal``.

    It only ever follows a :class:`Dot`.
    """

    scale: Tensor
    normal: Tensor | None
    group: Tensor

    def added_to(self, scores: Tensor, candidates: AnyCandidates) -> Tensor:
        if isinstance(candidates, PerQueryCandidates):
            squares = candidates.sum(SQUARED, self.scale, torch.zeros_like(self.scale))
            return scores.add_(self._projected(candidates, squares, self.scale, self.normal))
        run, first = runs(self.group)
        scale, normal = self.scale[first], None if self.normal is None else self.normal[first]
        rows = self._projected(candidates, candidates.squares(scale.square()), scale, normal)
        return add_taken(scores, rows, run)

    @staticmethod
    def _projected(
        candidates: AnyCandidates, squares: Tensor, scale: Tensor, normal: Tensor | None
    ) -> Tensor:
        if normal is None:
            return -squares
        along, weighted = candidates.dot(normal), candidates.dot(scale.square() * normal)
        length = (scale * normal).square().sum(1, keepdim=True)
        return along * (2 * weighted - length * along) - squares


@dataclass(frozen=True)
class L2(Term):
    """``−‖scale ∘ P(e) + shift‖²``."""

    scale: Tensor
    shift: Tensor
    normal: Tensor | None
    group: Tensor

    def each(self, x: Tensor) -> Tensor:
        check_width(self.shift, x)
        gap = torch.addcmul(self.shift, self.scale, project(x, self.normal))
        return -vecdot(gap, gap)

    def expanded(self) -> Sequence[Term]:
        return [
            Dot(-2 * project(self.scale * self.shift, self.normal)),
            Square(self.scale, self.normal, self.group),
            Constant(-self.shift.square().sum(-1)),
        ]

    def times(self, factor: float) -> Term:
        return replace(self, scale=factor**0.5 * self.scale, shift=factor**0.5 * self.shift)


@dataclass(frozen=True)
class L1(Term):
    """``−‖scale ∘ e + shift‖₁``."""

    scale: Tensor
    shift: Tensor

    def each(self, x: Tensor) -> Tensor:
        check_width(self.shift, x)
        return -torch.addcmul(self.shift, self.scale, x).abs().sum(-1)

    def all(self, candidates: AnyCandidates) -> Tensor:
        return candidates.l1(self.scale, self.shift).neg_()

    def times(self, factor: float) -> Term:
        return L1(factor * self.scale, factor * self.shift)


@dataclass(frozen=True)
class _SideBySide(Term):
    queries: Sequence["Query"]

    def each(self, x: Tensor) -> Tensor:
        shares = x.chunk(len(self.queries), -1)
        return reduce(torch.add, map(Query.score_each, self.queries, shares))

    def all(self, candidates: AnyCandidates) -> Tensor:
        if isinstance(candidates, PerQueryCandidates):
            return candidates.map(self.each, len(candidates.index))
        shares = candidates.x.chunk(len(self.queries), 1)
        return reduce(Tensor.add_, map(Query.score_all, self.queries, shares))


@dataclass(frozen=True)
class _Root(Term):
    query: "Query"

    def each(self, x: Tensor) -> Tensor:
        return _NegatedRoot.apply(self.query.score_each(x))

    def all(self, candidates: AnyCandidates) -> Tensor:
        return _NegatedRoot.apply(self.query.score_all(candidates))

    def times(self, factor: float) -> Term:
        return _Root(factor**2 * self.query)


class _NegatedRoot(torch.autograd.Function):
    """``−√(−x)``, in half of the passes that autograd takes. The floor keeps its slope finite."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        root = torch.neg(x, out=cpu.empty(x, *x.shape)).clamp_(min=_FLOOR**2).sqrt_()
        if not ctx.needs_input_grad[0]:
            return root.neg_()
        ctx.save_for_backward(root)
        return root.neg()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (root,) = ctx.saved_tensors
        return torch.threshold(root, 1.01 * _FLOOR, torch.inf).reciprocal_().mul_(grad).mul_(0.5)


def runs(group: Tensor) -> tuple[Tensor, Tensor]:
    """Each element's run of equal neighbours, and each run's first element."""
    _, run, count = group.unique_consecutive(return_inverse=True, return_counts=True)
    return run, count.cumsum(0) - count


def project(x: Tensor, normal: Tensor | None) -> Tensor:
    """``P(x) = x − (normal · x) normal``, row by row. With no normal, ``x``."""
    return x if normal is None else x.addcmul(vecdot(normal, x)[..., None], normal, value=-1)


class Query:
    """A batch of ``B`` score functions of a candidate's vector ``e``. Higher is better.

    Build one from :meth:`dot`, :meth:`l1`, :meth:`l2` and :meth:`constant`, as a weighted sum.
    """

    def __init__(self, *terms: Term) -> None:
        # Like terms add up, so that a sum costs a single matrix product.
        vectors = [term.vector for term in terms if isinstance(term, Dot)]
        values = [term.value for term in terms if isinstance(term, Constant)]
        self.terms: list[Term] = [Dot(reduce(torch.add, vectors))] if vectors else []
        self.terms += [term for term in terms if not isinstance(term, Dot | Constant)]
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
        return cls(L2(scale.expand_as(shift), shift, normal, group))

    @classmethod
    def side_by_side(cls, queries: Sequence["Query"]) -> Self:
        """The sum of the queries, each scoring its own equal share of the channels of ``e``."""
        terms = [term for query in queries for term in query.terms]
        vectors = [term.vector for term in terms if isinstance(term, Dot)]
        if len(vectors) == len(terms):
            return cls.dot(torch.cat(vectors, 1))
        return cls(_SideBySide(queries))

    def plus(self, margin: float, like: Tensor) -> "Query":
        """This query with a number added. ``like`` has a row per query."""
        return self + Query.constant(like.new_full((len(like),), margin)) if margin else self

    def root(self) -> "Query":
        """``−√(−score)``: the distance, from a query of :meth:`l2`."""
        return Query(_Root(self))

    def __add__(self, other: "Query") -> "Query":
        return Query(*self.terms, *other.terms)

    def __rmul__(self, factor: float) -> "Query":
        if factor < 0:
            raise ValueError(f"A query's weight cannot be negative, but it is {factor}.")
        return self if factor == 1 else Query(*(term.times(factor) for term in self.terms))

    @cached_property
    def _expanded(self) -> list[Term]:
        return Query(*(part for term in self.terms for part in term.expanded())).terms

    def score_each(self, x: Tensor) -> Tensor:
        """The scores ``[B]`` of one candidate per query, given as ``[B, dim]``."""
        return reduce(torch.add, (term.each(x) for term in self.terms))

    def score_picked(self, x: Tensor, index: Tensor) -> Tensor:
        """The scores ``[B, K]`` of each query's own candidates ``x[index]``, never gathered."""
        if (index < 0).any():
            raise IndexError(f"There is no row {int(index.min())} among the {len(x)} candidates.")
        return self.score_all(PerQueryCandidates(TableRows(x), index))

    def score_all(self, x: Tensor | AnyCandidates) -> Tensor:
        """The scores ``[B, C]`` of the candidates ``[C, dim]``: all entities, or a sample."""
        candidates = SharedCandidates(x) if isinstance(x, Tensor) else x
        if isinstance(candidates, PerQueryCandidates) and len(candidates) <= _FEW:
            return candidates.map(self.score_each, len(candidates.index)).contiguous()
        first, *rest = self._expanded
        scores = first.all(candidates).contiguous()
        for term in rest:
            scores = term.added_to(scores, candidates)
        return scores
