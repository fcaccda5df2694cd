import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

import torch_nary as tn
from torch_nary.data import QueryBatch, align
from torch_nary.evidence import FactIndex, in_words

TABLE = pd.read_csv(tn.datasets.EXAMPLE)


def test_planted_errors_are_found_with_their_correction(predictor):
    rows = TABLE.sample(8, random_state=0)
    studios = sorted(set(TABLE.studio))
    wrong = rows.assign(studio=[studios[studios.index(studio) - 1] for studio in rows.studio])
    train = tn.read(pd.concat([TABLE.drop(rows.index), wrong]), relation="cast")
    train = align(train, predictor.train.vocabulary)
    none = train.select(slice(0))
    listed = tn.Predictor(predictor.model, train, none, none, {}).audit(k=None)

    assert len(listed) == len(TABLE) and listed.plausibility.is_monotonic_increasing
    planted = [in_words(train.labels(fact)) for fact in range(len(TABLE) - 8, len(TABLE))]
    found = listed.reset_index().set_index("fact").loc[planted]
    assert found["index"].max() < 0.08 * len(TABLE)
    assert (found.likelier.to_numpy() == rows.studio.to_numpy()).sum() >= 6
    for fact, (reason,) in found.evidence.items():
        assert reason.facts and fact not in map(in_words, reason.facts)


def test_a_fact_is_scored_as_if_it_were_not_known(predictor):
    evidence, train = predictor.evidence.graph, predictor.train
    whole, candidates = FactIndex(train, train), train.vocabulary.candidates
    for fact in range(0, 60, 10):
        rest = FactIndex(train.select(np.arange(len(train)) != fact), train)
        for slot in train.slots_of(np.array([fact]))[:3, None]:
            scores = torch.zeros(
                1, len(candidates[train.vocabulary.role_type[train.role[slot[0]]]])
            )
            query = QueryBatch.of_slots(train, slot)
            hidden = evidence.rescore(whole, query, scores.clone(), leave_one_out=True)
            assert_close(
                hidden.exp(), evidence.rescore(rest, query, scores).exp(), atol=0.05, rtol=0
            )


def test_held_out_facts_are_doubted_no_more_than_training_facts(predictor):
    listed = predictor.audit(k=len(TABLE) // 2)
    held = predictor.valid.joined(predictor.test)
    names = [in_words(held.labels(fact)) for fact in range(len(held))]
    assert listed.fact.isin(names).mean() == pytest.approx(len(held) / len(TABLE), abs=0.04)


def test_a_second_answer_where_there_is_usually_one_is_doubted(predictor):
    twin = tn.read(TABLE[:1].assign(director=TABLE.director.iloc[-1]))
    (doubt,) = predictor.audit(facts=twin).itertuples()
    assert (doubt.role, doubt.likelier) == ("director", TABLE.director[0])
    assert doubt.evidence[0].pattern == "a known answer" and doubt.likelier_probability > 0.9
