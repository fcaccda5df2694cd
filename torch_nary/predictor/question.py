"""A user's query, from labels to ids."""

from collections.abc import Iterable, Mapping

import numpy as np

from torch_nary.data import KnowledgeBase, Vocabulary
from torch_nary.data.roles import repeated_roles, usual_roles
from torch_nary.errors import InputError
from torch_nary.nn import Head

Given = Mapping[str, str | list[str]] | Iterable[tuple[str, str]]


def as_fact(words: Vocabulary, relation: str, role: str, given: Given) -> KnowledgeBase:
    """One fact, whose first slot is the open one. The entity there means nothing."""
    relation_id = words.relation_id(relation)
    open_role = words.role_id(relation_id, role)
    pairs = given.items() if isinstance(given, Mapping) else given
    by_role = [
        (words.role_id(relation_id, name), label)
        for name, held in pairs
        for label in (held if isinstance(held, list) else [held])
    ]
    slots = sorted((r, words.entity_id(r, label)) for r, label in by_role)
    if not len(candidates := words.candidates[words.roles[open_role].type]):
        raise InputError(f"No entity is known that could fill the role {role!r}.")
    roles, entities = np.array([(open_role, candidates[0]), *slots]).T
    return KnowledgeBase(words, np.array([relation_id]), np.array([0, len(roles)]), roles, entities)


class Answerable:
    """Which queries a head that was trained on some facts can take."""

    def __init__(self, train: KnowledgeBase, head: Head) -> None:
        self._trained, self._name = train.vocabulary, type(head).__name__
        self._repeated = repeated_roles(train)
        self.needed = usual_roles(train) & (not head.accepts_partial)
        """A mask of the roles that a query of their relation must have."""

    def check(self, fact: KnowledgeBase) -> None:
        """Refuses what the model has no weights for, and roles that repeat or are missing."""
        words, relation, trained = fact.vocabulary, fact.relation[0], self._trained
        if not fact.expressible_in(trained)[0]:
            new = words.roles[fact.role.max()].name
            new = words.relations[relation] if relation >= len(trained.relations) else new
            raise InputError(
                f"{new!r} occurs only in added facts. Fit a new model to ask about it."
            )
        for role in np.flatnonzero(np.bincount(fact.role) > 1):
            if not self._repeated[role]:
                raise InputError(f"The role {words.roles[role].name!r} is named more than once.")
        needed = np.flatnonzero(self.needed & (trained.role_relation == relation))
        if missing := [words.roles[r].name for r in needed if r not in fact.role]:
            raise InputError(
                f"{self._name} needs every role. "
                f"Give {', '.join(map(repr, missing))} too, or use the default model."
            )
