"""The scores of all candidates for open slots: what is ranked, and what is predicted."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, KnownAnswers, Vocabulary
from torch_nary.loader import QueryLoader
from torch_nary.nn import Head
from torch_nary.ops import Candidates, cpu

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
        x: The vectors of all of the vocabulary's entities.
        vocabulary: That of the facts to score.
        rescore: What the head's scores pass through, if anything.
    """

    @torch.no_grad()
    def __init__(
        self, head: Head, x: Tensor, vocabulary: Vocabulary, rescore: Rescore | None = None
    ) -> None:
        self._head, self._x, self._rescore = head, x, rescore
        self._by_type = [Candidates(head.candidates(x[ids])) for ids in vocabulary.candidates]

    @torch.no_grad()
    def __call__(
        self, kb: KnowledgeBase, slots: np.ndarray, known: KnownAnswers | None = None
    ) -> Iterator[Scored]:
        """Opens each of ``slots``. Each batch's scores may overwrite the last one's."""
        x, column = self._x, kb.vocabulary.column
        space = x.new_empty(0)
        for batch in QueryLoader(kb, x.device).batches(slots):
            query = self._head.query(x.index_select(0, batch.entity), batch.facts)
            candidates = self._by_type[batch.type]
            shape = torch.Size([len(batch.slots), len(candidates)])
            space = space if len(space) >= shape.numel() else cpu.empty(x, shape.numel())
            scores = candidates.score(query, out=space[: shape.numel()].view(shape))
            if self._rescore:
                scores = self._rescore(kb, batch.slots, scores)
            row, true = known.others(kb, batch.slots) if known else np.empty((2, 0), np.int64)
            answer, skip = column[kb.entity[batch.slots]], np.stack([row, column[true]])
            ids = (torch.from_numpy(array).to(scores.device) for array in (answer, skip))
            yield Scored(batch.slots, scores, *ids)
