"""The roles of a graph that hold numbers or dates, whose values get a type of their own."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from torch_nary.data import KnowledgeBase, align
from torch_nary.data.ragged import split_by
from torch_nary.data.values import Form
from torch_nary.data.values.form import sampled
from torch_nary.errors import unknown
from torch_nary.io.layouts.ids import named_as_code, spelt_as_codes
from torch_nary.io.layouts.kinds import ALL, named_form

_MOSTLY = 0.9
_LEVELS = 8  # So few plain numbers are labels.


def with_literals(kb: KnowledgeBase, kinds: Mapping[str, str]) -> KnowledgeBase:
    """The graph with a type and a form for the values of each role that mostly holds some.

    All dates share the type ``date``, and each role of numbers has one named after it. ``kinds``
    goes by a qualifier's name, by ``relation/role``, or by a relation for its objects.
    """
    vocabulary = kb.vocabulary
    names = [vocabulary.role_label(role).removesuffix("/object") for role in range(kb.num_roles)]
    kinds = {name.removesuffix("/object"): kind for name, kind in kinds.items()}
    for name in kinds.keys() - {*names, ALL}:
        raise unknown("role", name, names)
    if set(kinds.values()) == {"label"} and ALL in kinds:
        return kb
    labels = np.array(vocabulary.entities, object)
    # A graph whose subjects are numbers has numbers as its ids, wherever they stand.
    numbered = np.mean([label.isdigit() for label in labels[sampled(kb.entity[kb.ptr[:-1]])]]) > 0.5
    order, forms = kb.role.argsort(kind="stable"), dict[int, Form]()
    for role, entities in split_by(kb.role[order], kb.entity[order]):
        sample, kind = labels[sampled(entities)].tolist(), kinds.get(names[role], kinds.get(ALL))
        if kind == "label" or not (kind or _may_be_values(sample, numbered)):
            continue
        form = named_form(names[role], sample, kind)
        if form and form.style and (kind or _are_values(names[role], sample, form)):
            forms[role] = form
    if not forms:
        return kb

    by_type: dict[str, Form] = {}
    roles = list(vocabulary.roles)
    for role, form in forms.items():
        shared = form.kind == "date" and form.agrees_with(by_type.get("date", form))
        by_type.setdefault(name := "date" if shared else f"{names[role]} value", form)
        roles[role] = roles[role]._replace(type=1 + list(by_type).index(name))
    bare = replace(
        vocabulary,
        roles=tuple(roles),
        types=(*vocabulary.types, *by_type),
        entities=(),
        entity_types=(),
        schema=replace(vocabulary.schema, forms=by_type),
    )
    note = f"Roles that hold numbers or dates: {len(forms):,}, such as {names[min(forms)]!r}."
    return replace(align(kb, bare), notes=(*kb.notes, note))


def _may_be_values(sample: list[str], numbered: bool) -> bool:
    """A quick look, since most roles hold names."""
    few = sample[:: len(sample) // 8 + 1]
    likely = sum(
        label[0] in '"+-$€£0123456789' and not (numbered and label.isdigit()) for label in few
    )
    return 2 * likely > len(few)


def _are_values(name: str, sample: list[str], form: Form) -> bool:
    if np.isfinite(form.read(sample)).mean() < _MOSTLY:
        return False
    if form.datatype or form.kind != "number":
        return True
    return len(set(sample)) > _LEVELS and not named_as_code(name) and not spelt_as_codes(sample)
