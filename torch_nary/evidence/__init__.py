"""Counted patterns and rerankers: facts as evidence, on top of any model."""

from torch_nary.evidence.baseline import CountBaseline
from torch_nary.evidence.evidence import Evidence
from torch_nary.evidence.fitting import train_with_evidence
from torch_nary.evidence.graph.evidence import GraphEvidence
from torch_nary.evidence.graph.fact_index import FactIndex
from torch_nary.evidence.graph.patterns import Patterns
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.lookup import FactLookup
from torch_nary.evidence.reasons import Reason, in_words, known_answer

__all__ = [
    "CountBaseline",
    "Evidence",
    "FactIndex",
    "FactLookup",
    "GraphEvidence",
    "Indexes",
    "Patterns",
    "Reason",
    "in_words",
    "known_answer",
    "train_with_evidence",
]
