"""The base class of the heads for triples, and ``Clique``, which runs one on any arity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import Buffer

from torch_nary.errors import InputError
from torch_nary.nn.heads.head import Head
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import AnyCandidates, PerQueryCandidates, Query, TableRows, cuda
from torch_nary.ops.query import Term


class BinaryHead(Head):
    """A head for triples. Relation ``r`` has its subject in role ``2r`` and its object in the next.

    :class:`Clique` runs one on facts of any arity.
    """

    binary = True

    def link(self, x: Tensor, relation: Tensor, forward: Tensor) -> Query:
        """How the other entity is scored, from the given one's vector ``[B, dim]``.

        ``forward``, of shape ``[B, 1]``, is true where the subject is given and the object open.
        """
        raise NotImplementedError

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        relation, open_role, _, role = facts
        if len(x) != len(relation) or (
            not cuda.recording(x) and ((role // 2 != relation) | (role ^ 1 != open_role)).any()
        ):
            raise InputError(
                f"{type(self).__name__} scores triples only. Convert other facts with "
                "KnowledgeBase.star_to_clique, or wrap the head in torch_nary.nn.Clique."
            )
        return self.link(x, relation, (open_role % 2 == 1)[:, None])


class Clique(Head):
    """Adds up the scores of the triples that a candidate would make with each visible slot.

    Args:
        head: A head for the triples of ``star_to_clique``.
        num_roles: The number of roles of the facts.
        pairs: For each relation of ``head``: the facts' relation, and the roles of its subject
            and of its object. Two roles that are not listed together add nothing.
    """

    accepts_partial = True

    def __init__(self, head: BinaryHead, num_roles: int, pairs: Sequence[Sequence[int]]) -> None:
        super().__init__()
        self.head, self.num_roles = head, num_roles
        codes, order = self._code(*torch.tensor(pairs).T).sort()
        self.codes, self.order = Buffer(codes, persistent=False), Buffer(order, persistent=False)

    def candidates(self, x: Tensor) -> Tensor:
        return self.head.candidates(x)

    def picks(self, rows: TableRows, index: Tensor) -> PerQueryCandidates:
        return self.head.picks(rows, index)

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        given, asked = facts.role, facts.open_role[facts.fact]
        code = self._code(facts.relation[facts.fact], given.minimum(asked), given.maximum(asked))
        at = torch.searchsorted(self.codes, code).clamp_(max=len(self.codes) - 1)
        listed = (self.codes[at] == code).nonzero()[:, 0]
        if not len(listed):
            return Query.constant(x.new_zeros(len(facts.relation)))
        listed = listed[at[listed].argsort(stable=True)]  # Neighbours with one relation share work.
        links = self.head.link(x[listed], self.order[at[listed]], (given <= asked)[listed, None])
        return Query(_ByFact(links, facts.fact[listed], len(facts.relation)))

    def _code(self, relation: Tensor, low: Tensor, high: Tensor) -> Tensor:
        return (relation * self.num_roles + low) * self.num_roles + high


@dataclass(frozen=True)
class _ByFact(Term):
    links: Query
    fact: Tensor
    count: int

    def each(self, x: Tensor) -> Tensor:
        scores = self.links.score_each(x.index_select(-2, self.fact))
        return scores.new_zeros(x.shape[:-1]).index_add_(-1, self.fact, scores)

    def all(self, candidates: AnyCandidates) -> Tensor:
        if isinstance(candidates, PerQueryCandidates):
            candidates = replace(candidates, index=candidates.index[self.fact])
        scores = self.links.score_all(candidates)
        return scores.new_zeros(self.count, len(candidates)).index_add_(0, self.fact, scores)
