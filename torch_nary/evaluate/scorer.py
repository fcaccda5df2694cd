"""Scorers give the candidates of queries their scores, which are then ranked or predicted from."""

import threading
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, KnownAnswers, QueryBatch, Vocabulary
from torch_nary.data.fixed_negatives import FixedNegativesSplit
from torch_nary.loader import Batch, query_batches, slot_batches
from torch_nary.nn import Head, Query
from torch_nary.ops import Candidates, Shard, TableRows, checked
from torch_nary.ops.cpu.indexing import columns_in_runs


class Scored(NamedTuple):
    """A batch of ``queries``, their ``place`` among all that were asked, and their ``scores``."""

    place: np.ndarray
    queries: QueryBatch
    scores: Tensor


class Scorer:
    """Scores the entities of an open role's type, in the order of ``vocabulary.candidates``.

    A subclass defines :meth:`scores`. The other methods cut queries into batches for it.
    """

    vocabulary: Vocabulary
    device = torch.device("cpu")
    shard = Shard()

    def scores(self, queries: QueryBatch) -> Tensor:
        """``[queries, candidates]``, for queries whose answers are all of one type.

        The caller may change the result, and this thread's next call may overwrite it.
        """
        raise NotImplementedError

    def __call__(self, queries: QueryBatch) -> Iterator[Scored]:
        """Scores queries of any types, a batch at a time."""
        for place, _ in query_batches(queries, size=self._batch_scale):
            batch = queries if len(queries) == 1 else queries.select(place)
            yield Scored(place, batch, self.scores(batch))

    def of_slots(self, kb: KnowledgeBase, slots: np.ndarray) -> Iterator[Scored]:
        """Scores the queries that open these slots. A batch's ``place`` is its slots."""
        for opened, queries in self._opened(kb, slots):
            yield Scored(opened, queries, self.scores(queries))

    def score_fixed_negatives(
        self, kb: FixedNegativesSplit, slots: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Batches of ``slots``, and the scores of their ``candidates``, whole in every process."""
        for opened, _, scores in self.of_slots(kb, slots):
            columns = torch.from_numpy(kb.vocabulary.column[kb.candidates(opened)])
            yield opened, scores.gather(1, columns.to(scores.device))

    def columns(self, queries: QueryBatch, known: KnownAnswers | None) -> tuple[Tensor, Tensor]:
        """Each answer's column in the scores, and the (query, column) of other known answers."""
        skip = np.empty((2, 0), np.int64)
        if known:
            skip = columns_in_runs(*known.runs(queries.key), self._column, queries.answer)
        answer = torch.from_numpy(self._column[queries.answer])
        return answer.to(self.device), torch.from_numpy(skip).to(self.device)

    def _opened(
        self, kb: KnowledgeBase, slots: np.ndarray, negatives: int | None = None
    ) -> Iterator[tuple[np.ndarray, QueryBatch]]:
        for opened, _ in slot_batches(kb, slots, negatives, self._batch_scale):
            yield opened, QueryBatch.of_slots(kb, opened)

    @property
    def _batch_scale(self) -> int:
        return 1 if self.device.type == "cpu" else 8  # A GPU waits for each launch.

    @cached_property
    def _column(self) -> np.ndarray:
        """Each entity's column in this process's scores, or −1 if another process has it."""
        column = np.full(len(self.vocabulary.entities), -1)
        for ids in map(self._own, self.vocabulary.candidates):
            column[ids] = np.arange(len(ids))
        return column

    def _own(self, ids: np.ndarray) -> np.ndarray:
        return ids[ids % self.shard.count == self.shard.index]


class EmbeddingScorer(Scorer):
    """Scores with a head on entity vectors.

    Args:
        head: The head, in evaluation mode.
        x: The vectors of all of the vocabulary's entities, or of those that ``shard`` owns.
        vocabulary: That of the facts to score.
        shard: This process, if several are each to score their own entities.
        keys: For a scorer of one set of facts: a key per fact, in place of its queries' own.
    """

    def __init__(
        self,
        head: Head,
        x: Tensor,
        vocabulary: Vocabulary,
        shard: Shard | None = None,
        keys: np.ndarray | None = None,
    ) -> None:
        self._head, self._x, self.vocabulary = head, x.detach(), vocabulary
        self.device, self.shard, self._keys = x.device, shard or Shard(), keys
        self._shared: dict[int, Candidates] = {}
        self._local = threading.local()

    @torch.no_grad()
    def scores(self, queries: QueryBatch) -> Tensor:
        batch = self._batch(queries.with_nearest_values())
        return self._candidates(int(queries.type[0])).score(self._query(batch))

    @torch.no_grad()
    def score_fixed_negatives(
        self, kb: FixedNegativesSplit, slots: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        for opened, queries in self._opened(kb, slots, kb.negatives.shape[1]):
            index = self.shard.local(torch.from_numpy(kb.candidates(opened)).to(self.device))
            query = self._query(self._batch(queries))
            scores = query.score_all(self._head.picks(TableRows(self._x), index))
            yield opened, self.shard.sum(scores.masked_fill_(index < 0, 0))

    @torch.no_grad()
    def fact_scores(self, kb: KnowledgeBase) -> np.ndarray:
        """Each fact's score: the mean of its slots' queries."""

        def own(batch: Batch) -> Tensor:
            answer = self._head.candidates(self.shard.read(self._x, batch.answer))
            return self._query(batch).score_each(answer)

        return checked(self._mean(kb, own)).numpy()

    @torch.no_grad()
    def fact_vectors(self, kb: KnowledgeBase) -> Tensor:
        """``[F, dim]``: the mean of the vectors that the head gives a fact's queries."""
        head, read = self._head, self.shard.read
        return self._mean(kb, lambda b: head.fact_vectors(read(self._x, b.entity), b.facts))

    def _mean(self, kb: KnowledgeBase, value: Callable[[Batch], Tensor]) -> Tensor:
        total = torch.zeros(0)
        for _, queries in self._opened(kb, np.arange(len(kb.entity)), 1):
            values, fact = value(self._batch(queries)).cpu(), queries.fact
            total = total if len(total) else values.new_zeros(len(kb), *values.shape[1:])
            share = values.transpose(0, -1) / torch.from_numpy(kb.arity[fact])
            total.index_add_(0, torch.from_numpy(fact), share.transpose(0, -1))
        return total

    def _batch(self, queries: QueryBatch) -> Batch:
        queries = queries if self._keys is None else replace(queries, key=self._keys[queries.fact])
        return Batch.of(queries, self._head, self.device)

    def _query(self, batch: Batch) -> Query:
        return self._head.query(self.shard.read(self._x, batch.entity), batch.facts)

    def _candidates(self, kind: int) -> Candidates:
        """A type's candidates. Threads share their vectors, but not the buffer for their scores."""
        if kind not in self._shared:
            rows = self._own(self.vocabulary.candidates[kind]) // self.shard.count
            whole = len(rows) == len(self._x)
            x = (
                self._x
                if whole
                else self._x.index_select(0, torch.from_numpy(rows).to(self.device))
            )
            self._shared[kind] = Candidates(self._head.candidates(x))
        return vars(self._local).setdefault(str(kind), copy(self._shared[kind]))
