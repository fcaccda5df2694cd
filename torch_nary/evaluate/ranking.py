"""The rank of each slot's entity among the candidates for its role."""

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.loader import QueryLoader
from torch_nary.nn import Head
from torch_nary.ops import rank


@torch.no_grad()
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
    candidates = kb.vocabulary.candidates
    column = np.empty(kb.num_entities, np.int64)
    for entities in candidates:
        column[entities] = np.arange(len(entities))

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(x.device)

    vectors = [head.candidates(x.index_select(0, tensor(entities))) for entities in candidates]
    ranks = np.empty(len(kb.entity))
    can_score = np.ones(len(ranks), bool) if scorable is None else scorable[kb.fact]
    loader = QueryLoader(kb, x.device)
    for scored in (True, False):
        for batch in loader.batches(np.flatnonzero(can_score == scored)):
            if scored:
                query = head.query(x.index_select(0, batch.entity), batch.facts)
                scores = query.score_all(vectors[batch.type])
            else:
                scores = x.new_zeros(len(batch.slots), len(vectors[batch.type]))
            row, true = known.others(kb, batch.slots) if known else np.empty((2, 0), np.int64)
            indices = (column[kb.entity[batch.slots]], row, column[true])
            ranks[batch.slots] = rank(scores, *map(tensor, indices)).numpy()
    return ranks
