import re
from collections import Counter
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import as_labels, random_kb
from torch.testing import assert_close

import torch_nary as tn
from torch_nary import models
from torch_nary.evidence.graph.shortlist import LENGTH
from torch_nary.evidence.panel import SCORERS, FactScorer
from torch_nary.evidence.trials import Stages, run_trials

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
    assert (
        str(reason) == f"slot 1 is {b!r} in the 1 fact where slot 2 is {a!r} and slot 3 is {town!r}"
    )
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
    scorer = married.context.scorer
    test, slots = married.test, married.test.ptr[:-1]
    other = replace(test, entity=np.where(test.role == 0, 7, test.entity))
    first, second = (next(scorer.of_slots(kb, slots)).scores for kb in (test, other))
    assert_close(first, second, atol=0, rtol=0)
    assert_close(first.exp().sum(1), torch.ones(len(slots)), atol=1e-4, rtol=0)


def test_nothing_is_learnt_from_test_facts_or_from_more_than_a_few_numbers_of_valid(marriages):
    train, valid, test = marriages
    options = {**QUICK, "epochs": 1}  # One validation, which leaves no weights to choose among.
    first, second = (
        tn.fit(train, *rest, **options).evidence.state_dict() for rest in ((valid, test), (test,))
    )
    changed = {key for key in first.keys() & second if not torch.equal(first[key], second[key])}
    assert {key.split(".")[-1] for key in changed} == {"blend"}


def test_an_evaluated_fact_is_no_evidence_for_itself(married):
    some = married.train.select(slice(40))
    rest = married.train.select(slice(40, None))
    without = tn.Predictor(married.model, rest, married.valid, married.test, {}, married.evidence)
    assert married.evaluate(some).ranks.tolist() == without.evaluate(some).ranks.tolist()


def test_facts_of_random_content_are_not_predicted():
    train, valid, test = random_kb(facts=1500, entities=300).split()
    chance = np.mean(1 / np.arange(1, 301))
    assert tn.fit(train, valid, **QUICK).evaluate(test)["mrr"] < 2 * chance


def test_a_graphs_known_answers_come_first_with_their_fact(married):
    _, slots = married.train.labels(0)
    town = slots[2]
    known = {own[0][1] for _, own in as_labels(married.train) if town in own}
    answers = married.predict("married", "1", [town], len(known) + 1, include_known=True)
    assert set(answers.entity[:-1]) == known
    assert list(answers.probability == 1) == [True] * len(known) + [False]
    ((_, slots),) = answers.evidence[0][0].facts
    assert {town, ("1", answers.entity[0])} <= set(slots)

    new = married.predict("married", "1", [town])
    assert known <= set(new.attrs["left_out"]) and not known & set(new.entity)
    assert repr(min(new.attrs["left_out"])) in new.attrs["notes"][0]


def test_a_reader_can_recount_every_reason_on_a_graph():
    kb = random_kb(facts=500, entities=25, relations=2, roles=3, max_arity=3).unique()
    predictor, facts, kinds = (
        tn.fit(kb, model="patterns", progress=False),
        list(as_labels(kb)),
        set(),
    )
    for fact in range(60):
        relation, ((role, _), *given) = kb.labels(fact)
        for reason in chain(*predictor.predict(relation, role, given, 25).evidence):
            text = str(reason)
            if not (
                said := re.match(r"(\w+) is '(\w+)' in .*? of (r\d)([^,]*(?:, q[^,]*)*)(.*)", text)
            ):
                kinds.add("echo")
                continue
            kinds.add(said[5][:6])
            wanted = Counter(re.findall(r"(\w+) is '(\w+)'", said[4]))
            rests = [
                Counter(own) - wanted
                for name, own in facts
                if name == said[3] and wanted <= Counter(own)
            ]
            cases = [rest for rest in rests if said[1] in dict(rest.keys())]
            right = sum((said[1], said[2]) in rest for rest in cases)
            assert (right, len(cases)) == (reason.right, reason.cases), text
            assert f"{right} of the {len(cases)} facts" in text or "the 1 fact" in text
    assert kinds == {"", ", the ", ", whic", "echo"}


