"""Early stopping: validating during training, and keeping the best weights."""

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.data.fixed_negatives import FixedNegativesSplit
from torch_nary.evaluate import EmbeddingScorer, rank_slots, summarize
from torch_nary.nn import Model
from torch_nary.train.encoder_runner import EncoderRunner

_FACTS = 3000  # Validation ranks a fixed sample of at most this many facts,
_WITH_NEGATIVES = 50_000  # or of this many that bring their own few negatives.
_WHOLE_FACTS = 250_000  # Facts times entities, for a head that scores each pair as a whole fact.
_VISIBLE = 300_000  # About the most visible slots of their queries, which bounds wide tables.


class EarlyStopping:
    """The weights with the highest valid MRR so far, and the validations since."""

    def __init__(
        self, model: Model, kb: KnowledgeBase, valid: KnowledgeBase, vectors: EncoderRunner
    ):
        self._model, self._vectors = model, vectors
        order = np.random.default_rng(0).permutation(len(valid))
        fixed = isinstance(valid, FixedNegativesSplit)
        order = order[: 1 + (valid.arity[order] ** 2).cumsum().searchsorted(_VISIBLE)]
        if model.head.scores_whole_facts and not fixed:
            order = order[: max(_WHOLE_FACTS // kb.num_entities, 20)]
        self._sample = valid.select(order[: _WITH_NEGATIVES if fixed else _FACTS])
        raw = fixed or kb.rows_recur  # Then a known answer is a good one.
        self._known = None if raw else KnownAnswers(kb, valid, asked=self._sample)
        self.mrr, self.misses = 0.0, 0
        self.weights: dict[str, Tensor] = {}

    @torch.no_grad()
    def validate(self, last: bool) -> float:
        """The model's MRR now. After the ``last`` validation, the model has the best weights."""
        model, sample, vectors = self._model, self._sample, self._vectors
        scorer = EmbeddingScorer(model.head, vectors.own(), sample.vocabulary, shard=vectors.shard)
        mrr = summarize(rank_slots(scorer, sample, self._known), sample.count[sample.fact])["mrr"]
        self.misses = 0 if mrr > self.mrr else self.misses + 1
        if mrr >= self.mrr:
            self.mrr, self.weights = mrr, {}  # The old copy goes first: a table can be large.
            if not last:
                self.weights = {k: v.to("cpu", copy=True) for k, v in model.state_dict().items()}
        return mrr

    def restore(self) -> None:
        """Gives the model the best weights, unless it has them."""
        if self.weights:
            self._model.load_state_dict(self.weights)
            self.weights = {}
