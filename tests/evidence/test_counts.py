import numpy as np
import pytest
from helpers import as_ids, random_kb

from torch_nary.evidence import CountBaseline, FactLookup


@pytest.mark.parametrize("seed", range(3))
def test_ranks_follow_the_definition(seed):
    train, _, test = random_kb(seed, facts=80).split(valid=0, test=0.2)
    expected = []
    for _, slots in as_ids(test):
        for i, (role, answer) in enumerate(slots):
            scores = np.zeros(train.num_entities)
            for _, other in as_ids(train):
                shared = sum(other.count(slot) for slot in slots[:i] + slots[i + 1 :])
                for entity in (e for r, e in other if r == role):
                    scores[entity] += 1 + (1000.0**shared if shared else 0)
            own = scores[answer]
            expected.append((scores > own).sum() + ((scores == own).sum() + 1) / 2)
    assert (
        CountBaseline(FactLookup(train)).ranks(test, np.arange(len(test.role)), None).tolist()
        == expected
    )


def test_a_costly_baseline_takes_a_sample():
    counts = CountBaseline(FactLookup(kb := random_kb()))
    assert 0 < len(counts.affordable(kb, 1000)) < len(counts.affordable(kb, 1e9)) == len(kb.role)
