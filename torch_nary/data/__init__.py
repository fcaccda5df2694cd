"""Knowledge bases, their vocabulary and the index of known answers."""

from torch_nary.data.align import align, share_vocabulary
from torch_nary.data.knowledge_base import KnowledgeBase, check_facts
from torch_nary.data.queries import NONE, KnownAnswers, QueryBatch
from torch_nary.data.vocabulary import SHARED, SPLITS, Role, Vocabulary, clean

__all__ = [
    "NONE",
    "SHARED",
    "SPLITS",
    "KnowledgeBase",
    "KnownAnswers",
    "QueryBatch",
    "Role",
    "Vocabulary",
    "align",
    "check_facts",
    "clean",
    "share_vocabulary",
]
