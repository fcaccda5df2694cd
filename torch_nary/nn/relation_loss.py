"""Relation prediction as a second loss."""

import torch.nn.functional as F
from torch import Tensor

from torch_nary.nn.heads.bilinear import AutoSF
from torch_nary.nn.heads.head import Head
from torch_nary.nn.losses import Loss, Rivals, SoftmaxLoss
from torch_nary.nn.slots import OpenFacts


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

    def forward(self, head: Head, x: Tensor, facts: OpenFacts, rivals: Rivals) -> Tensor:
        if not isinstance(head, AutoSF):
            raise TypeError(
                f"This loss needs an AutoSF or ComplEx head, not {type(head).__name__}."
            )
        entities, forward = self.entities(head, x, facts, rivals), facts.open_role % 2 == 1
        scores = head.relation_scores(x, rivals.answer, forward)
        return entities + self.weight * F.cross_entropy(scores, head.row(facts.relation, forward))
