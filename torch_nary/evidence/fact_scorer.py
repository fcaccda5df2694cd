"""The base class of the scorers that a panel weighs in with a head's scores."""

import numpy as np
from torch import Tensor
from torch.nn import Module

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.evidence.indexes import Indexes


class FactScorer(Module):
    """Scores candidates from the facts of a context. Its state dict is saved with the model."""

    def __init__(self, kb: KnowledgeBase) -> None:
        """Sizes its weights for the vocabulary of the training facts."""
        super().__init__()

    @staticmethod
    def suits(kb: KnowledgeBase) -> bool:
        """Whether a model with evidence takes it for these training facts."""
        return True

    def fit(self, facts: Indexes, rng: np.random.Generator) -> None:
        """Learns from some facts: once for each trial, and last from all training facts."""

    def forward(self, facts: Indexes, queries: QueryBatch) -> Tensor:
        """Finite scores, as :meth:`torch_nary.evaluate.Scorer.scores` gives them, on the CPU."""
        raise NotImplementedError
