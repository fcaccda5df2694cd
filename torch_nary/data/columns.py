"""The columns of a table whose labels cannot be predicted: row ids, free text and measurements."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from torch_nary.data.align import align
from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.ragged import distinct
from torch_nary.data.roles import fillers, without_roles
from torch_nary.data.values import Form
from torch_nary.data.values.form import sampled

_FEWEST = 20  # Cells. In a shorter column, values may fail to recur by chance.
_WORDS = 5  # In a label, on average, from which it is a sentence and no name.
_MANY = 20_000  # Distinct values.
_IDS = 100  # Distinct labels.
_AMPLE = 500  # Rows per label. With more, counting says all that a vector could.
_WIDE = 7  # Columns.
_TINY, _LONG = 500, 20_000  # Rows.


def continuous_roles(kb: KnowledgeBase) -> np.ndarray:
    """A mask of the roles of free text, and of those whose next value is mostly a new one.

    Counting equal labels says little there, so a number is estimated and not ranked.
    """
    vocabulary, rows = (
        kb.vocabulary,
        np.bincount(kb.entity, kb.whole_rows[kb.fact], kb.num_entities),
    )
    kinds = []
    for kind, form in vocabulary.forms.items():
        own = rows[vocabulary.candidates[kind]]
        if not form.style or 2 * (own == 1).sum() > own.sum() or np.count_nonzero(own) > _MANY:
            kinds.append(kind)
    return np.isin(vocabulary.role_type, kinds)


def needs_vectors(kb: KnowledgeBase) -> bool:
    """Whether a table has a column of so many labels that each needs a vector, as users do.

    In a short table with many columns, the rest of a row says more than such a vector could. In a
    tiny table of labels, vectors cost little and do best.
    """
    if kb.whole_rows.sum() < _TINY and not kb.vocabulary.forms:
        return True
    kinds = kb.vocabulary.role_type
    labels = fillers(kb)[1][~np.isin(kinds, list(kb.vocabulary.forms))]
    wide = kb.arity.mean() > _WIDE and len(kb) < _LONG
    return bool(labels.max(initial=0) >= max(_IDS, len(kb) / _AMPLE) and not wide)


def unpredictable(kb: KnowledgeBase) -> dict[int, str]:
    """What each role holds that has neither values nor labels that recur: ids or free text."""
    vocabulary = kb.vocabulary
    if vocabulary.layout != "table":
        return {}
    # A key that another column refers to is no row id, so entities count wherever they occur.
    rows = np.bincount(kb.role, kb.whole_rows[kb.fact], kb.num_roles)
    once = np.bincount(kb.entity, kb.whole_rows[kb.fact]) == 1
    ends = np.bincount(kb.role, minlength=kb.num_roles).cumsum()
    found = {}
    for role, cells in enumerate(np.split(kb.entity[kb.role.argsort(kind="stable")], ends[:-1])):
        name, _, kind = vocabulary.roles[role]
        if rows[role] < _FEWEST or name in vocabulary.schema.keep or kind in vocabulary.forms:
            continue
        unrepeated = once[cells].sum() / rows[role]
        words = np.mean([len(vocabulary.entities[e].split()) for e in sampled(distinct(cells))])
        if unrepeated > 0.5 and words >= _WORDS:
            found[role] = "free text"
        elif unrepeated > 0.9:
            found[role] = "a row id or other values that never recur"
    return found


def predictable(
    parts: Sequence[KnowledgeBase],
    informative: Callable[[KnowledgeBase, np.ndarray], object] | None = None,
) -> tuple[list[KnowledgeBase], list[str]]:
    """Parts on one vocabulary, without the columns that cannot be predicted; and notes on that.

    The first part, which is train, decides. Rows that differed only there add up. A column whose
    slots are ``informative`` about the rest of their rows stays, as text.
    """
    if not (found := unpredictable(train := parts[0])):
        return list(parts), []
    whole = KnowledgeBase.joined(*parts)
    vocabulary = whole.vocabulary
    alone = np.bincount(vocabulary.role_type)[vocabulary.role_type] == 1
    texts = [
        r
        for r in found
        if informative and alone[r] and informative(train, np.flatnonzero(train.role == r))
    ]
    dropped = np.isin(np.arange(whole.num_roles), list(found.keys() - texts))
    left = np.bincount(vocabulary.role_relation[~dropped], minlength=whole.num_relations)
    dropped &= left[vocabulary.role_relation] > 1
    notes = [
        _note(vocabulary.role_label(role), kind, dropped[role], role in texts)
        for role, kind in found.items()
    ]
    names = np.array([role.name for role in vocabulary.roles], object)
    schema = replace(
        vocabulary.schema,
        left_out=sorted({*vocabulary.schema.left_out, *names[dropped]}),
        keep=sorted(set(names[~dropped])),
        forms={**vocabulary.schema.forms, **{names[role]: Form() for role in texts}},
    )
    narrow = replace(without_roles(whole, dropped).vocabulary, schema=schema)
    kept = [replace(align(part, narrow).unique(), notes=()) for part in parts]
    if lost := whole.num_rows - sum(part.num_rows for part in kept):
        notes.append(f"Rows that are then empty: {lost:,.0f}.")
    return kept, notes


def _note(column: str, kind: str, dropped: bool, text: bool) -> str:
    if text:
        return f"The column {column!r} is read as text: it helps to fill others, and is not filled."
    if not dropped:
        return f"The column {column!r} holds {kind}. It stays, because a fact needs two columns."
    return f"Left out the column {column!r}: it holds {kind}. Keep it with keep= (--keep)."
