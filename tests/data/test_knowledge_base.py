from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import as_ids, as_labels, random_kb
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Batch

import torch_nary as tn
from torch_nary.data import KnownAnswers, QueryBatch, align
from torch_nary.evidence import FactLookup

seeds = st.integers(0, 10_000)


def crowded(seed):
    """So few labels that facts repeat and share their queries."""
    return random_kb(seed, facts=80, entities=4, relations=2, roles=2, max_arity=3)


@given(seeds)
def test_a_split_partitions_the_distinct_facts(seed):
    kb = crowded(seed)
    parts = kb.split(0.2, 0.3, seed)
    assert sum(map(as_labels, parts), Counter()) == Counter(as_labels(kb).keys())
    assert len(parts[1]) == round(0.2 * len(as_labels(kb)))
    assert all(part.vocabulary is kb.vocabulary for part in parts)
    assert as_ids(parts[2]) == as_ids(kb.split(0.2, 0.3, seed)[2])


@pytest.mark.parametrize(
    ("facts", "shares"), [(2, (0.1, 0.1)), (40, (0.5, 0.5)), (40, (-0.1, 0.1))]
)
def test_impossible_splits_are_refused(facts, shares):
    with pytest.raises(tn.InputError):
        random_kb(facts=facts).split(*shares)


def test_is_immutable_and_checks_its_ids():
    kb = random_kb()
    with pytest.raises(ValueError, match="read-only"):
        kb.entity[0] = 1
    with pytest.raises(tn.InputError, match="entity id"):
        replace(kb, entity=kb.entity + 1)
    with pytest.raises(tn.InputError, match="ptr"):
        replace(kb, ptr=kb.ptr[::-1])


def test_the_graph_keeps_every_slot_and_batches():
    kb = crowded(0)
    data = kb.to_hetero_data()
    assert data.validate()
    slots = [(e, f, role) for f, (_, fact) in enumerate(as_ids(kb)) for role, e in fact]
    fills, has = data["entity", "fills", "fact"], data["fact", "has", "entity"]
    assert list(zip(*fills.edge_index.tolist(), fills.role.tolist(), strict=True)) == slots
    assert list(zip(*has.edge_index.flip(0).tolist(), has.role.tolist(), strict=True)) == slots
    assert data["fact"].relation.tolist() == kb.relation.tolist()
    batch = Batch.from_data_list([data, data])
    assert (batch["entity"].num_nodes, batch["fact"].num_nodes) == (8, 160)
    assert batch["entity", "fills", "fact"].role.tolist() == 2 * kb.role.tolist()


@given(seeds)
def test_known_answers_equal_a_search(seed):
    kb = crowded(seed)
    true = {(r, tuple(sorted(slots))) for r, slots in as_ids(kb)}
    queries = [(r, slots, i) for r, slots in as_ids(kb) for i in range(len(slots))]
    expected = [
        (q, e)
        for q, (r, slots, i) in enumerate(queries)
        for e in range(4)
        if e != slots[i][1]
        and (r, tuple(sorted([*slots[:i], (slots[i][0], e), *slots[i + 1 :]]))) in true
    ]
    found = KnownAnswers(kb, kb.select(slice(9))).others(
        QueryBatch.of_slots(kb, np.arange(len(queries)))
    )
    assert sorted(zip(*found, strict=True)) == expected


@given(seeds, st.lists(st.tuples(st.integers(0, 1), st.integers(0, 3)), max_size=3))
@settings(max_examples=150)
def test_answers_to_a_partial_query_equal_a_search(seed, slots):
    kb = crowded(seed)
    kb = kb.with_counts(np.arange(len(kb)) % 3 + 1.0)
    facts = [
        (Counter(fact), n) for (r, fact), n in zip(as_ids(kb), kb.count, strict=True) if r == 1
    ]
    gives = [[e for e in range(4) if Counter([*slots, (0, e)]) <= fact] for fact, _ in facts]
    expected = Counter()
    for answers, (_, n) in zip(gives, facts, strict=True):
        expected.update(dict.fromkeys(answers, n))
    role, entity = np.array(slots, int).reshape(-1, 2).T
    found = FactLookup(kb).answers(
        QueryBatch.asking(kb.vocabulary, [1], [0], [0, len(slots)], role, entity)
    )
    assert dict(zip(found.entity, found.count, strict=True)) == expected
    assert found.total[0] == sum(n for answers, (_, n) in zip(gives, facts, strict=True) if answers)


def test_alignment_goes_by_label_and_only_appends(write):
    first = tn.read(write("a.txt", "a r b q c\nb s c"), layout="statements")
    second = tn.read(write("b.txt", "d t c p a q b\nc r a"), layout="statements")
    aligned = align(second, first.vocabulary)
    assert as_labels(aligned) == as_labels(second)
    assert aligned.vocabulary.entities == (*first.vocabulary.entities, "d")
    assert aligned.vocabulary.roles[: first.num_roles] == first.vocabulary.roles
    assert aligned.num_roles == first.num_roles + 3


def test_a_table_is_matched_by_its_columns_and_takes_their_types():
    known = tn.read(pd.DataFrame({"a": ["x", "y"], "b": ["y", "x"], "c": [1, 2]}), relation="known")
    other = align(tn.read(pd.DataFrame({"b": ["x"], "a": ["y"]})), known.vocabulary)
    assert other.vocabulary == known.vocabulary
    assert as_labels(other) == {("known", (("a", "y"), ("b", "x"))): 1}
    with pytest.raises(tn.InputError, match=r"matches none .* known\(a, b, c\)"):
        align(tn.read(pd.DataFrame({"a": ["x"], "z": ["y"]})), known.vocabulary)


def test_a_table_that_matches_two_is_refused(write):
    known = tn.read([write(f"{name}.csv", "a,b\n1,2") for name in ("bought", "sold")])
    frame = pd.DataFrame({"a": [1], "b": [2]})
    with pytest.raises(tn.InputError, match="matches bought and sold"):
        align(tn.read(frame), known.vocabulary)
    assert align(tn.read(frame, relation="sold"), known.vocabulary).relation.tolist() == [1]