@pytest.mark.parametrize("facts", [1, 2, 5])
def test_a_handful_of_facts(facts):
    predictor = tn.fit(tn.read(pd.DataFrame({"a": list("vwxyz"[:facts]), "b": "k"})), **QUICK)
    answers = predictor.predict("table", "a", {"b": "k"})
    assert list(answers.rows) == [1] * facts
    assert answers.attrs["unseen"] == pytest.approx(1 - answers.probability.sum(), abs=1e-5)
    assert answers.attrs["unseen"] > 0.3
    assert predictor.predict("table", "a", {"b": "k"}, include_known=False).empty
    assert predictor.evaluate(predictor.train)["queries"] == 2 * facts


@pytest.mark.parametrize("name", ["gm-transh-zero", "triplere-nodepiece"])
def test_a_trials_tokens_and_groups_come_from_the_rest_alone(marriages, name):
    kb, stages = marriages[0], Stages(tn.Callback(), None)
    model, settings = models.build(name, kb, 8)
    job = (model, kb, None, [60], settings.changed(epochs=1), np.random.default_rng(0), stages, 1)
    (trial,) = run_trials(*job)
    rest, held = trial.open()[1].kb, trial.held
    if name == "triplere-nodepiece":
        # Entities that only the slice has are all spelt with no tokens, so their vectors are equal.
        absent = np.setdiff1d(held.entity, rest.entity)
        assert len(absent) > 2 and len(trial.vectors[absent].unique(dim=0)) == 1
    else:
        assert set(trial.head.keys.tolist()) == set(rest.query_keys().view(np.int64).tolist())


class Parity(FactScorer):
    """Favours the candidates whose number is as even as that of the first visible entity."""

    def __init__(self, kb):
        super().__init__(kb)
        self.odd = torch.nn.Buffer(torch.zeros(kb.num_entities))

    def fit(self, facts, rng):
        self.odd[:] = torch.tensor([int(label[1:]) % 2 for label in facts.kb.vocabulary.entities])

    def forward(self, facts, queries):
        given = self.odd[np.append(queries.entity, 0)[queries.ptr[:-1]]]
        return (given[:, None] == self.odd[queries.vocabulary.candidates[queries.type[0]]]).float()


@pytest.mark.parametrize("layout", ["table", "statements"])
def test_a_listed_scorer_is_weighed_and_saved(layout, monkeypatch, tmp_path):
    a, b = np.random.default_rng(0).integers(60, size=(2, 400))
    frame = pd.DataFrame({"subject": a, "relation": 0, "object": b // 2 * 2 + a % 2}).map(
        "e{}".format
    )
    parts = tn.read(
        frame, layout=layout, exclude=["relation"] if layout == "table" else None
    ).split(test=0.2)
    options = {**QUICK, "epochs": 1, "lr": 1e-6, "effort": "quick"}
    monkeypatch.setitem(SCORERS, "parity", Parity)
    (predictor := tn.fit(*parts, **options)).save(tmp_path)
    assert predictor.evidence.panel.weight.item() > 1
    assert (
        tn.load(tmp_path).evaluate()["mean_rank"] == predictor.evaluate()["mean_rank"] < 20
    )  # Of 60.
    monkeypatch.delitem(SCORERS, "parity")
    with pytest.raises(tn.InputError, match="scorer 'parity'"):
        tn.load(tmp_path)


def test_facts_of_a_high_arity():
    predictor = tn.fit(
        *random_kb(facts=40, entities=500, max_arity=80).split(), **QUICK | {"epochs": 1}
    )
    assert predictor.train.arity.max() > 67
    assert np.isfinite(predictor.evaluate().ranks).all()
