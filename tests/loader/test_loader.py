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
    sampler = NegativeSampler(kb, count, filtered, np.random.default_rng(0))
    for batch in batches(kb):
        negatives, skip, population = sampler(batch)
        assert {kb.vocabulary.entity_types[e] for e in negatives} == {batch.type}
        assert len(negatives.unique()) == min(count or population, population)
        expected = set()
        for q, slot in enumerate(batch.slots):
            fact, i = facts[kb.fact[slot]], slot - kb.ptr[kb.fact[slot]]
            for k, e in enumerate(negatives.tolist()):
                if [*fact[:i], e, *fact[i + 1 :]] in (facts if filtered else [fact]):
                    expected.add((q, k))
        assert sorted(zip(*skip.tolist(), strict=True)) == sorted(expected)
