import numpy as np
import pytest
import torch
from helpers import as_ids, random_kb

from torch_nary.loader import NegativeSampler, QueryLoader


def batches(kb):
    return list(QueryLoader(kb, torch.device("cpu")).batches(np.arange(len(kb.entity))))


def test_each_slot_is_opened_once_with_all_the_others_visible():
    kb = random_kb(facts=900, max_arity=7)
    facts, opened = as_ids(kb), []
    for batch in batches(kb):
        for i, slot in enumerate(batch.slots):
            own = batch.facts.fact == i
            visible = zip(batch.facts.role[own].tolist(), batch.entity[own].tolist(), strict=True)
            slots = [*visible, (batch.facts.open_role[i].item(), batch.answer[i].item())]
            relation, expected = facts[kb.fact[slot]]
            assert (batch.facts.relation[i], sorted(slots)) == (relation, sorted(expected))
            opened.append(slot)
    assert sorted(opened) == list(range(len(kb.entity)))


def test_thinning_gives_queries_of_every_size(cast):
    batch = batches(cast[0])[0]
    sizes = torch.bincount(batch.thinned(0.5).facts.fact, minlength=len(batch.slots))
    shares = torch.bincount(sizes) / len(sizes)
    assert shares.tolist() == pytest.approx([0.1, 0.1, 0.1, 0.1, 0.6], abs=0.05)


@pytest.mark.parametrize("filtered", [True, False])
@pytest.mark.parametrize("count", [10, None])
def test_negatives_are_of_the_answers_type_and_true_ones_are_skipped(cast, filtered, count):
    kb = cast[0].select(slice(60))
    facts = [[e for _, e in slots] for _, slots in as_ids(kb)]
    sampler = NegativeSampler(kb, count, filtered, np.random.default_rng(0), hard=0.5)
    for batch in batches(kb):
        negatives, skip, weight = sampler(batch)
        population = len(kb.vocabulary.candidates[batch.type])
        assert weight.sum().item() == pytest.approx(population)
        assert {kb.vocabulary.entity_types[e] for e in negatives} == {batch.type}
        assert len(negatives.unique()) == min(count or population, population)
        expected = set()
        for q, slot in enumerate(batch.slots):
            fact, i = facts[kb.fact[slot]], slot - kb.ptr[kb.fact[slot]]
            for k, e in enumerate(negatives.tolist()):
                if [*fact[:i], e, *fact[i + 1 :]] in (facts if filtered else [fact]):
                    expected.add((q, k))
        assert sorted(zip(*skip.tolist(), strict=True)) == sorted(expected)


def test_hard_negatives_favour_the_role_and_leave_the_weighted_sample_unbiased():
    kb = random_kb(facts=6, entities=40)
    (batch,) = batches(kb)
    sampler = NegativeSampler(kb, 10, False, np.random.default_rng(0), hard=0.5)
    samples = [sampler(batch) for _ in range(3000)]
    entity, weight = (torch.cat([sample[i] for sample in samples]) for i in (0, 2))
    assert (entity.bincount(weight) / 3000).tolist() == pytest.approx([1] * 40, abs=0.15)
    drawn, used = entity.bincount().float(), np.isin(np.arange(40), kb.entity)
    assert drawn[used].mean() > 2 * drawn[~used].mean()
