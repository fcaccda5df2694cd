"""OGB's protocol: fixed negatives, ranked by its own evaluator."""

import sys
from importlib import import_module
from typing import Any

import numpy as np
import torch

from torch_nary.data.fixed_negatives import FixedNegativesSplit
from torch_nary.errors import InputError
from torch_nary.evaluate.scorer import Scorer
from torch_nary.ops import checked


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
