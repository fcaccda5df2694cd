"""A knowledge base in a few figures."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from torch_nary.data.columns import unpredictable
from torch_nary.data.joins import suggested_joins
from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.roles import fillers
from torch_nary.data.values import Form
from torch_nary.data.vocabulary import SPLITS


def summarize(parts: Sequence[KnowledgeBase]) -> dict[str, Any]:
    """The counts of one knowledge base, or of train, valid and test on one vocabulary.

    The parts are taken as they were read, before their duplicates are merged.
    """
    distinct = [kb.unique() for kb in parts]
    whole = KnowledgeBase.joined(*distinct)
    vocabulary = whole.vocabulary
    arity, count = np.unique_counts(whole.arity)
    facts = np.bincount(whole.relation, minlength=whole.num_relations).tolist()
    slots = np.bincount(whole.role, minlength=whole.num_roles).tolist()
    values = fillers(whole)[1].tolist()
    summary = {
        "layout": vocabulary.layout,
        "facts": len(whole),
        "duplicates": sum(map(len, parts)) - len(whole),
        "entities": whole.num_entities,
        "relations": whole.num_relations,
        "roles": whole.num_roles,
        "facts_by_arity": dict(zip(map(str, arity), count.tolist(), strict=True)),
        "facts_by_relation": dict(zip(vocabulary.relations, facts, strict=True)),
        "entities_by_type": dict(
            zip(vocabulary.types, map(len, vocabulary.candidates), strict=True)
        ),
        "by_role": {
            vocabulary.role_label(i): {
                "type": vocabulary.types[role.type],
                "kind": _kind(vocabulary.forms.get(role.type)),
                "slots": slots[i],
                "values": values[i],
            }
            for i, role in enumerate(vocabulary.roles)
        },
        "unpredictable": {
            vocabulary.role_label(i): kind for i, kind in unpredictable(whole).items()
        },
        "joins": [
            {
                "column": vocabulary.role_label(role),
                "key": vocabulary.role_label(key),
                "option": "=".join(vocabulary.types[vocabulary.role_type[r]] for r in (role, key)),
            }
            for role, key in suggested_joins(whole).items()
        ],
        "notes": [note for kb in distinct for note in kb.notes],
    }
    if len(parts) == len(SPLITS):
        summary["facts_by_split"] = dict(zip(SPLITS, map(len, distinct), strict=True))
        summary["overlap"] = {
            f"{later} in {earlier}": int(second.among(first).sum())
            for (earlier, first), (later, second) in combinations(
                zip(SPLITS, distinct, strict=True), 2
            )
        }
    return summary


def _kind(form: Form | None) -> str:
    """What a role is taken to hold, and for values, a sample that shows how they are read."""
    if not form or not form.style:
        return "text" if form else "label"
    sample = {"number": 1234.5, "date": 20088.375, "time": 0.625}[form.kind]  # 31 December 2024.
    return f"{form.kind}, as {form.write(np.array([sample]))[0]}"
