from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import as_labels, random_kb
from torch.testing import assert_close

import torch_nary as tn
from torch_nary.evidence.shortlist import LENGTH

QUICK = {"epochs": 2, "dim": 8, "progress": False}


@pytest.fixture(scope="module")
def marriages(tmp_path_factory):
    """Symmetric facts between strangers, which no few numbers per person can hold."""
    rng = np.random.default_rng(0)
    lines = [
        f"married p{a} p{b} town{town}"
        for i, town in enumerate(rng.integers(20, size=400))
        for a, b in ((2 * i, 2 * i + 1), (2 * i + 1, 2 * i))
    ]
    path = tmp_path_factory.mktemp("marriages") / "facts.txt"
    path.write_text("\n".join(lines))
    return tn.read(path, layout="tuples").split()


@pytest.fixture(scope="module")
def married(marriages):
    return tn.fit(*marriages, absorb=False, **QUICK)


@pytest.mark.parametrize("model", ["default", "correlate", "triplere-v2"])
def test_evidence_lifts_any_model(marriages, model):
    alone, lifted = (
        tn.fit(*marriages, model=model, evidence=evidence, **QUICK).evaluate()["mrr"]
        for evidence in (False, True)
    )
    assert lifted > max(0.7, alone + 0.2)


def test_the_reason_is_the_mirrored_fact(married):
    known = as_labels(married.train)
    for fact in range(len(married.test)):
        _, ((_, a), (_, b), (_, town)) = married.test.labels(fact)
        if ("married", mirror := (("1", b), ("2", a), ("3", town))) in known:
            break
    best = married.predict("married", "2", {"1": a, "3": town}, include_known=True).iloc[0]
    reason = best.evidence[0]
    assert (best.entity, reason.facts) == (b, [("married", list(mirror))])
    assert reason.pattern == (
        "the slot 1 in a fact of married with the same slot 3 and whose slot 2 is the given slot 1"
    )
    mirrored = sum(
        ("married", (("1", two[1]), ("2", one[1]), three)) in known
        for _, (one, two, three) in known
    )
    assert f"right in {mirrored} of {mirrored} cases" in str(reason)
    assert best.probability > 0.9


def test_every_cited_fact_is_a_known_fact_and_the_last_has_the_answer(predictor):
    known, cited = as_labels(tn.read(tn.datasets.EXAMPLE)), 0
    for role in ("actor", "character", "director"):
        answers = predictor.predict("cast", role, {"film": "Harbour Lights"}, 30, True)
        for entity, reasons in zip(answers.entity, answers.evidence, strict=True):
            for reason in reasons:
                assert all((name, tuple(sorted(slots))) in known for name, slots in reason.facts)
                assert entity in dict(reason.facts[-1][1]).values()
                assert 0 < reason.right <= reason.cases or reason.pattern == "a known answer"
                cited += 1
    assert cited > 30


def test_evaluate_reports_the_ranking_of_predict_inside_and_outside_the_shortlist():
    predictor = tn.fit(*random_kb(facts=600, entities=150).split(test=0.03), absorb=False, **QUICK)
    ranks, expected = predictor.evaluate(filtered=False).ranks, []
    for fact in range(len(predictor.test)):
        relation, slots = predictor.test.labels(fact)
        for i, (role, answer) in enumerate(slots):
            answers = predictor.predict(relation, role, slots[:i] + slots[i + 1 :], 999, True)
            expected.append(answers.set_index("entity").score.rank(ascending=False)[answer])
    assert ranks.tolist() == expected
    assert ranks.min() < LENGTH / 2 and ranks.max() > 1.5 * LENGTH


def test_scores_are_log_probabilities_that_ignore_the_hidden_entity(married):
    scorer = married._strict.scorer
    test, slots = married.test, married.test.ptr[:-1]
    other = replace(test, entity=np.where(test.role == 0, 7, test.entity))
    first, second = (next(scorer(kb, slots)).scores for kb in (test, other))
    assert_close(first, second, atol=0, rtol=0)
    assert_close(first.exp().sum(1), torch.ones(len(slots)), atol=1e-4, rtol=0)


def test_nothing_is_learnt_from_test_facts_or_from_more_than_three_numbers_of_valid(marriages):
    train, valid, test = marriages
    options = {**QUICK, "epochs": 1}  # One validation, which leaves no weights to choose among.
    first, second = (
        tn.fit(train, *rest, **options).evidence.state_dict() for rest in ((valid, test), (test,))
    )
    assert [k for k in first if not torch.equal(first[k], second[k])] == ["reranker.blend"]


def test_an_evaluated_fact_is_no_evidence_for_itself(married):
    some = married.train.select(slice(40))
    rest = married.train.select(slice(40, None))
    without = tn.Predictor(married.model, rest, married.valid, married.test, {}, married.evidence)
    assert married.evaluate(some).ranks.tolist() == without.evaluate(some).ranks.tolist()


def test_facts_of_random_content_are_not_predicted():
    train, valid, test = random_kb(facts=1500, entities=300).split()
    chance = np.mean(1 / np.arange(1, 301))
    assert tn.fit(train, valid, **QUICK).evaluate(test)["mrr"] < 2 * chance


@pytest.mark.parametrize("partial", [False, True])
def test_probabilities_are_calibrated(predictor, partial):
    said, right, strict = [], [], predictor.without_held_out()
    for fact in range(len(predictor.test)):
        relation, slots = predictor.test.labels(fact)
        for i, (role, answer) in enumerate(slots[:3]):
            given = slots[:i] + slots[i + 1 :]
            answers = strict.predict(relation, role, given[1:2] if partial else given, 99, True)
            if answer not in set(answers.entity[answers.score > 0]):
                best = answers[answers.score <= 0].iloc[0]
                said.append(best.probability)
                right.append(best.entity == answer)
    assert np.mean(said) == pytest.approx(np.mean(right), abs=0.1)


def test_known_answers_come_first_with_their_fact(predictor):
    film = ("film", "Harbour Lights")
    facts = as_labels(tn.read(tn.datasets.EXAMPLE))
    cast = {dict(slots)["actor"] for _, slots in facts if film in slots}
    answers = predictor.predict("cast", "actor", [film], len(cast) + 1, include_known=True)
    assert set(answers.entity[:-1]) == cast
    assert list(answers.probability == 1) == [True] * len(cast) + [False]
    ((_, slots),) = answers.evidence[0][0].facts
    assert {film, ("actor", answers.entity[0])} <= set(slots)


@pytest.mark.parametrize("facts", [1, 2, 5])
def test_a_handful_of_facts(facts):
    predictor = tn.fit(tn.read(pd.DataFrame({"a": list("vwxyz"[:facts]), "b": "k"})), **QUICK)
    answers = predictor.predict("table", "a", {"b": "k"}, include_known=True)
    assert list(answers.probability) == [1] * facts
    assert predictor.predict("table", "a", {"b": "k"}).empty
    assert predictor.evaluate(predictor.train)["queries"] == 2 * facts


def test_facts_of_a_high_arity():
    predictor = tn.fit(*random_kb(facts=40, entities=500, max_arity=80).split(), **QUICK)
    assert predictor.train.arity.max() > 67
    assert np.isfinite(predictor.evaluate().ranks).all()
