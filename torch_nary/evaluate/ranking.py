"""The rank of each slot's entity among the candidates for its role."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, KnownAnswers, Vocabulary
from torch_nary.loader import QueryLoader
from torch_nary.nn import Head
from torch_nary.ops import Candidates, cpu, rank


class Scored(NamedTuple):
    """A batch of open ``slots``: their scores, their answers' columns, and other true answers."""

    slots: np.ndarray
    scores: Tensor
    answer: Tensor
    skip: Tensor


@torch.no_grad()
def candidates_by_type(head: Head, x: Tensor, vocabulary: Vocabulary) -> list[Candidates]:
    """Each type's entities, in the order of ``vocabulary.candidates``, ready to be scored."""
    return [Candidates(head.candidates(x[entities])) for entities in vocabulary.candidates]


@torch.no_grad()
def score_slots(
    head: Head, x: Tensor, kb: KnowledgeBase, known: KnownAnswers | None, slots: np.ndarray
) -> Iterator[Scored]:
    """Opens each of ``slots``, and scores all entities of its role's type.

    Each batch's scores overwrite the last one's.
    """
    candidates = kb.vocabulary.candidates
    column = np.empty(kb.num_entities, np.int64)
    for entities in candidates:
        column[entities] = np.arange(len(entities))

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(x.device)

    by_type = candidates_by_type(head, x, kb.vocabulary)
    space = x.new_empty(0)
    for batch in QueryLoader(kb, x.device).batches(slots):
        query = head.query(x.index_select(0, batch.entity), batch.facts)
        shape = torch.Size([len(batch.slots), len(by_type[batch.type])])
        space = space if len(space) >= shape.numel() else cpu.empty(x, shape.numel())
        scores = by_type[batch.type].score(query, out=space[: shape.numel()].view(shape))
        row, true = known.others(kb, batch.slots) if known else np.empty((2, 0), np.int64)
        answer, skip = column[kb.entity[batch.slots]], np.stack([row, column[true]])
        yield Scored(batch.slots, scores, tensor(answer), tensor(skip))


def rank_slots(
    head: Head,
    x: Tensor,
    kb: KnowledgeBase,
    known: KnownAnswers | None,
    scorable: np.ndarray | None = None,
) -> np.ndarray:
    """Opens every slot of ``kb`` in turn, and ranks its entity. Ties take their mean rank.

    Args:
        head: The head, in evaluation mode.
        x: The vectors of all of the vocabulary's entities.
        kb: The facts to rank.
        known: The true answers that do not compete, or ``None`` for raw ranks.
        scorable: A mask of the facts that the head can score. In others, all candidates tie.
    """
    ranks = np.empty(len(kb.entity))
    can_score = np.ones(len(ranks), bool) if scorable is None else scorable[kb.fact]
    for batch in score_slots(head, x, kb, known, np.flatnonzero(can_score)):
        ranks[batch.slots] = rank(batch.scores, batch.answer, batch.skip).numpy()

    tied, words = np.flatnonzero(~can_score), kb.vocabulary
    count = np.array([len(c) for c in words.candidates])[words.role_type[kb.role[tied]]]
    if known:
        count -= np.bincount(known.others(kb, tied)[0], minlength=len(tied))
    ranks[tied] = (count + 1) / 2
    return ranks
