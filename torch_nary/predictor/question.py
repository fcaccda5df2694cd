"""A user's query, from labels to ids."""

from collections.abc import Iterable, Mapping

import numpy as np

from torch_nary.data import SHARED, KnowledgeBase, Vocabulary
from torch_nary.errors import InputError
from torch_nary.nn import Head

Given = Mapping[str, str] | Iterable[tuple[str, str]]


def as_fact(words: Vocabulary, relation: str, role: str, given: Given) -> KnowledgeBase:
    """One fact, whose first slot is the open one. The entity there means nothing."""
    relation_id = words.relation_id(relation)
    open_role = words.role_id(relation_id, role)
    pairs = given.items() if isinstance(given, Mapping) else given
    by_role = [(words.role_id(relation_id, name), label) for name, label in pairs]
    slots = sorted((r, words.entity_id(r, label)) for r, label in by_role)
    if not len(candidates := words.candidates[words.roles[open_role].type]):
        raise InputError(f"No entity is known that could fill the role {role!r}.")
    roles, entities = np.array([(open_role, candidates[0]), *slots]).T
    for r, count in zip(*np.unique(roles, return_counts=True), strict=True):
        if count > 1 and words.roles[r].relation != SHARED:
            raise InputError(f"The role {words.roles[r].name!r} is named more than once.")
    return KnowledgeBase(words, np.array([relation_id]), np.array([0, len(roles)]), roles, entities)


def check_answerable(fact: KnowledgeBase, train: KnowledgeBase, head: Head) -> None:
    """Refuses what the model has no weights for, and missing roles if the head needs them."""
    words, relation = fact.vocabulary, fact.relation[0]
    if not fact.expressible_in(train.vocabulary)[0]:
        new = words.roles[fact.role.max()].name
        new = words.relations[relation] if relation >= train.num_relations else new
        raise InputError(f"{new!r} occurs only in added facts. Fit a new model to ask about it.")
    if head.accepts_partial:
        return
    needed = np.flatnonzero(train.required & (train.vocabulary.role_relation == relation))
    if missing := [words.roles[r].name for r in np.setdiff1d(needed, fact.role)]:
        raise InputError(
            f"{type(head).__name__} needs every role. "
            f"Give {', '.join(map(repr, missing))} too, or use the default model."
        )
