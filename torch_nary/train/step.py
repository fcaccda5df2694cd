"""One training step on facts: their queries, negatives, loss and gradient."""

import math
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.loader import Batch, Sample, slot_batches
from torch_nary.loader.epochs import OpenSlotSampler, epoch_order, epoch_size, fact_weights
from torch_nary.loader.negatives import OwnNegatives, SharedNegatives, with_pooled_types
from torch_nary.nn import ContrastiveBatch, Model, OpenFacts
from torch_nary.nn.slots import KeyedFacts
from torch_nary.ops import Shard, TableRows, cpu, cuda
from torch_nary.train.cuda_graphs import CudaGraphCache, can_replay
from torch_nary.train.encoder_runner import Renumbering, runner_for
from torch_nary.train.settings import Settings

_EQUAL = np.empty(0, np.float32)
_POOL = 512  # The most entities of several columns whose queries share a batch.


class Step:
    """Supervises slots of some facts, with those facts hidden from the encoder's graph.

    Several processes draw the same queries and negatives, and each scores its share of them.
    """

    def __init__(
        self,
        model: Model,
        kb: KnowledgeBase,
        settings: Settings,
        rng: np.random.Generator,
        shard: Shard | None = None,
    ) -> None:
        self._model, self._kb, self._settings, self._shard = model, kb, settings, shard or Shard()
        self._device = next(model.parameters()).device
        self.vectors = runner_for(model.encoder, kb, settings, self._shard)
        self._renumber = Renumbering(kb.num_entities) if self.vectors.local else None
        self._opener = OpenSlotSampler(kb, settings.open_slots, rng)
        self._weight = fact_weights(kb) if settings.weigh_facts else None
        count, filtered = settings.negatives, settings.filter_negatives and model.loss.filtered
        filtered &= not kb.is_table  # There, a value's rivals are the other rows' values.
        if settings.pool_types:
            self._kb = kb = with_pooled_types(kb, min(count or _POOL, _POOL))
        self._sampler = (
            SharedNegatives(kb, count, filtered, rng, settings.hard_negatives)
            if settings.shared_negatives or count is None
            else OwnNegatives(kb, count, filtered, rng)
        )
        self.table, steps, size = self.vectors.table, settings.passes, epoch_size(kb)
        if self.vectors.local or not model.encoder.uses_graph:
            steps = max(steps, math.ceil(size / settings.batch_size))
        self.per_epoch = min(steps, size)
        self._bfloat16 = settings.bfloat16 and _has_bfloat16(self._device)
        self._replay = None
        if cuda.compiled_for(next(model.parameters())) and not self._bfloat16 and can_replay(model):
            self._replay = CudaGraphCache([*model.head.parameters(), *model.loss.parameters()])

    def order(self, rng: np.random.Generator) -> np.ndarray:
        """The facts of an epoch."""
        return epoch_order(self._kb, rng)

    def release(self) -> None:
        """Leaves the encoder as it was found, but for its values."""
        self.vectors.release()

    def __call__(self, facts: np.ndarray, step: int = 0) -> Tensor:
        """Sets the gradient of this process's share of the mean loss, and returns that share."""
        kb, slots = self._kb, self._opener(facts, step)
        batches: Iterable[tuple[np.ndarray, Batch, Sample]] = self._batches(slots)
        ids = np.arange(0)
        if self._renumber:
            batches = list(batches)
            named = [kb.entity[kb.slots_of(kb.fact[group])] for group, _, _ in batches]
            ids = self._renumber.distinct([ids, *named, *(s.entity for _, _, s in batches)])
            with self._autocast():
                rows = self.vectors.open(ids, facts, step)
        else:
            rows = self.vectors.open(ids, facts, step)

        mean = 1 if self._weight is None else self._weight[kb.fact[slots]].mean()
        total = torch.zeros((), device=self._device)
        # Each batch goes backward at once, as far as the entity vectors, and frees its scores.
        # The encoder then goes backward once for all of them.
        for group, batch, sample in batches:
            importance = _EQUAL if self._weight is None else self._weight[kb.fact[group]] / mean
            total += self._descend(rows, batch, sample, importance, len(group) / len(slots))
        self.vectors.close(rows)
        return total

    def _batches(self, slots: np.ndarray) -> Iterator[tuple[np.ndarray, Batch, Sample]]:
        settings, shard = self._settings, self._shard
        for group, kind in slot_batches(self._kb, slots, settings.negatives):
            sample = self._sampler(group, kind).share(shard.index, shard.count)
            if len(group := group[shard.own]):
                batch = Batch.of(QueryBatch.of_slots(self._kb, group), self._model.head)
                share = settings.partial_queries
                yield group, batch.drop_slots(share) if share else batch, sample

    def _descend(
        self, rows: TableRows, batch: Batch, sample: Sample, importance: np.ndarray, share: float
    ) -> Tensor:
        """Takes a batch forward and backward, and gives its ``share`` of the loss."""
        true, others = batch.answer.numpy(), sample.entity
        others = others if others.ndim == 1 else np.column_stack([true, others])
        ids = map(self._renumber or np.asarray, (batch.entity.numpy(), true, others))
        skip = _padded(sample.skip) if self._replay else sample.skip
        inputs: list[Any] = [
            *map(torch.from_numpy, (*ids, skip, sample.weight, importance)),
            *batch.facts,
            *(() if batch.key is None else [batch.key]),
        ]
        if self._replay and (fixed := self.vectors.lasting(rows)):
            places = (t.data_ptr() for t in (fixed.table, fixed.grad) if t is not None)
            key = (share, self._model.training, *places)
            loss = self._replay(partial(self._loss, fixed, share), inputs, rows.table, key)
            if loss is not None:
                return loss
        loss = self._loss(rows, share, *(t.to(self._device, non_blocking=True) for t in inputs))
        loss.backward()
        return loss.detach()

    def _loss(self, rows: TableRows, share: float, *inputs: Tensor) -> Tensor:
        head, (visible, answer, others, skip, weight, importance, *facts) = self._model.head, inputs
        batch = ContrastiveBatch(
            head.candidates(rows.take(answer)),
            head.candidates(rows.take(others)) if others.dim() == 1 else head.picks(rows, others),
            skip,
            weight,
            importance if len(importance) else None,
        )
        opened = KeyedFacts.of(OpenFacts(*facts[:4]), facts[4] if head.keyed else None)
        with self._autocast():
            return share * self._model.loss(head, rows.take(visible), opened, batch)

    def _autocast(self) -> AbstractContextManager[Any]:
        return (
            torch.autocast(self._device.type, torch.bfloat16) if self._bfloat16 else nullcontext()
        )


def _padded(skip: np.ndarray) -> np.ndarray:
    """The pairs, repeated up to one of a few lengths, so that a recorded batch fits many."""
    length = 16 ** -(-skip.shape[1].bit_length() // 4)
    return skip.take(np.arange(length), 1, mode="wrap") if skip.size else skip


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and cpu.supports("avx512bf16")
