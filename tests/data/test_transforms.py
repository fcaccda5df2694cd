"""Each transform against a fact at a time."""

from collections import Counter
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from helpers import as_ids, as_labels, random_kb
from hypothesis import given
from hypothesis import strategies as st

import torch_nary as tn
from torch_nary.data import share_vocabulary
from torch_nary.data.fact_nodes import FACT_ID, group_keys

kbs = st.builds(
    random_kb, st.integers(0, 999), st.integers(0, 30), st.integers(1, 5), roles=st.integers(1, 4)
)


def facts_of(kb):
    return list(map(kb.labels, range(len(kb))))


@given(kbs)
def test_instances_are_all_choices_and_their_nodes_give_the_facts_back(kb):
    expected, distinct = Counter(), set()
    for relation, slots in facts_of(kb):
        roles = [[slot for slot in slots if slot[0] == role] for role in sorted(dict(slots))]
        expected.update((relation, choice) for choice in product(*roles))
        distinct.add((relation, frozenset(slots)))
    assert as_labels(kb.instances(fact_nodes=False)) == expected
    merged = {}
    for relation, (*slots, (role, node)) in facts_of(kb.instances()):
        assert role == FACT_ID
        merged.setdefault((relation, node), set()).update(slots)
    assert len(merged) == len(kb.unique())
    assert {(relation, frozenset(slots)) for (relation, _), slots in merged.items()} == distinct


def test_too_many_instances_are_refused():
    kb = random_kb(facts=1, roles=40)
    wide = tn.KnowledgeBase(kb.vocabulary, [0], [0, 240], np.arange(240) % 40, np.arange(240) % 12)
    with pytest.raises(tn.InputError, match="limit is 100,000"):
        wide.instances()


@given(kbs)
def test_star_to_clique_has_a_triple_for_every_two_slots(kb):
    expected = {
        (f"{relation}/{a}.{b}", (("object", y), ("subject", x)))
        for relation, slots in facts_of(kb)
        for (a, x), (b, y) in permutations(slots, 2)
        if a <= b
    }
    assert as_labels(kb.star_to_clique()) == Counter(expected)


def test_equations_29_to_31(write):
    lines = ["r a b c d", "r e f g h", "s a b", "t a c e"]
    kb = tn.read(write("facts.txt", "\n".join(lines)), layout="tuples")
    triples = kb.star_to_clique()
    assert (triples.num_relations, len(triples), kb.num_roles) == (6 + 1 + 3, 6 + 6 + 1 + 3, 9)
    assert kb.select(slice(1)).star_to_clique().vocabulary == triples.vocabulary


def test_a_pair_of_roles_that_only_another_split_has_keeps_its_type():
    kb = tn.read(pd.DataFrame({"film": ["A", "B"], "actor": [["x"], ["y", "z"]]}))
    first, second = share_vocabulary(*(kb.select([i]).star_to_clique() for i in (0, 1)))
    assert second.num_entities == kb.num_entities and len(second) == 4 and len(first) == 1


def test_star_to_clique_keeps_types(cast):
    triples = cast[0].star_to_clique()
    words = triples.vocabulary
    assert np.array_equal(
        words.role_type[triples.role], np.take(words.entity_types, triples.entity)
    )


@given(kbs)
def test_reified_facts_can_be_put_together_again(kb):
    triples, facts = kb.reify(), {}
    for name, ((_, node), (_, entity)) in facts_of(triples):
        relation, role = name.split("/")
        facts.setdefault((relation, node), []).append((role, entity))
    assert Counter((r, tuple(sorted(s))) for (r, _), s in facts.items()) == as_labels(kb.unique())
    assert triples.num_entities == kb.num_entities + len(kb.unique())


@given(kbs)
def test_a_fact_joins_its_largest_group(kb):
    kb = kb.unique()
    options = [
        [(r, slots[i][0], tuple(sorted(slots[:i] + slots[i + 1 :]))) for i in range(len(slots))]
        for r, slots in as_ids(kb)
    ]
    size = Counter(group for own in options for group in own)
    members = {}
    for key, own in zip(group_keys(kb), options, strict=True):
        best = max((size[group], -group[1]) for group in own)
        choices = {group for group in own if (size[group], -group[1]) == best}
        members[key] = members.get(key, choices) & choices
    assert all(members.values())  # The members of a group have one of their best ones in common.
    sole = [next(iter(choices)) for choices in members.values() if len(choices) == 1]
    assert len(sole) == len(set(sole))
    assert kb.grouped().num_entities == kb.num_entities + len(members)
