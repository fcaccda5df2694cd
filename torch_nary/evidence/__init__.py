"""Counted patterns and rerankers: facts as evidence, on top of any model."""

from torch_nary.evidence.counts import Counts
from torch_nary.evidence.fitting import Evidence, train_with_evidence
from torch_nary.evidence.graph_evidence import GraphEvidence
from torch_nary.evidence.index import FactIndex
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.lookup import FactLookup
from torch_nary.evidence.patterns import Patterns
from torch_nary.evidence.reasons import Reason, in_words, known_answer
from torch_nary.evidence.table_evidence import TableEvidence

__all__ = [
    "Counts",
    "Evidence",
    "FactIndex",
    "FactLookup",
    "GraphEvidence",
    "Indexes",
    "Patterns",
    "Reason",
    "TableEvidence",
    "in_words",
    "known_answer",
    "train_with_evidence",
]
