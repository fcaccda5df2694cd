import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from triples import random_triples

from torch_nary.data import KnownAnswers, QueryBatch
from torch_nary.data.keys import KeySet
from torch_nary.data.ragged import count_in

KEYS = st.lists(st.integers(0, 40) | st.integers(0, 2**64 - 1), max_size=30)


@given(KEYS, KEYS)
def test_keys_are_found_and_counted_as_in_a_list(held, asked):
    keys, wanted = np.array(held, np.uint64), np.array(asked, np.uint64)
    assert KeySet(keys).has(wanted).tolist() == [key in held for key in asked]
    assert count_in(np.sort(keys), wanted).tolist() == [held.count(key) for key in asked]


def test_an_index_of_the_asked_facts_answers_as_a_whole_one():
    kb = random_triples(facts=400, entities=30)
    asked, slots = kb.select(slice(20)), np.arange(40)
    whole, part = (
        KnownAnswers(kb, asked=a).all(QueryBatch.of_slots(asked, slots)) for a in (None, asked)
    )
    assert len(whole[0]) > 40
    np.testing.assert_array_equal(whole, part)
