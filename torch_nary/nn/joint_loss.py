"""CoRelatE's joint loss."""

import torch
from torch import Tensor
from torch.linalg import vecdot

from torch_nary.nn.heads.correlate import CoRelatE
from torch_nary.nn.heads.head import Head
from torch_nary.nn.losses import BinaryCrossEntropyLoss, ContrastiveBatch, Loss, MarginLoss
from torch_nary.nn.slots import OpenFacts


class JointLoss(Loss):
    r"""Equation 21 of CoRelatE, and optionally a loss on the combined score.

    .. math::
        \lambda_{ER} \mathcal{L}_{ER} + \lambda_{EF} \mathcal{L}_{EF}
        + \lambda_{FR} \mathcal{L}_{FR} + \mathcal{L}_{\mathrm{combined}}

    With the defaults this is the paper's loss, and successive batches take ER, EF and FR in turn.

    Args:
        weights: :math:`(\lambda_{ER}, \lambda_{EF}, \lambda_{FR})`.
        margin: The margin :math:`c` of equations 11, 17 and 19.
        absolute: Whether the margin of equation 11 is absolute, as printed, or pairwise.
        w: The negatives per answer in equation 15.
        combined: The loss on the score of equation 7, in every batch.
        in_turn: Whether a batch takes one of the three terms, or all of them.
    """

    def __init__(
        self,
        weights: tuple[float, float, float] = (1.0, 1.0, 1.0),
        margin: float = 1.0,
        absolute: bool = True,
        w: float = 10.0,
        combined: Loss | None = None,
        in_turn: bool = True,
    ) -> None:
        super().__init__()
        if combined is None and not any(weights):
            raise ValueError("The loss has no term: give a weight above 0, or combined=.")
        self.weights, self.margin, self.in_turn = weights, margin, in_turn
        self.er, self.ef = MarginLoss(margin, absolute), BinaryCrossEntropyLoss(w)
        self.combined, self.filtered = combined, combined is None or combined.filtered
        self.batches = torch.nn.Buffer(torch.tensor(0))

    def forward(self, head: Head, x: Tensor, facts: OpenFacts, batch: ContrastiveBatch) -> Tensor:
        if not isinstance(head, CoRelatE):
            raise TypeError(f"JointLoss needs a CoRelatE head, not {type(head).__name__}.")
        terms = head.correlations(x, facts)
        losses = (
            lambda: self.er.contrast(terms.er, batch),
            lambda: self.ef.contrast(terms.ef, batch),
            lambda: self._fact_relation(head, terms.fact, facts),
        )
        active = [pair for pair in zip(self.weights, losses, strict=True) if pair[0]]
        if self.in_turn and active:
            active = [active[int(self.batches) % len(active)]]
            self.batches.add_(1)
        total = sum((weight * loss() for weight, loss in active), head.penalty(x, facts))
        if self.combined is not None:
            total = total + self.combined.contrast(head.combine(terms), batch)
        return total

    def _fact_relation(self, head: CoRelatE, fact: Tensor, facts: OpenFacts) -> Tensor:
        """Equations 17 to 20, with one other relation and one other role per fact."""
        relation, role = facts.relation, facts.open_role
        if (num_relations := head.relation.num_embeddings) == 1:
            return fact.new_zeros(())
        gap = vecdot(fact, head.relation(relation) - head.relation(_other(relation, num_relations)))
        m, d = head.diagonal(role).mean(1), head.er.weight.weight.mean(1)
        own, other = ((m - d.index_select(0, r)).abs() for r in (role, _other(role, len(d))))
        return ((self.margin - gap).relu() + (self.margin + own - other).relu()).mean()


def _other(ids: Tensor, count: int) -> Tensor:
    """For each id, a uniform draw among the others."""
    return (ids + torch.randint_like(ids, 1, count)) % count
