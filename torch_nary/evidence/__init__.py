"""Pattern statistics and the reranker: facts as evidence, on top of any model."""

from torch_nary.evidence.counts import Counts
from torch_nary.evidence.evidence import Evidence
from torch_nary.evidence.fitting import train_with_evidence
from torch_nary.evidence.index import FactIndex
from torch_nary.evidence.patterns import Patterns
from torch_nary.evidence.reasons import Reason, in_words, known_answer, reasons

__all__ = [
    "Counts",
    "Evidence",
    "FactIndex",
    "Patterns",
    "Reason",
    "in_words",
    "known_answer",
    "reasons",
    "train_with_evidence",
]
