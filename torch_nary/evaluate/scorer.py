"""The scores of all candidates for open slots: what is ranked, and what is predicted."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, KnownAnswers, Vocabulary
from torch_nary.data.contest import Contest
from torch_nary.loader import Batch, QueryLoader
from torch_nary.nn import Head, Query
from torch_nary.ops import Candidates, Rows, Shard, checked
from torch_nary.ops.cpu.indexing import columns_in_runs

Rescore = Callable[[KnowledgeBase, np.ndarray, Tensor], Tensor]
"""Takes facts, their open slots and the head's scores, and gives better scores."""


class Scored(NamedTuple):
    """A batch of open ``slots``: their scores, their answers' columns, and other true answers."""

    slots: np.ndarray
    scores: Tensor
    answer: Tensor
    skip: Tensor


class Scorer:
    """Scores the entities of an open role's type, in the order of ``vocabulary.candidates``.

    Args:
        head: The head, in evaluation mode.
        x: The vectors of all of the vocabulary's entities, or of those that ``shard`` owns.
        vocabulary: That of the facts to score.
        rescore: What the head's scores pass through, if anything.
        shard: This process, if several are each to score their own entities.
        keys: For a scorer of one set of facts, see :class:`~torch_nary.loader.QueryLoader`.
    """

    def __init__(
        self,
        head: Head,
        x: Tensor,
        vocabulary: Vocabulary,
        rescore: Rescore | None = None,
        shard: Shard | None = None,
        keys: np.ndarray | None = None,
    ) -> None:
        self._head, self._x, self._words, self._rescore = head, x.detach(), vocabulary, rescore
        self.shard, self._keys = shard or Shard(), keys

    @torch.no_grad()
    def __call__(
        self, kb: KnowledgeBase, slots: np.ndarray, known: KnownAnswers | None = None
    ) -> Iterator[Scored]:
        """Opens each of ``slots``. Each batch's scores may overwrite the last one's."""
        by_type, column = self._candidates
        for batch in self._loader(kb).batches(slots):
            scores = by_type[batch.type].score(self._query(batch))
            if self._rescore:
                scores = self._rescore(kb, batch.slots, scores)
            answer, skip = kb.entity[batch.slots], np.empty((2, 0), np.int64)
            if known:
                skip = columns_in_runs(*known.runs(kb, batch.slots), column, answer)
            ids = (torch.from_numpy(a).to(scores.device) for a in (column[answer], skip))
            yield Scored(batch.slots, scores, *ids)

    @torch.no_grad()
    def contests(self, kb: Contest, slots: np.ndarray) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Batches of ``slots``, and the scores of their ``contenders``, whole in every process."""
        x, shard = self._x, self.shard
        if self._rescore:
            for opened, scores, *_ in self(kb, slots):
                columns = torch.from_numpy(kb.vocabulary.column[kb.contenders(opened)])
                yield opened, scores.gather(1, columns.to(scores.device))
            return
        for batch in self._loader(kb).batches(slots, kb.negatives.shape[1]):
            index = shard.local(torch.from_numpy(kb.contenders(batch.slots)).to(x.device))
            scores = self._query(batch).score_all(self._head.picks(Rows(x), index))
            yield batch.slots, shard.sum(scores.masked_fill_(index < 0, 0))

    @torch.no_grad()
    def fact_scores(self, kb: KnowledgeBase) -> np.ndarray:
        """Each fact's score under the head alone: the mean of its slots' queries."""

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
        for batch in self._loader(kb).batches(np.arange(len(kb.entity)), 1):
            values, fact = value(batch).cpu(), kb.fact[batch.slots]
            total = total if len(total) else values.new_zeros(len(kb), *values.shape[1:])
            share = values.transpose(0, -1) / torch.from_numpy(kb.arity[fact])
            total.index_add_(0, torch.from_numpy(fact), share.transpose(0, -1))
        return total

    def _loader(self, kb: KnowledgeBase) -> QueryLoader:
        return QueryLoader(kb, self._x.device, self._keys)

    def _query(self, batch: Batch) -> Query:
        return self._head.query(self.shard.read(self._x, batch.entity), batch.facts)

    @cached_property
    def _candidates(self) -> tuple[list[Candidates], np.ndarray]:
        """This process's candidates by type, and each entity's column there, or −1."""
        by_type, column = [], np.full(len(self._words.entities), -1)
        for ids in self._words.candidates:
            ids = ids[ids % self.shard.count == self.shard.index]
            column[ids] = np.arange(len(ids))
            rows = torch.from_numpy(ids // self.shard.count).to(self._x.device)
            x = self._x if len(rows) == len(self._x) else self._x.index_select(0, rows)
            by_type.append(Candidates(self._head.candidates(x)))
        return by_type, column
