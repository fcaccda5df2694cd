"""The gradient of one share of the training facts."""

import numpy as np
import torch

from torch_nary.data import KnowledgeBase
from torch_nary.loader import NegativeSampler, QueryLoader
from torch_nary.nn import Model, Rivals
from torch_nary.ops import cpu
from torch_nary.train.settings import Settings

_SCORES = 7 << 20  # Scores per batch: under 32 MB, the largest block that glibc recycles.


class Step:
    """Supervises every slot of some facts, with those facts hidden from the encoder's graph."""

    def __init__(
        self, model: Model, kb: KnowledgeBase, settings: Settings, rng: np.random.Generator
    ) -> None:
        self._model, self._kb, self._settings = model, kb, settings
        self._device = next(model.parameters()).device
        self.graph = kb.to_hetero_data().to(self._device) if model.encoder.uses_graph else None
        self._loader = QueryLoader(kb, self._device)
        self._sampler = NegativeSampler(
            kb, settings.negatives, model.loss.filtered, rng, settings.hard_negatives
        )
        self._bfloat16 = settings.bfloat16 and _has_bfloat16(self._device)

    def __call__(self, facts: np.ndarray) -> float:
        """Adds the gradient of the mean loss of ``facts`` to the model's, and returns that loss."""
        head, settings = self._model.head, self._settings
        x = self._model.encoder(self.graph, torch.from_numpy(facts).to(self._device))
        grad = cpu.empty(x, *x.shape).zero_()
        slots = self._kb.slots_of(facts)
        total = x.new_zeros(())
        # Each batch goes backward at once, as far as the entity vectors, and frees its scores.
        # The encoder then goes backward once for all of them.
        for batch in self._loader.batches(slots, settings.negatives, _SCORES):
            if settings.partial_queries:
                batch = batch.thinned(settings.partial_queries)
            sample = self._sampler(batch)
            ids = (batch.entity, batch.answer, sample.entity)
            rows = [x.detach().index_select(0, index).requires_grad_() for index in ids]
            visible, answer, negative = rows
            rivals = Rivals(
                head.candidates(answer), head.candidates(negative), sample.skip, sample.weight
            )
            with torch.autocast(self._device.type, torch.bfloat16, self._bfloat16):
                loss = self._model.loss(head, visible, batch.facts, rivals)
            loss = loss * (len(batch.slots) / len(slots))
            loss.backward()
            total += loss.detach()
            for index, leaf in zip(ids, rows, strict=True):
                if leaf.grad is not None:
                    grad.index_add_(0, index, leaf.grad)
        if x.requires_grad:
            x.backward(grad)
        return total.item()


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and cpu.supports("avx512bf16")
