"""The columns of a table that cannot be predicted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from torch_nary.data.align import align
from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.ragged import distinct
from torch_nary.data.roles import without_roles
from torch_nary.data.schema import WHOLE, as_number

_FEWEST = 20  # Cells. In a shorter column, values may fail to recur by chance.
_SAMPLE = 500  # Labels that are looked at.
_LEVELS = 100  # More distinct fractions than this are measurements, even if they recur.
_WORDS = 5  # In a label, on average, from which it is a sentence and no name.
_MEASUREMENT = "a continuous measurement"


def unpredictable(kb: KnowledgeBase) -> dict[int, str]:
    """What each such role holds: a row id, free text or a continuous measurement."""
    vocabulary = kb.vocabulary
    if vocabulary.layout != "table":
        return {}
    # A key that another column refers to is no row id, so entities count wherever they occur.
    rows = np.bincount(kb.role, kb.whole_rows[kb.fact], kb.num_roles)
    once = np.bincount(kb.entity, kb.whole_rows[kb.fact]) == 1
    ends = np.bincount(kb.role, minlength=kb.num_roles).cumsum()
    found = {}
    for role, cells in enumerate(np.split(kb.entity[kb.role.argsort(kind="stable")], ends[:-1])):
        if rows[role] >= _FEWEST and vocabulary.roles[role].name not in vocabulary.schema.keep:
            values = distinct(cells)
            labels = [vocabulary.entities[e] for e in values[:: len(values) // _SAMPLE + 1]]
            if kind := _kind(labels, len(values), once[cells].sum() / rows[role]):
                found[role] = kind
    return found


def predictable(parts: Sequence[KnowledgeBase]) -> tuple[list[KnowledgeBase], list[str]]:
    """Parts on one vocabulary, without the columns that cannot be predicted; and notes on that.

    The first part, which is train, decides. Rows that differed only there add up.
    """
    if parts[0].vocabulary.layout != "table":
        return list(parts), []
    if not (found := unpredictable(parts[0])):
        return list(parts), []
    whole = KnowledgeBase.joined(*parts)
    vocabulary, dropped = whole.vocabulary, np.isin(np.arange(whole.num_roles), list(found))
    left = np.bincount(vocabulary.role_relation[~dropped], minlength=whole.num_relations)
    dropped &= left[vocabulary.role_relation] > 1
    notes = [
        _note(vocabulary.role_label(role), kind, dropped[role]) for role, kind in found.items()
    ]
    names = np.array([role.name for role in vocabulary.roles], object)
    left_out = sorted({*vocabulary.schema.left_out, *names[dropped]})
    schema = replace(vocabulary.schema, left_out=left_out, keep=sorted(set(names[~dropped])))
    narrow = replace(without_roles(whole, dropped).vocabulary, schema=schema)
    kept = [replace(align(part, narrow).unique(), notes=()) for part in parts]
    if lost := whole.num_rows - sum(part.num_rows for part in kept):
        notes.append(f"Rows that are then empty: {lost:,.0f}.")
    return kept, notes


def _note(column: str, kind: str, dropped: bool) -> str:
    if not dropped:
        return f"The column {column!r} holds {kind}. It stays, because a fact needs two columns."
    or_bins = ", or group it with bins= (--bins)" if kind == _MEASUREMENT else ""
    return f"Left out the column {column!r}: it holds {kind}. Keep it with keep= (--keep){or_bins}."


def _kind(labels: list[str], count: int, unrepeated: float) -> str | None:
    numbers = [label for label in labels if as_number(label) is not None]
    fractions = sum(not WHOLE.fullmatch(label) for label in numbers)
    if 2 * fractions > len(labels) and (unrepeated > 0.5 or count > _LEVELS):
        return _MEASUREMENT
    if unrepeated > 0.5 and np.mean([len(label.split()) for label in labels]) >= _WORDS:
        return "free text"
    return "a row id or other values that never recur" if unrepeated > 0.9 else None
