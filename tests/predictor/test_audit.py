import numpy as np
import pandas as pd
import pytest
import torch
from tables import orders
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
    assert (
        doubt.evidence[0].right == doubt.evidence[0].cases - 1 and doubt.likelier_probability > 0.85
    )


def test_a_table_is_audited_by_its_rows():
    table = orders()
    usual = table.groupby("customer").carrier.transform(lambda own: own.mode()[0])
    doubts = tn.fit(tn.read(table), model="distmult", epochs=1, progress=False).audit(None)
    odd = len(table[table.carrier != usual].drop_duplicates())
    assert (doubts.plausibility < 0.3).sum() == odd


def test_a_graphs_second_answer_where_there_is_usually_one_is_doubted():
    lines = [(f"p{i}", name, f"{name}{i % 7}") for i in range(150) for name in ("born", "lives")]
    predictor = tn.fit(
        tn.read(lines, layout="statements"), model="distmult", epochs=1, progress=False
    )
    second = tn.read([("p0", "born", "born3")], layout="statements")
    assert predictor.audit(facts=second).plausibility[0] < predictor.audit(1).plausibility[0] / 10
