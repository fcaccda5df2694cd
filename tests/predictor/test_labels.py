"""A trained model meets other facts by label, or refuses them, or grows to hold them."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ENCODERS, HEADS, WITH_VECTORS
from tables import noise, orders
from torch.testing import assert_close
from triples import random_triples

import torch_nary as tn
from torch_nary.data import QueryBatch, align

QUICK = {"epochs": 1, "progress": False}
TABLE = pd.read_csv(tn.datasets.EXAMPLE)


def reversed_lines(kb):
    """The same facts, read from another line order, and so with other ids."""
    return tn.read(kb.to_frame().iloc[::-1, ::-1].reset_index(drop=True), relation="cast")


def test_a_reused_model_meets_facts_in_another_order_by_label(predictor, tmp_path):
    predictor.save(tmp_path)
    loaded = tn.load(tmp_path)
    parts = [reversed_lines(kb) for kb in (predictor.train, predictor.valid, predictor.test)]
    assert parts[0].vocabulary.entities[:5] != predictor.train.vocabulary.entities[:5]
    again = tn.Predictor(loaded.model, *parts, loaded.record, loaded.evidence)
    assert again.evaluate()["mrr"] == pytest.approx(predictor.evaluate()["mrr"], abs=0.01)

    expected = tn.Predictor(loaded.model, loaded.train, loaded.valid, loaded.test, {}).evaluate()[
        "mrr"
    ]
    rebuilt = tn.Model(loaded.model.members[0].encoder, loaded.model.members[0].head)
    for model, slack in ((loaded.model, 1e-3), (rebuilt, 0.08)):
        assert tn.fit(*parts, model=model, lr=1e-9, **QUICK).evaluate()["mrr"] == pytest.approx(
            expected, abs=slack
        )
    with pytest.raises(tn.InputError, match=r"no weights for 1 .* entities, such as 'Zed'.*start="):
        tn.fit(tn.read(TABLE.assign(actor="Zed")), model=loaded.model, **QUICK)


class Ones(tn.nn.Encoder):
    uses_graph = True

    def forward(self, data=None, hidden=None):
        return torch.ones(data["entity"].num_nodes, 8)


def test_an_encoder_with_no_free_vectors_serves_new_entities_from_their_facts():
    def graph(seed):
        triples = random_triples(seed, facts=120, entities=30).to_frame()
        ends = {name: f"g{seed}" + triples[name] for name in ("subject", "object")}
        return tn.read(triples.assign(**ends))

    old, new = graph(0), graph(1)
    encoder = tn.nn.FactGraphEncoder(0, old.num_roles, 8, inputs=Ones())
    predictor = tn.fit(old, model=tn.Model(encoder, HEADS["slot-mixer"](old, 8)), **QUICK)
    none = new.select(slice(0))
    direct = tn.Predictor(predictor.model, new, none, none, {}).vectors().set_index("entity")
    predictor.add_facts(new)
    pd.testing.assert_frame_equal(
        predictor.vectors().set_index("entity").loc[direct.index], direct, atol=1e-5
    )


@pytest.mark.parametrize("own", [False, True])
def test_a_model_that_never_trained_on_partial_queries_refuses_them(cast, own):
    model = tn.Model(ENCODERS["lookup"](cast[0], 8), HEADS["slot-mixer"](cast[0], 8))
    options = {"model": model} if own else {"model": "correlate", "paper": True, "dim": 8}
    with pytest.raises(tn.InputError, match=r"needs every role.*partial_queries"):
        tn.fit(cast[0], **options, **QUICK).predict("cast", "actor", {"film": "Harbour Lights"})


def test_a_plain_module_is_told_what_it_lacks(cast):
    with pytest.raises(tn.InputError, match=r"Embedding must subclass torch_nary\.nn\.Encoder"):
        tn.Model(torch.nn.Embedding(9, 8), HEADS["distmult"](cast[0], 8))


def test_a_seed_decides_the_training_of_ones_own_model(cast):
    def weights(before):
        torch.manual_seed(0)
        model = tn.Model(ENCODERS["lookup"](cast[0], 8), tn.nn.SlotMixer(1, 5, 8, dropout=0.5))
        torch.manual_seed(before)
        return tn.fit(cast[0], model=model, seed=3, **QUICK).model.state_dict()

    assert_close(weights(1), weights(2), atol=0, rtol=0)


def test_facts_that_are_nearly_all_unknown_are_a_mistake(predictor, cast):
    other = tn.read(TABLE[:50].map(str.upper))
    with pytest.raises(tn.InputError, match="unknown to train"):
        predictor.evaluate(other)
    with pytest.raises(tn.InputError, match="in test are unknown to train"):
        tn.fit(cast[0], cast[1], other, **QUICK)


@pytest.mark.parametrize("name", WITH_VECTORS)
def test_a_start_keeps_its_scores_and_gains_new_labels(name):
    old = random_triples(facts=150, entities=20, relations=2).unique()
    start = tn.fit(old, model=name, dim=12, evidence=False, **QUICK)
    state = {key: value.clone() for key, value in start.model.state_dict().items()}
    rows = [*old.to_frame().to_numpy().tolist()[::-1], ["x", "r9", "y"], ["y", "r9", "x"]]
    grown = tn.fit(tn.read(rows, layout="statements"), start=start, lr=1e-12, **QUICK)
    assert_close(start.model.state_dict(), state, atol=0, rtol=0)
    assert grown.record["model"] == name
    assert "x" in set(grown.predict("r9", "object", {"subject": "y"}, 99, True).entity)

    def scores(predictor):
        queries = QueryBatch.of_slots(align(old, predictor.train.vocabulary), np.arange(20))
        return predictor.context.scorer.scores(queries)[:, :20]

    if "transh-" in name:  # The groups of the new facts start afresh.
        assert (
            torch.corrcoef(torch.stack([scores(start).flatten(), scores(grown).flatten()]))[0, 1]
            > 0.9
        )
    else:
        assert_close(scores(grown), scores(start), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("table", [True, False])
def test_what_a_start_has_learnt_is_never_held_out(table, caplog):
    kb = tn.read(TABLE[:300]) if table else random_triples(facts=300, entities=40).unique()
    start = tn.fit(kb.select(slice(150)), dim=8, **QUICK)
    more = tn.read(TABLE[:300].assign(fee=np.arange(300) % 3)) if table else kb
    grown = tn.fit(*kb.split(), start=start, **QUICK)
    assert "that the start has learnt" in caplog.text and grown.evidence
    assert len(grown.test) and not grown.test.among(start.train).any()
    assert len(grown.train) + len(grown.valid) + len(grown.test) == len(kb)
    if table:
        assert (
            len(tn.fit(more, start=start, **QUICK).predict("table", "fee", {"film": TABLE.film[0]}))
            == 3
        )


def test_a_start_reads_its_new_columns_as_they_were_read():
    table = orders(300)
    start = tn.fit(tn.read(table), model="distmult", dim=8, **QUICK)
    table = table.assign(price=np.arange(300) / 7, tags=["a|b", "b|c"] * 150, n=2)
    options = {"bins": {"price": 3}, "multi": {"tags": "|"}, "count_column": "n"}
    grown = tn.fit(tn.read(table, **options), start=start, **QUICK)
    again = grown.read(table)
    assert again.num_rows == 600 and align(again, grown.train.vocabulary).among(grown.train).all()


def test_a_start_knows_its_rows_where_some_recur(caplog):
    table = noise(1200, 4, 9)
    start = tn.fit(tn.read(table[:600]), model="distmult", dim=8, **QUICK)
    assert start.train.rows_recur
    assert tn.fit(*tn.read(table[600:]).split(), start=start, **QUICK).test.num_rows == 60
    grown = tn.fit(*tn.read(table).split(), start=start, **QUICK)
    assert grown.test.num_rows < 80 and grown.test.among(start.train).mean() < 0.2
