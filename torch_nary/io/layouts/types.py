"""Which columns of a table hold the same kind of entity."""

import re
from collections.abc import Mapping
from itertools import combinations

from torch_nary.data import clean
from torch_nary.errors import unknown

_LETTER = re.compile(r"[^\W\d_]")


def assign_types(
    values: Mapping[str, set[str]], given: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """Each column name's type, and a note per type that several names share.

    Text columns are joined when most of the smaller one's values occur in the other, unless
    they were given different types. Numbers and dates never join by themselves: they overlap
    by chance.
    """
    given = {clean(column): clean(kind) for column, kind in given.items()}
    for column in given.keys() - values.keys():
        raise unknown("column", column, values)
    type_of = {column: given.get(column, column) for column in values}
    fixed = set(given.values())

    text = sorted(column for column, labels in values.items() if _holds_text(labels))
    for a, b in combinations(text, 2):
        keep, drop = sorted((type_of[a], type_of[b]), key=lambda kind: (kind not in fixed, kind))
        smaller = min(len(values[a]), len(values[b]))
        if drop != keep and drop not in fixed and 2 * len(values[a] & values[b]) > smaller:
            type_of = {column: keep if kind == drop else kind for column, kind in type_of.items()}

    members: dict[str, list[str]] = {}
    for column, kind in type_of.items():
        members.setdefault(kind, []).append(column)
    notes = [
        f"The columns {', '.join(columns)} share the type {kind!r}."
        for kind, columns in members.items()
        if len(columns) > 1
    ]
    return type_of, notes


def _holds_text(labels: set[str]) -> bool:
    return 2 * sum(map(bool, map(_LETTER.search, labels))) > len(labels)
