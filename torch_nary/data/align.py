"""Matching one knowledge base to another's ids, by the labels of entities, relations and roles."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace
from itertools import compress
from typing import TypeVar

import numpy as np

from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.roles import without_roles
from torch_nary.data.vocabulary import SHARED, Role, Vocabulary
from torch_nary.errors import InputError

Key = TypeVar("Key", bound=Hashable)


def align(kb: KnowledgeBase, onto: Vocabulary, grow: bool = False) -> KnowledgeBase:
    """The same facts in the ids of ``onto``, whose vocabulary gains the labels that it lacks.

    A table loses the columns that ``onto`` has left out. With ``grow``, it may bring new ones.
    """
    own = kb.vocabulary
    if own is onto or own == onto:
        return kb.with_vocabulary(onto)
    if own.layout != onto.layout:
        raise InputError(f"Facts read as {own.layout} cannot be matched with {onto.layout}.")

    names: Iterable[str] = own.relations
    if own.layout == "table":
        _check_read_alike(own, onto)
        match = _grown_table if grow else matching_table
        names = [
            match(onto, name, own.roles_of(relation), own.relations)
            for relation, name in enumerate(own.relations)
        ]
        kb = _without_left_out(kb, names, onto)
        own = kb.vocabulary
    relations = {name: i for i, name in enumerate(onto.relations)}
    relation = _ids(relations, names)

    known = {(role.name, role.relation): i for i, role in enumerate(onto.roles)}
    owner = [SHARED if r.relation == SHARED else int(relation[r.relation]) for r in own.roles]
    role = _ids(known, zip((r.name for r in own.roles), owner, strict=True))
    type_id = {name: i for i, name in enumerate(onto.types)}
    if grow:
        new_roles = compress(own.roles, role >= len(onto.roles))
        _ids(type_id, (own.types[r.type] for r in new_roles))
    types = dict(
        zip(role.tolist(), (type_id.get(own.types[r.type], 0) for r in own.roles), strict=True)
    )
    new = list(enumerate(known))[len(onto.roles) :]
    roles = (*onto.roles, *(Role(*key, types[i]) for i, key in new))

    # An entity takes the type that its role has in `onto`: another file may have joined other
    # columns. Only labels in use are carried over.
    kind = np.array([r.type for r in roles])[role[kb.role]]
    typed, slot = np.unique(kb.entity * len(type_id) + kind, return_inverse=True)
    entities = dict(onto.entity_ids)
    used, kinds = np.divmod(typed, len(type_id))
    labels = np.array(own.entities, object)[used]
    for one in np.unique(kinds).tolist():
        at = np.flatnonzero(kinds == one)
        source = own.forms.get(own.entity_types[used[at[0]]])
        labels[at] = onto.spellings(one, labels[at].tolist(), source)
    entity = _ids(entities, zip(kinds.tolist(), labels.tolist(), strict=True))

    vocabulary = replace(
        onto,
        relations=tuple(relations),
        roles=roles,
        types=tuple(type_id),
        entities=tuple(label for _, label in entities),
        entity_types=tuple(kind for kind, _ in entities),
    )
    arrays = (relation[kb.relation], kb.ptr, role[kb.role], entity[slot])
    return KnowledgeBase(vocabulary, *arrays, kb.notes, kb.count, kb.rows)


def share_vocabulary(first: KnowledgeBase, *rest: KnowledgeBase) -> list[KnowledgeBase]:
    """All of these on one vocabulary, in which the first keeps its ids."""
    parts = [first]
    for kb in rest:
        parts.append(align(kb, parts[-1].vocabulary))
    return [kb.with_vocabulary(parts[-1].vocabulary) for kb in parts]


def matching_table(
    onto: Vocabulary, name: str, columns: Collection[str], beside: Collection[str] = ()
) -> str:
    """The relation in ``onto`` that has all of a table's columns, but for those left out.

    The table's name decides among several, and the names of those ``beside`` it are taken.
    """
    if onto.schema.relation_column:  # Relations that share all columns differ only by name.
        return name
    wanted, optional = set(columns), set(onto.schema.left_out)
    tables = {table: onto.roles_of(i).keys() for i, table in enumerate(onto.relations)}
    fits = [t for t, has in tables.items() if wanted - optional <= has and wanted & has]
    if name in fits:
        return name
    fits = [table for table in fits if table not in beside]
    fits = [table for table in fits if tables[table] <= wanted] or fits
    if len(fits) == 1:
        return fits[0]
    start = f"The table {name!r}, with the columns {', '.join(columns)},"
    if fits:
        raise InputError(
            f"{start} matches {' and '.join(fits)}: choose one with relation= (--relation)."
        )
    listed = "; ".join(f"{table}({', '.join(names)})" for table, names in tables.items())
    raise InputError(
        f"{start} matches none of the known tables: {listed}. Choose columns with columns= "
        "(--column), or a relation with relation= (--relation)."
    )


def _grown_table(
    onto: Vocabulary, name: str, columns: Collection[str], beside: Collection[str]
) -> str:
    """The one known table that shares most of its columns with these, or else the table's name."""
    tables = {table: onto.roles_of(i).keys() for i, table in enumerate(onto.relations)}
    alike = [
        t for t, has in tables.items() if t not in beside and 2 * len(has & set(columns)) > len(has)
    ]
    return (
        alike[0]
        if len(alike) == 1 and name not in tables and not onto.schema.relation_column
        else name
    )


def _ids(ids: dict[Key, int], keys: Iterable[Key]) -> np.ndarray:
    """The id of each key, appending those that are new."""
    return np.array([ids.setdefault(key, len(ids)) for key in keys], dtype=np.int64)


def _check_read_alike(own: Vocabulary, onto: Vocabulary) -> None:
    """Refuses labels that other bins or separators have made: they would all seem new."""
    ours, theirs = own.schema, onto.schema
    for role in own.roles:
        if ours.bins.get(role.name) != theirs.bins.get(role.name):
            what = "bins"
        elif (mark := theirs.multi.get(role.name)) and any(
            mark in own.entities[e] for e in own.candidates[role.type]
        ):
            what = "separator"
        else:
            continue
        raise InputError(
            f"The column {role.name!r} was not read with the {what} of the facts that it meets. "
            "Read it with predictor.read, or with like=."
        )


def _without_left_out(kb: KnowledgeBase, tables: list[str], onto: Vocabulary) -> KnowledgeBase:
    known = {(onto.relations[role.relation], role.name) for role in onto.roles}
    dropped = [
        role.name in onto.schema.left_out and (tables[role.relation], role.name) not in known
        for role in kb.vocabulary.roles
    ]
    return without_roles(kb, np.array(dropped)) if any(dropped) else kb
