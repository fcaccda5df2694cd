"""Knowledge bases, their vocabulary and the index of known answers."""

from torch_nary.data.align import align, share_vocabulary
from torch_nary.data.answers import KnownAnswers, answers_to
from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.vocabulary import SHARED, SPLITS, Role, Vocabulary, clean

__all__ = [
    "SHARED",
    "SPLITS",
    "KnowledgeBase",
    "KnownAnswers",
    "Role",
    "Vocabulary",
    "align",
    "answers_to",
    "clean",
    "share_vocabulary",
]
