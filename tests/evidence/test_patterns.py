"""The walk and the counts, against the definitions written with sets and loops."""

from collections import Counter, defaultdict

import numpy as np
import pytest
import torch
from helpers import as_ids, random_kb

import torch_nary as tn
from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.evidence import FactIndex
from torch_nary.evidence.graph.linked import answer_is_linked
from torch_nary.evidence.graph.matches import new_buffer
from torch_nary.evidence.graph.patterns import (
    CASES,
    QUERIES,
    RIGHT,
    Counted,
    count_patterns,
    sample_slots,
)
from torch_nary.evidence.graph.shortlist import shortlist
from torch_nary.evidence.graph.walk import ANALOGY, ECHO, KIN, LINK, LONG_PATH, PATH, PEER, walk


def opened(facts):
    """Each slot as (fact, relation, open role, visible slots, answer)."""
    for f, (relation, slots) in enumerate(facts):
        for i, (role, answer) in enumerate(slots):
            yield f, relation, role, sorted(slots[:i] + slots[i + 1 :]), answer


def naive_matches(facts, hidden, relation, role, visible):
    """Each pattern's suggestions, with the fact ``hidden`` left out."""
    groups = defaultdict(set)
    for f, *query, rest, answer in opened(facts):
        groups[*query, tuple(rest)].add((f, answer))
    known = {e for f, e in groups[relation, role, tuple(visible)] if f != hidden}
    seen = {e for _, e in visible}

    def shared(slots):
        return tuple(sorted((ours, r) for r, e in slots for ours, v in visible if v == e))

    matches, links = defaultdict(set), {}
    for r, e in visible:
        matches[ECHO, r].add(e)
    for f, (name, slots) in enumerate(facts):
        for r, e in slots:
            if f != hidden and shared(slots) and e not in seen:
                matches[LINK, name, shared(slots), r].add(e)
                links.setdefault(((name, shared(slots), r), e), []).append(f)
    linked = {e for _, e in links}

    for (link, bridge), through in links.items():
        for f, (name, slots) in enumerate(facts):
            for i, (entry, e) in enumerate(slots):
                if e == bridge and f != hidden and through != [f]:
                    for r, end in slots[:i] + slots[i + 1 :]:
                        matches[PATH, link, name, entry, r, end in seen, end in linked].add(end)

    for (name, open_role, rest), members in groups.items():
        answers = {e for f, e in members if f != hidden}
        common = len(answers & known)
        if open_role == role and common:
            likeness = (int(np.log2(common)), 4 * common // len(answers), 3 * common // len(known))
            for e in answers:
                matches[ANALOGY, name, shared(rest), likeness, e in seen, e in linked].add(e)
    return {(relation, role, *p): found - known for p, found in matches.items() if found - known}


def walked(index, slot, far=False, query=None):
    buffer, query = (
        new_buffer(index.graph),
        query or QueryBatch.of_slots(index.kb, np.array([slot])),
    )
    patterns, matches = walk(index.graph, index.queries(query, slot >= 0), 0, buffer, far)
    assert not buffer.mark.any() and not buffer.overlap.any() and not buffer.votes.any()
    matches = matches[matches["counts"] > 0]
    return [
        (patterns["kind"][p], sorted(matches["entity"][matches["pattern"] == p]))
        for p in np.unique(matches["pattern"])
    ]


def indexed(kb):
    return FactIndex(kb, kb)


@pytest.fixture(params=range(4))
def index(request):
    """Small enough that no bound of the walk is reached. Roles and entities repeat in a fact."""
    return indexed(random_kb(request.param, 45, entities=9, relations=2, roles=2, max_arity=3))


def test_matches_equal_their_definitions(index):
    facts, kinds = as_ids(index.kb), Counter()
    for slot, (*query, _) in enumerate(opened(facts)):
        expected = [(p[2], sorted(found)) for p, found in naive_matches(facts, *query).items()]
        assert sorted(walked(index, slot)) == sorted(expected)
        kinds.update(kind for kind, _ in expected)
    assert len(kinds) == 4


def test_counts_leave_each_fact_out(index):
    facts, expected = as_ids(index.kb), defaultdict(lambda: np.zeros(3, int))
    for *query, answer in opened(facts):
        for pattern, found in naive_matches(facts, *query).items():
            expected[pattern] += (answer in found, len(found), 1)
    patterns = count_patterns(index, [(index.kb, np.arange(len(index.kb.role)))])
    ours = patterns.counts[:, [RIGHT, CASES, QUERIES]].tolist()
    assert sorted(ours) == sorted(row.tolist() for row in expected.values() if row[0])


@pytest.mark.parametrize(
    ("kind", "facts", "expected"),
    [
        (LONG_PATH, "ann in b, b in c, c in d, d in e", {"d"}),
        (PEER, "ann in b, bob in b, bob likes tea, cy in c, cy likes rum", {"tea"}),
        (KIN, "ann likes tea, tea is hot, soup is hot, ice is cold", {"soup"}),
    ],
)
def test_what_only_a_far_walk_suggests(kind, facts, expected):
    kb = tn.read(
        [fact.split() for fact in f"ann likes it, {facts}".split(",")], layout="statements"
    )
    found = [
        [e for k, own in walked(indexed(kb), 1, far) if k == kind for e in own]
        for far in (False, True)
    ]
    assert not found[0] and {kb.vocabulary.entities[e] for e in found[1]} == expected


def test_a_far_walk_sees_nothing_of_the_hidden_fact(index):
    kb, kinds = index.kb, set()
    for slot in range(len(kb.role)):
        rest = indexed(kb.select(np.arange(len(kb)) != kb.fact[slot]))
        query = QueryBatch.of_slots(kb, np.array([slot]))
        hidden, absent = walked(index, slot, True), walked(rest, -1, True, query)
        # A long path goes on from the first of several equal paths, whose order may differ.
        assert {(k, e) for k, own in hidden for e in own} == {
            (k, e) for k, own in absent for e in own
        }
        kinds |= {kind for kind, _ in hidden}
        linked = any(k == LINK and query.answer[0] in own for k, own in absent)
        assert linked == answer_is_linked(index, query, True)[0] or query.answer[0] in query.entity
    assert len(kinds) == 7


def test_a_query_is_listed_as_if_it_had_not_been_counted(index):
    kb, slots = index.kb, np.arange(len(index.kb.role))
    counted = Counted(index, [(kb, slots)], True, None)
    for slot in slots[::9]:
        query = QueryBatch.of_slots(kb, slots[[slot]])
        others = count_patterns(index, [(kb, np.delete(slots, slot))], True)
        ours, expected = (
            shortlist(index, patterns, query, torch.arange(9.0)[None], 1.0, True, weight)[0]
            for patterns, weight in ((counted.patterns, counted.weight(query)), (others, None))
        )
        torch.testing.assert_close(ours, expected, atol=1e-3, rtol=0)


def test_a_hub_is_sampled_whatever_the_order_of_its_facts_and_keeps_its_rare_roles():
    count = 100_000
    words = random_kb(entities=count + 2, roles=3).vocabulary
    role, entity = np.tile([0, 1], count), np.stack([np.zeros(count), np.arange(count) + 1], 1)
    role[-2] = 2
    kb = KnowledgeBase(words, np.zeros(count), np.arange(count + 1) * 2, role, entity.ravel())
    first = walked(indexed(kb), 1)
    second = walked(indexed(kb.select(slice(None, None, -1))), 2 * count - 1)
    assert first == second
    assert (LINK, [count]) in first

    fillers = max((found for _, found in walked(indexed(kb), 2 * count - 1)), key=len)
    assert 1000 < len(fillers) < 5000
    assert np.mean(fillers) == pytest.approx(count / 2, rel=0.1)


def test_a_sample_of_slots_serves_rare_roles_first():
    kb = random_kb(facts=3000, relations=1, roles=2)
    kb = kb.select(np.r_[np.flatnonzero(np.bincount(kb.fact, kb.role) == 0), 0:5])
    slots = sample_slots(kb, 100, np.random.default_rng(0))
    assert len(set(slots)) == 100
    assert set(np.flatnonzero(kb.role == 1)) <= set(slots)
