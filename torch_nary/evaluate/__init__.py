"""Ranking held-out facts, and the metrics of those ranks."""

from torch_nary.evaluate.calibration import fit_scale
from torch_nary.evaluate.metrics import Metrics, summarize
from torch_nary.evaluate.ranking import candidates_by_type, rank_slots

__all__ = ["Metrics", "candidates_by_type", "fit_scale", "rank_slots", "summarize"]
