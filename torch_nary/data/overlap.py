"""Telling a held-out split from facts that have next to nothing in common with train."""

import numpy as np

from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.errors import InputError, quoted

_FEWEST = 20  # Facts. Fewer may all be new by chance.
_NEARLY_ALL = 0.9


def check_overlap(train: KnowledgeBase, other: KnowledgeBase, name: str) -> None:
    """Refuses facts whose relations or entities are nearly all unknown to train.

    Only the roles whose values recur in train are judged: an id is new in every row.

    Args:
        train: The facts that a model learns from.
        other: Facts with the same ids, whose vocabulary is train's or extends it.
        name: What a message calls ``other``, such as its file.
    """
    if min(len(train), len(other)) < _FEWEST:
        return
    vocabulary = other.vocabulary
    known = np.bincount(train.relation, minlength=other.num_relations) > 0
    if (new := ~known[other.relation]).mean() > _NEARLY_ALL:
        relations = {vocabulary.relations[relation] for relation in np.flatnonzero(known)}
        first = other.entity[other.ptr[:-1][:: len(other) // 100 + 1]]
        shifted = np.mean([vocabulary.entities[entity] in relations for entity in first]) > 0.5
        raise InputError(
            f"{new.mean():.0%} of the facts of {name} have a relation that train lacks, such as "
            f"{quoted(vocabulary.relations[other.relation[new.argmax()]])}. "
            + (
                "Its lines start with one more column than train's, such as an id. Remove it."
                if shifted
                else "Check that both have the same columns, and spell their labels alike."
            )
        )

    times = np.bincount(train.entity, train.count[train.fact].clip(1), other.num_entities)
    slots = np.bincount(train.role, minlength=other.num_roles)
    recurs = 2 * np.bincount(train.role, times[train.entity] > 1, other.num_roles) > slots
    entity = other.entity[recurs[other.role]]
    if len(entity) >= _FEWEST and (new := times[entity] == 0).mean() > _NEARLY_ALL:
        raise InputError(
            f"{new.mean():.0%} of the entities in {name} are unknown to train, such as "
            f"{quoted(vocabulary.entities[entity[new.argmax()]])}. Check that both spell their "
            "labels alike, and come from the same data."
        )
