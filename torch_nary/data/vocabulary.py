"""The labels behind a knowledge base's ids."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from torch_nary.data.schema import WHOLE, Schema
from torch_nary.data.values import Form
from torch_nary.errors import InputError, unknown

SPLITS = ("train", "valid", "test")

GROWING = ("relations", "roles", "entities", "entity_types")
"""The fields of a vocabulary that new labels are appended to."""

SHARED = -1
"""The relation of a role that every relation may use: a qualifier."""


def clean(label: object) -> str:
    """A label as it is stored: trimmed, and in Unicode's composed form."""
    return unicodedata.normalize("NFC", str(label).strip())


class Role(NamedTuple):
    """A role's name, the relation that it belongs to, and the type of entity that fills it."""

    name: str
    relation: int
    type: int = 0


@dataclass(frozen=True)
class Vocabulary:
    """Labels by id. An entity is a label of a type, so user 7 is not item 7.

    ``schema`` says how tables were read, and ``benchmark`` whether the facts are a published split.
    """

    layout: str
    relations: tuple[str, ...] = field(repr=False)
    roles: tuple[Role, ...] = field(repr=False)
    types: tuple[str, ...]
    entities: tuple[str, ...] = field(repr=False)
    entity_types: tuple[int, ...] = field(repr=False)
    schema: Schema = field(default_factory=Schema, repr=False, hash=False)
    benchmark: bool = field(default=False, repr=False, compare=False)

    def __deepcopy__(self, _: object) -> "Vocabulary":
        """It never changes, so a copy of a model shares it."""
        return self

    @cached_property
    def role_type(self) -> np.ndarray:
        """Each role's type."""
        return np.array([role.type for role in self.roles], dtype=np.int64)

    @cached_property
    def role_relation(self) -> np.ndarray:
        """Each role's relation, or ``SHARED``."""
        return np.array([role.relation for role in self.roles], dtype=np.int64)

    @cached_property
    def candidates(self) -> list[np.ndarray]:
        """Each type's entities, in rising order."""
        types = np.array(self.entity_types, dtype=np.int64)
        ends = np.bincount(types, minlength=len(self.types)).cumsum()
        return np.split(types.argsort(kind="stable"), ends[:-1])

    @cached_property
    def num_candidates(self) -> np.ndarray:
        """For each role, how many entities are of its type."""
        return np.array([len(entities) for entities in self.candidates], np.int64)[self.role_type]

    @cached_property
    def column(self) -> np.ndarray:
        """Each entity's place among the ``candidates`` of its type."""
        column = np.empty(len(self.entities), np.int64)
        for entities in self.candidates:
            column[entities] = np.arange(len(entities))
        return column

    @cached_property
    def entity_ids(self) -> dict[tuple[int, str], int]:
        """The id of each (type, label)."""
        return {key: i for i, key in enumerate(zip(self.entity_types, self.entities, strict=True))}

    @cached_property
    def own_roles(self) -> dict[int, list[int]]:
        """The roles that belong to each relation that has any, and to ``SHARED``."""
        owned: dict[int, list[int]] = {}
        for i, role in enumerate(self.roles):
            owned.setdefault(role.relation, []).append(i)
        return owned

    def extends(self, earlier: "Vocabulary") -> bool:
        """Whether each id of ``earlier`` has the same label here."""
        pairs = ((getattr(self, name), getattr(earlier, name)) for name in GROWING)
        return self is earlier or all(now[: len(then)] == then for now, then in pairs)

    def roles_of(self, relation: int) -> dict[str, int]:
        """The ids, by name, of the roles that a relation may use."""
        owned = (self.own_roles.get(owner, ()) for owner in (SHARED, relation))
        return {self.roles[i].name: i for ids in owned for i in ids}

    def relation_id(self, name: str) -> int:
        """The id of a relation, or an error that suggests the nearest names."""
        if (name := self._meant(clean(name), self.relations)) not in self.relations:
            raise unknown("relation", name, self.relations)
        return self.relations.index(name)

    def role_id(self, relation: int, name: str) -> int:
        """The id of one of a relation's roles, or an error that suggests the nearest names."""
        roles = self.roles_of(relation)
        if (name := self._meant(clean(name), roles)) not in roles:
            if name in self.schema.left_out:
                raise InputError(
                    f"The column {name!r} was left out of this model. "
                    "Fit again with keep= (--keep) to use it."
                )
            raise unknown("role", name, roles)
        return roles[name]

    @cached_property
    def forms(self) -> dict[int, Form]:
        """The form of each type that holds numbers, dates, times or free text."""
        forms, table = self.schema.forms, self.layout == "table"
        names = {r.type: r.name if table else self.types[r.type] for r in self.roles if forms}
        return {kind: forms[name] for kind, name in names.items() if name in forms}

    @cached_property
    def measured(self) -> np.ndarray:
        """A mask of the roles that hold numbers, dates or times."""
        return np.isin(self.role_type, [kind for kind, form in self.forms.items() if form.style])

    @cached_property
    def coordinates(self) -> np.ndarray:
        """Each entity's number, or its days since 1970 or since midnight. A label has NaN."""
        values = np.full(len(self.entities), np.nan)
        for kind, form in self.forms.items():
            own = self.candidates[kind]
            values[own] = form.read([self.entities[e] for e in own.tolist()])
        return values

    @cached_property
    def in_order(self) -> dict[int, np.ndarray]:
        """For each type with a form, its entities that have coordinates, by rising coordinate."""
        values = self.coordinates
        known = {k: self.candidates[k][np.isfinite(values[self.candidates[k]])] for k in self.forms}
        return {kind: own[values[own].argsort(kind="stable")] for kind, own in known.items()}

    def spellings(self, kind: int, labels: Sequence[str], source: Form | None = None) -> list[str]:
        """Labels of a type as they are spelt here. Those of one new value get one spelling.

        ``source`` is the form that they were read in, if that is known.
        """
        known, spelt = self.entity_ids, list(labels)
        new = [i for i, label in enumerate(spelt) if (kind, label) not in known]
        if not (form := self.forms.get(kind)) or not form.style:
            # A table's whole number keeps its ``.0`` only beside fractions, so either may be known.
            for i in new if self.layout == "table" else ():
                if whole := WHOLE.fullmatch(spelt[i]):
                    either = (whole[1], f"{whole[1]}.0")
                    spelt[i] = next((x for x in either if (kind, x) in known), spelt[i])
            return spelt
        if not new and not source:
            return spelt
        source = source if source and source.kind == form.kind else form.as_in(spelt)
        values, own = source.read(spelt), self.in_order[kind]
        if source.agrees_with(form):
            values = np.where(np.isnan(values), form.read(spelt), values)
        at = np.append(own, -1)[self.coordinates[own].searchsorted(values)]
        found = (np.append(self.coordinates, np.nan)[at] == values).tolist()
        first: dict[float, str] = {}
        for i in np.flatnonzero(np.isfinite(values)).tolist():
            if found[i]:
                spelt[i] = self.entities[at[i]]
            else:
                label = spelt[i] if source.agrees_with(form) else form.write(values[i : i + 1])[0]
                spelt[i] = first.setdefault(values[i], label)
        return spelt

    def entity_id(self, role: int, label: str) -> int:
        """The id of a label in a role, or an error that suggests the nearest labels."""
        name, _, kind = self.roles[role]
        label = self.spellings(kind, self.schema.binned(name, [clean(label)]))[0]
        if (kind, label) in self.entity_ids:
            return self.entity_ids[kind, label]
        if meant := self._by_name.get((kind, label)):
            return self.entity_ids[kind, self._meant(label, meant)]
        for other, known_as in enumerate(self.types):
            if (other, label) in self.entity_ids:
                raise InputError(
                    f"{label!r} is known as {known_as!r}, "
                    f"but the role {name!r} takes {self.types[kind]!r}."
                )
        raise unknown(self.types[kind], label, (self.entities[i] for i in self.candidates[kind]))

    def shown(self, label: str) -> str:
        """A label for reading: an IRI's name or its last part, and any other as it is."""
        return self.schema.labels.get(label) or _last_part(label)

    @cached_property
    def has_iris(self) -> bool:
        """Whether the facts came from RDF."""
        return any(_last_part(name) != name for name in self.relations)

    @cached_property
    def _by_name(self) -> dict[tuple[int, str], list[str]]:
        found: dict[tuple[int, str], list[str]] = {}
        for kind, label in self.entity_ids if self.has_iris else ():
            for name in {self.shown(label), _last_part(label)}:
                found.setdefault((kind, name), []).append(label)
        return found

    def _meant(self, name: str, among: Collection[str]) -> str:
        """The one IRI that has this name or last part, or else the name."""
        if name in among or not self.has_iris:
            return name
        found = [label for label in among if name in (self.shown(label), _last_part(label))]
        if found[1:]:
            raise InputError(f"{name!r} may be {found[0]} or {found[1]}. Give the IRI.")
        return found[0] if found else name

    def role_label(self, role: int) -> str:
        """A name that tells this role from all others: ``relation/role``, or a qualifier's."""
        name, relation, _ = self.roles[role]
        return name if relation == SHARED else f"{self.relations[relation]}/{name}"


def _last_part(label: str) -> str:
    is_iri = label.startswith(("http://", "https://", "file:///", "urn:"))
    return re.split("[/#:]", label.rstrip("/#"))[-1] if is_iri else label


MAIN_ROLES = ("subject", "object")


def triple_roles(types: Iterable[Sequence[int]]) -> tuple[Role, ...]:
    """Each relation's subject and object, of these two types."""
    return tuple(
        Role(name, relation, kind)
        for relation, kinds in enumerate(types)
        for name, kind in zip(MAIN_ROLES, kinds, strict=True)
    )


def triple_arrays(
    ends: np.ndarray, relation: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """``relation``, ``ptr``, ``role`` and ``entity``, from subjects and objects as ``[2, F]``."""
    role = 2 * relation[:, None] + np.arange(2, dtype=relation.dtype)
    return relation, np.arange(0, role.size + 1, 2), role.ravel(), ends.T.ravel()
