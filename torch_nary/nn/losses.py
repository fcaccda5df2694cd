"""Losses, which contrast the score of each query's answer with those of its negatives."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from torch_nary.nn.configurable import ConfigurableModule
from torch_nary.nn.heads.bilinear import AutoSF
from torch_nary.nn.heads.head import Head
from torch_nary.nn.slots import OpenFacts
from torch_nary.ops import PerQueryCandidates, Query, logsumexp_and_mean

_NEVER = -1e9  # The score of a skipped negative. Finite, so that a row of them stays a number.


class ContrastiveBatch(NamedTuple):
    """The answers of ``B`` queries and ``K`` negatives for each.

    Attributes:
        answer: ``[B, dim]``, each answer's vector.
        negative: ``[K, dim]``, the vectors of negatives that all share. Or else each query's own
            ``1 + K`` candidates, of which its answer is the first.
        skip: ``[2, P]``, the distinct (query, negative) pairs that are in fact true.
        weight: ``[K]``, how many entities each negative stands for. 1 if they are all there.
        importance: ``[B]``, the queries' weights in the loss, if they differ. Their mean is 1.
    """

    answer: Tensor
    negative: Tensor | PerQueryCandidates
    skip: Tensor
    weight: Tensor
    importance: Tensor | None = None

    def without_true(self, negative: Tensor) -> Tensor:
        """The scores ``[B, K]``, with the skipped ones too low to count."""
        if not self.skip.numel():
            return negative
        return negative.index_put(tuple(self.skip), negative.new_full((), _NEVER))

    def mean(self, values: Tensor) -> Tensor:
        """The row means of ``[B, K]`` values that are zero where skipped."""
        if not self.skip.numel():
            return values.mean(1)
        count = values.size(1) - torch.bincount(self.skip[0], minlength=len(values))
        return values.sum(1) / count.clamp(min=1)


class Loss(ConfigurableModule):
    """The mean of a cost per query, plus the head's penalty."""

    filtered = True
    """Whether a negative that makes a training fact is skipped."""

    def cost(self, positive: Tensor, negative: Tensor, batch: ContrastiveBatch) -> Tensor:
        """Each query's cost, from its answer's score ``[B]`` and its negatives' ``[B, K]``."""
        raise NotImplementedError

    def contrast(self, query: Query, batch: ContrastiveBatch) -> Tensor:
        """The mean cost of a batch of queries."""
        negative = query.score_all(batch.negative)
        if isinstance(batch.negative, PerQueryCandidates):
            first, negative = negative.split([1, negative.size(1) - 1], 1)
            positive = first.squeeze(1)
        else:
            positive = query.score_each(batch.answer)
        cost = self.cost(positive, negative, batch)
        return (cost if batch.importance is None else cost * batch.importance).mean()

    def forward(self, head: Head, x: Tensor, facts: OpenFacts, batch: ContrastiveBatch) -> Tensor:
        """The loss of ``head`` on a batch. ``batch`` holds vectors from ``head.candidates``."""
        return self.contrast(head.query(x, facts), batch) + head.penalty(x, facts)


class SoftmaxLoss(Loss):
    """Cross-entropy over all entities, or its estimate from a sample of them.

    Args:
        smoothing: The share of the target that is spread evenly over all entities.
        scale: The factor of the scores: an inverse temperature.
    """

    filtered = False  # A query's true answers share its probability.
    replayable = True

    def __init__(self, smoothing: float = 0.0, scale: float = 1.0) -> None:
        super().__init__()
        self.smoothing, self.scale = smoothing, scale

    def contrast(self, query: Query, batch: ContrastiveBatch) -> Tensor:
        return super().contrast(self.scale * query, batch)

    def cost(self, positive: Tensor, negative: Tensor, batch: ContrastiveBatch) -> Tensor:
        rest, mean = logsumexp_and_mean(negative, batch.skip, batch.weight)
        positive = positive.to(rest)
        return torch.logaddexp(positive, rest) - positive.lerp(mean, self.smoothing)


class MarginLoss(Loss):
    """A hinge on each negative.

    Args:
        margin: The margin ``c``.
        absolute: With false, the cost is ``[c − s⁺ + s⁻]₊``. With true, for scores that are
            negated distances, it is ``−s⁺ + [c + s⁻]₊``: answers at 0, negatives beyond ``c``.
    """

    def __init__(self, margin: float = 1.0, absolute: bool = False) -> None:
        super().__init__()
        self.margin, self.absolute = margin, absolute

    def cost(self, positive: Tensor, negative: Tensor, batch: ContrastiveBatch) -> Tensor:
        violation = self.margin + batch.without_true(negative)
        if self.absolute:
            return batch.mean(violation.relu()) - positive
        return batch.mean((violation - positive[:, None]).relu())


class BinaryCrossEntropyLoss(Loss):
    """The mean logistic loss over an answer and ``w`` negatives.

    Args:
        w: How many negatives weigh against an answer. Their loss is averaged over all of the
            sampled ones, so the sample's size changes only the noise.
    """

    def __init__(self, w: float = 10.0) -> None:
        super().__init__()
        self.w = w

    def cost(self, positive: Tensor, negative: Tensor, batch: ContrastiveBatch) -> Tensor:
        negatives = self.w * batch.mean(F.softplus(batch.without_true(negative)))
        return (F.softplus(-positive) + negatives) / (1 + self.w)


class SelfAdversarialLoss(Loss):
    """The logistic loss, with each negative weighted by how much the model believes it.

    Args:
        alpha: The inverse temperature of the weights. With 0 they are equal.
    """

    replayable = True

    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = alpha

    def cost(self, positive: Tensor, negative: Tensor, batch: ContrastiveBatch) -> Tensor:
        weight = batch.without_true(self.alpha * negative.detach()).softmax(1)
        negatives = (weight * F.softplus(batch.without_true(negative))).sum(1)
        return (F.softplus(-positive) + negatives) / 2


class RelationPredictionLoss(Loss):
    """The loss of Chen et al. (2021): entities are predicted, and so is the relation of each pair.

    Args:
        weight: The weight of the cross-entropy over relations.
        entities: The loss over entities. By default, softmax cross-entropy.
    """

    replayable = True

    def __init__(self, weight: float = 1.0, entities: Loss | None = None) -> None:
        super().__init__()
        self.weight, self.entities = weight, SoftmaxLoss() if entities is None else entities
        self.filtered = self.entities.filtered

    def forward(self, head: Head, x: Tensor, facts: OpenFacts, batch: ContrastiveBatch) -> Tensor:
        if not isinstance(head, AutoSF):
            raise TypeError(
                f"This loss needs an AutoSF or ComplEx head, not {type(head).__name__}."
            )
        entities, forward = self.entities(head, x, facts, batch), facts.open_role % 2 == 1
        scores = head.relation_scores(x, batch.answer, forward)
        return entities + self.weight * F.cross_entropy(scores, head.row(facts.relation, forward))
