"""Ranking held-out facts, and the metrics of those ranks."""

from torch_nary.evaluate.calibration import fit_scale
from torch_nary.evaluate.metrics import Metrics, summarize
from torch_nary.evaluate.ranking import rank_slots
from torch_nary.evaluate.scorer import EmbeddingScorer, Scorer

__all__ = ["EmbeddingScorer", "Metrics", "Scorer", "fit_scale", "rank_slots", "summarize"]
