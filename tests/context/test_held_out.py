"""No figure about held-out facts moves when those facts are added, removed or absorbed."""

import numpy as np
import pytest
from helpers import random_kb
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import noise, orders

import torch_nary as tn
from torch_nary.report import render_report

QUICK = {"epochs": 1, "dim": 8, "progress": False}
CASES = {
    "graph": (lambda: random_kb(facts=260, entities=25, roles=3, max_arity=3), "default"),
    "graph encoder": (lambda: random_kb(facts=260, entities=25, roles=3, max_arity=3), "correlate"),
    "distinct rows": (lambda: tn.read(noise(260, 4, 12)), "default"),
    "recurring rows": (lambda: tn.read(orders(400)), "default"),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    """A model, facts that it lacks and may use, and its figures with those alone."""
    make, model = CASES[request.param]
    rest, other, _ = make().split(valid=0.2, test=0)
    fitted = tn.fit(*rest.split(0.15, 0.15), model=model, **QUICK)
    return fitted, other, figures(anew(fitted, False, other))


def anew(fitted, absorb, *facts):
    parts, record = (fitted.train, fitted.valid, fitted.test), fitted.record | {"absorb": absorb}
    predictor = tn.Predictor(fitted.model, *parts, record, fitted.evidence)
    for kb in facts:
        predictor.add_facts(kb)
    return predictor


def figures(predictor):
    return (
        predictor.evaluate().to_json(),
        predictor.evaluate(predictor.valid, filtered=True).ranks.tolist(),
        predictor.calibration().round(5).tolist(),
        predictor.evaluate_classification(draws=1),
        predictor.evaluate_relations(),
    )


STEPS = st.tuples(st.sampled_from(["valid", "test"]), st.integers(1, 3), st.booleans())


@settings(max_examples=6)
@given(st.lists(STEPS, min_size=1, max_size=4), st.integers(0, 4), st.booleans())
def test_held_out_facts_move_no_figure(case, steps, when, absorb):
    fitted, other, expected = case
    predictor, removed = anew(fitted, absorb), set()
    for i, (name, stride, remove) in enumerate(steps):
        if i == min(when, len(steps) - 1):
            predictor.add_facts(other)
        facts = getattr(fitted, name).select(slice(None, None, stride))
        # A table's row can be taken away only once: a second time, an equal training row goes.
        if remove and not (facts.is_table and name in removed):
            predictor.remove_facts(facts)
            removed.add(name)
        else:
            predictor.add_facts(facts)
    assert figures(predictor) == expected


def test_the_report_is_unmoved_too(case):
    fitted, other, _ = case
    pages = (anew(fitted, True, other, *more) for more in ((), (fitted.test, fitted.valid)))
    assert len(set(map(render_report, pages))) == 1


def test_training_rows_are_hidden_only_if_they_are_the_evaluated_ones():
    train, valid, _ = tn.read(noise(500, 5, 5)).split(0.2, 0)
    predictor = tn.fit(train, **QUICK)
    assert valid.among(train).any() and "trained on" not in predictor.evaluate(valid).by["novelty"]
    some = train.select(np.arange(0, len(train), 4))
    assert predictor.evaluate(some).by["novelty"].keys() == {"trained on"}
    assert not some.among(predictor._snapshot.held_out(some).context.facts).any()


def test_an_entity_goes_with_its_last_added_fact():
    fitted = tn.fit(*tn.read(orders(400)).split(), **QUICK)
    new = fitted.read(orders(30).assign(carrier=[f"new{i}" for i in range(30)]))
    before = figures(fitted), fitted.predict("table", "carrier", {"customer": "c0"}, reasons=False)
    fitted.add_facts(new)
    assert figures(fitted) == before[0]
    fitted.remove_facts(new)
    assert fitted.added.vocabulary.entities == fitted.train.vocabulary.entities
    assert fitted.predict("table", "carrier", {"customer": "c0"}, reasons=False).equals(before[1])


@pytest.mark.parametrize("absorb", [False, True])
def test_a_removed_row_counts_no_more_in_predictions(absorb):
    predictor = tn.fit(*tn.read(orders(400)).split(), model="distmult", absorb=absorb, **QUICK)
    row = predictor.test.select(predictor.test.among(predictor.train)).select(slice(1))
    row, before = row.with_counts(np.ones(1)), predictor.context.facts.num_rows
    predictor.remove_facts(row)
    assert predictor.context.facts.num_rows == before - 1
