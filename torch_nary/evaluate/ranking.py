"""The rank of each slot's entity among its candidates, by our protocol and by OGB's evaluator."""

import sys
from importlib import import_module
from typing import Any

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, KnownAnswers, QueryBatch
from torch_nary.data.fixed_negatives import FixedNegativesSplit
from torch_nary.errors import InputError
from torch_nary.evaluate.scorer import Scorer
from torch_nary.ops import checked, rank


def rank_slots(
    scorer: Scorer,
    kb: KnowledgeBase,
    known: KnownAnswers | None,
    scorable: np.ndarray | None = None,
    ranked: np.ndarray | bool = True,
) -> np.ndarray:
    """Opens every slot of ``kb`` in turn, and ranks its entity. Ties take their mean rank.

    Args:
        scorer: Scores the candidates.
        kb: The facts to rank. A ``FixedNegativesSplit`` is ranked against its own negatives alone.
        known: The true answers that do not compete, or ``None`` for raw ranks.
        scorable: A mask of the facts that the head can score. In others, all candidates tie.
        ranked: A mask of the slots to rank. The others get NaN.
    """
    ranks = np.full(len(kb.entity), np.nan)
    can_score = np.ones(len(ranks), bool) if scorable is None else scorable[kb.fact]
    if isinstance(kb, FixedNegativesSplit):
        ranks.fill(kb.negatives.shape[1] / 2 + 1)
        for slots, scores in scorer.score_fixed_negatives(kb, np.flatnonzero(can_score)):
            first = scores.new_zeros(len(scores), dtype=torch.long)
            ranks[slots] = rank(scores, first, first.new_empty(2, 0)).numpy()
        return ranks

    for slots, queries, scores in scorer.of_slots(kb, np.flatnonzero(can_score & ranked)):
        ranks[slots] = rank(scores, *scorer.columns(queries, known), shard=scorer.shard).numpy()

    tied = np.flatnonzero(~can_score & ranked)
    count = kb.vocabulary.num_candidates[kb.role[tied]]
    if known:
        count -= np.bincount(known.others(QueryBatch.of_slots(kb, tied))[0], minlength=len(tied))
    ranks[tied] = (count + 1) / 2
    return ranks


def evaluator(name: str) -> Any:
    """``ogb``'s ``Evaluator`` for a data set, imported without its check for updates."""
    modules: dict[str, Any] = sys.modules
    blocked = modules.setdefault("outdated", None) is None  # Which makes its import fail.
    try:
        return import_module("ogb.linkproppred").Evaluator(name)
    except ImportError as error:
        raise InputError(f"This needs the ogb package: pip install ogb. ({error})") from None
    finally:
        if blocked:
            del modules["outdated"]


def official_metrics(name: str, scorer: Scorer, kb: FixedNegativesSplit) -> dict[str, float]:
    """MRR and hits over the head and tail queries of ``kb``."""
    judge, totals = evaluator(name), dict.fromkeys(("mrr", "hits@1", "hits@3", "hits@10"), 0.0)
    for _, scores in scorer.score_fixed_negatives(kb, np.arange(len(kb.entity))):
        # The evaluator would rank a NaN first, and not every device can add in float64.
        scores = checked(scores.cpu())
        lists = judge.eval({"y_pred_pos": scores[:, 0], "y_pred_neg": scores[:, 1:]})
        for key in totals:
            totals[key] += lists[f"{key}_list"].sum(dtype=torch.float64).item()
    return {key: total / len(kb.entity) for key, total in totals.items()}
