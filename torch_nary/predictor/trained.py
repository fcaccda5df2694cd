"""What training left, and what follows from that alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.evaluate import Scorer, fit_scale
from torch_nary.evidence import Evidence
from torch_nary.nn import Model


@dataclass(frozen=True, eq=False)
class Trained:
    """The fields are those of a ``Predictor``. The rest is worked out on first use."""

    model: Model
    evidence: Evidence | None
    train: KnowledgeBase
    valid: KnowledgeBase
    record: dict[str, Any]

    @cached_property
    @torch.no_grad()
    def vectors(self) -> Tensor:
        return self.model.vectors(self.train.to_hetero_data)

    @cached_property
    def scale(self) -> float:
        """The factor of the head's scores under which their softmax best fits held-out facts."""
        if self.evidence:
            return self.evidence.scale
        if "scale" in self.record:
            return float(self.record["scale"])
        if not len(self.valid):
            return float(getattr(self.model.loss, "scale", 1))
        scorer = Scorer(self.model.head, self.vectors, self.train.vocabulary)
        return fit_scale(scorer, self.valid, KnownAnswers(self.train, self.valid, asked=self.valid))
