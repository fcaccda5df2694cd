from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import as_ids, random_kb
from triples import random_triples

from torch_nary.data import QueryBatch
from torch_nary.loader import Batch, OwnNegatives, SharedNegatives, slot_batches
from torch_nary.loader.epochs import OpenSlotSampler, fact_weights
from torch_nary.nn import Head


def batches(kb):
    cut = slot_batches(kb, np.arange(len(kb.entity)))
    return [(slots, kind, Batch.of(QueryBatch.of_slots(kb, slots), Head())) for slots, kind in cut]


def test_each_slot_is_opened_once_with_all_the_others_visible():
    kb = random_kb(facts=900, max_arity=7)
    facts, opened = as_ids(kb), []
    for own_slots, _, batch in batches(kb):
        for i, slot in enumerate(own_slots):
            own = batch.facts.fact == i
            visible = zip(batch.facts.role[own].tolist(), batch.entity[own].tolist(), strict=True)
            slots = [*visible, (batch.facts.open_role[i].item(), batch.answer[i].item())]
            relation, expected = facts[kb.fact[slot]]
            assert (batch.facts.relation[i], sorted(slots)) == (relation, sorted(expected))
            opened.append(slot)
    assert sorted(opened) == list(range(len(kb.entity)))


def test_thinning_gives_queries_of_every_size(cast):
    own_slots, _, batch = batches(cast[0])[0]
    sizes = torch.bincount(batch.drop_slots(0.5).facts.fact, minlength=len(own_slots))
    shares = torch.bincount(sizes) / len(sizes)
    assert shares.tolist() == pytest.approx([0.1, 0.1, 0.1, 0.1, 0.6], abs=0.05)


@pytest.mark.parametrize("filtered", [True, False])
@pytest.mark.parametrize("count", [10, None])
def test_negatives_are_of_the_answers_type_and_true_ones_are_skipped(cast, filtered, count):
    kb = cast[0].select(slice(60))
    facts = [[e for _, e in slots] for _, slots in as_ids(kb)]
    sampler = SharedNegatives(kb, count, filtered, np.random.default_rng(0), hard=0.5)
    for own_slots, kind, _ in batches(kb):
        negatives, skip, weight = sampler(own_slots, kind)
        population = len(kb.vocabulary.candidates[kind])
        assert weight.sum().item() == pytest.approx(population)
        assert {kb.vocabulary.entity_types[e] for e in negatives} == {kind}
        assert len(set(negatives)) == min(count or population, population)
        expected = set()
        for q, slot in enumerate(own_slots):
            fact, i = facts[kb.fact[slot]], slot - kb.ptr[kb.fact[slot]]
            for k, e in enumerate(negatives.tolist()):
                if [*fact[:i], e, *fact[i + 1 :]] in (facts if filtered else [fact]):
                    expected.add((q, k))
        assert sorted(zip(*skip.tolist(), strict=True)) == sorted(expected)


def test_hard_negatives_favour_the_role_and_leave_the_weighted_sample_unbiased():
    kb = random_kb(facts=6, entities=40)
    ((own_slots, kind, _),) = batches(kb)
    sampler = SharedNegatives(kb, 10, False, np.random.default_rng(0), hard=0.5)
    samples = [sampler(own_slots, kind) for _ in range(3000)]
    entity, weight = (torch.tensor(np.hstack([sample[i] for sample in samples])) for i in (0, 2))
    assert (entity.bincount(weight) / 3000).tolist() == pytest.approx([1] * 40, abs=0.15)
    drawn, used = entity.bincount().float(), np.isin(np.arange(40), kb.entity)
    assert drawn[used].mean() > 2 * drawn[~used].mean()


@pytest.mark.parametrize("filtered", [True, False])
def test_each_query_has_its_own_negatives_and_true_ones_are_skipped(filtered):
    kb = random_kb(facts=60, entities=4, roles=2, max_arity=2)
    facts = [(r, sorted(slots)) for r, slots in as_ids(kb)]
    slots = np.arange(len(kb.entity))
    negatives, skip, weight = OwnNegatives(kb, 6, filtered, np.random.default_rng(0))(slots, 0)
    assert weight.sum() == pytest.approx(4)
    expected = []
    for slot, k in np.ndindex(negatives.shape):
        (r, own), i = as_ids(kb)[kb.fact[slot]], slot - kb.ptr[kb.fact[slot]]
        made = (r, sorted([*own[:i], (own[i][0], negatives[slot, k]), *own[i + 1 :]]))
        if made in (facts if filtered else [(r, sorted(own))]):
            expected.append([slot, k])
    assert skip.T.tolist() == expected


def test_one_slot_is_opened_by_each_rule():
    kb = random_triples(facts=4000, entities=40, relations=1)
    kb = replace(kb, entity=np.where(kb.role == 0, kb.entity % 10, kb.entity))
    facts, rng = np.arange(len(kb)), np.random.default_rng(0)
    # A subject has 400 facts and an object 100, so Bernoulli's rule opens 80% of the subjects.
    for rule, step, objects in (("in-turn", 2, 0), ("in-turn", 3, 1), ("uniform", 0, 0.5)):
        assert kb.role[OpenSlotSampler(kb, rule, rng)(facts, step)].mean() == pytest.approx(
            objects, abs=0.03
        )
    slots = OpenSlotSampler(kb, "bernoulli", rng)(facts, 0)
    assert np.array_equal(kb.fact[slots], facts)
    assert kb.role[slots].mean() == pytest.approx(0.2, abs=0.03)


def test_fact_weights_are_ogbs():
    triples = [(h, r, t) for r, ((_, h), (_, t)) in as_ids(random_triples())]
    heads, tails = Counter(t[:2] for t in triples), Counter(t[1:] for t in triples)
    expected = [(8 + heads[h, r] + tails[r, t]) ** -0.5 for h, r, t in triples]
    assert fact_weights(random_triples()) == pytest.approx(expected)


def test_a_query_with_far_more_answers_than_negatives_skips_the_same_ones():
    kb = random_triples(facts=900, entities=40, relations=1)
    kb = replace(kb, entity=np.where(np.arange(1800) % 4 == 0, 0, kb.entity)).unique()
    slots, facts = np.arange(len(kb.role)), set(map(tuple, kb.entity.reshape(-1, 2).tolist()))
    negatives, skip, _ = SharedNegatives(kb, 5, True, np.random.default_rng(0))(slots, 0)
    expected = [
        (slot, k)
        for slot in slots.tolist()
        for k, e in enumerate(negatives.tolist())
        if (e, kb.entity[slot ^ 1])[:: 1 - slot % 2 * 2] in facts
    ]
    assert sorted(zip(*skip.tolist(), strict=True)) == expected
