"""The base class of heads, which score facts from their entities' vectors."""

from dataclasses import dataclass

import torch
from torch import Tensor

from torch_nary.nn.configurable import ConfigurableModule
from torch_nary.nn.slots import Facts, OpenFacts
from torch_nary.ops import AnyCandidates, PerQueryCandidates, TableRows, normalize
from torch_nary.ops.query import Query, Term


class Head(ConfigurableModule):
    """Scores facts from their entities' vectors. Higher is more plausible.

    A subclass states its formula once, in :meth:`query`. One whose formula is no dot product or
    distance overrides :meth:`score` instead, and is ranked by a slower, generic path.
    """

    accepts_partial = False
    """Whether a query may leave out roles that all of its relation's facts have."""

    binary = False
    """Whether it takes only triples, where relation ``r`` has the roles ``2r`` and ``2r + 1``."""

    keyed = False
    """Whether it looks queries up by a hash, as Gm-TransH does, and so takes ``KeyedFacts``."""

    unit = False
    """Whether candidates are scaled to unit length."""

    @property
    def scores_whole_facts(self) -> bool:
        """Whether it has no :meth:`query` of its own, and so takes the generic path."""
        return type(self).query is Head.query

    def candidates(self, x: Tensor) -> Tensor:
        """Entity vectors, in the form that this head's queries score them."""
        return normalize(x) if self.unit else x

    def picks(self, rows: TableRows, index: Tensor) -> PerQueryCandidates:
        """The same for each query's own candidates: the rows ``index``, of shape ``[B, K]``."""
        if type(self).candidates is Head.candidates:
            return PerQueryCandidates(rows, index, self.unit)
        return PerQueryCandidates(rows, index, form=self.candidates)

    def query(self, x: Tensor, facts: OpenFacts) -> Query:
        """How each open slot scores candidates, from the visible slots' vectors ``[V, dim]``."""
        if type(self).score is Head.score:
            raise NotImplementedError(f"{type(self).__name__} must define query or score.")
        return Query(_WholeFact(self, x, facts))

    def score(self, x: Tensor, facts: Facts) -> Tensor:
        """Each whole fact's score from its slots' vectors ``[S, dim]``: its queries' mean."""
        opened, visible = facts.open(torch.arange(len(x), device=x.device))
        scores = self.query(x.index_select(0, visible), opened).score_each(self.candidates(x))
        out = scores.new_zeros(len(facts.relation))
        return out.scatter_reduce(0, facts.fact, scores, "mean", include_self=False)

    def fact_vectors(self, x: Tensor, facts: OpenFacts) -> Tensor:
        """A vector per query that stands for its fact. By default, the visible entities' sum."""
        return facts.sum(self.candidates(x))

    def penalty(self, x: Tensor, facts: OpenFacts) -> Tensor | float:
        """What soft constraints add to the loss of a batch."""
        return 0.0

    def forward(self, x: Tensor, facts: OpenFacts, candidates: Tensor) -> Tensor:
        """The scores ``[B, C]`` of the entity vectors ``candidates`` in each open slot."""
        return self.query(x, facts).score_all(self.candidates(candidates))


@dataclass(frozen=True)
class _WholeFact(Term):
    """Fills the open slots with candidates, and asks the head for the whole facts' scores."""

    head: Head
    x: Tensor
    facts: OpenFacts

    def each(self, x: Tensor) -> Tensor:
        return self._score(x.reshape(-1, *x.shape[-2:])).view(x.shape[:-1])

    def all(self, candidates: AnyCandidates) -> Tensor:
        return candidates.map(self._score, len(self.facts.relation))

    def _score(self, fillers: Tensor) -> Tensor:
        """``[copies, B]`` from the fillers ``[copies, B, dim]``."""
        copies, count, _ = fillers.shape
        relation, open_role, visible_fact, visible_role = self.facts
        fact = torch.cat([visible_fact, torch.arange(count, device=fillers.device)])
        role = torch.cat([visible_role, open_role])
        order = (fact * (role.max() + 1) + role).argsort(stable=True)  # Slots in role order.
        x = torch.cat([self.x.expand(copies, -1, -1), fillers], dim=1).index_select(1, order)
        fact = fact[order] + count * torch.arange(copies, device=fact.device)[:, None]
        whole = Facts(relation.repeat(copies), fact.flatten(), role[order].repeat(copies))
        return self.head.score(x.flatten(0, 1), whole).view(copies, count)
