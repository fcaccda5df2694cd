"""The models that need no entity vectors, on graphs that they were not fitted on."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import as_labels, random_kb
from pandas.testing import assert_frame_equal

import torch_nary as tn
from torch_nary.evidence.fitting.network import weighed
from torch_nary.evidence.graph.network import Blend, Opinions
from torch_nary.evidence.reranker import Example
from torch_nary.report import render_report

MODELS = ["patterns", "hcnet", "default"]


def town(name, people=70, lives="lives"):
    """Facts, and some more that follow: people live in the city of the firm that they work for."""
    rng = np.random.default_rng(len(name) + people)
    city, firm = rng.integers(12, size=25), rng.integers(25, size=people)
    rows = [(f"{name}f{f}", "based", f"{name}c{c}") for f, c in enumerate(city)]
    rows += [(f"{name}p{p}", "works", f"{name}f{f}") for p, f in enumerate(firm)]
    homes = [(f"{name}p{p}", lives, f"{name}c{city[f]}") for p, f in enumerate(firm)]
    rows = [rows[i] for i in rng.permutation(len(rows))] + homes[15:]
    return tn.read(rows, layout="statements"), tn.read(homes[:15], layout="statements")


@pytest.fixture(scope="module")
def fitted():
    train, valid = town("a")
    own = {"default": {"epochs": 4, "dim": 8}}
    return {m: tn.fit(train, valid, model=m, progress=False, **own.get(m, {})) for m in MODELS}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_carries_its_rule_to_other_entities_and_is_saved_there(fitted, name, tmp_path):
    (graph, test), predictor = town("new"), fitted[name]
    before, random = predictor.predict("lives", "object", {"subject": "ap0"}), torch.get_rng_state()
    with torch.no_grad():
        there = predictor.on(graph)
    assert torch.get_rng_state().equal(random)
    assert there.evaluate(test)["mrr"] > 0.9
    assert_frame_equal(predictor.predict("lives", "object", {"subject": "ap0"}), before)

    answers = there.predict("lives", "object", {"subject": "newp0"}, 999)
    assert set(answers.entity) == set(graph.vocabulary.entities)
    assert answers.probability.sum() == pytest.approx(1, abs=1e-4) and answers.probability[0] > 0.5
    assert [relation for relation, _ in answers.evidence[0][0].facts] == ["works", "based"]
    cited = [fact for reasons in answers.evidence for reason in reasons for fact in reason.facts]
    assert all((r, tuple(sorted(slots))) in as_labels(graph) for r, slots in cited)

    there.save(tmp_path)
    assert_frame_equal(
        tn.load(tmp_path).predict("lives", "object", {"subject": "newp0"}, 999), answers
    )


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_moves_as_the_fitted_one_does(fitted, name, tmp_path):
    fitted[name].save(tmp_path)
    graph, test = town("new", 30)
    first, second = (p.on(graph).evaluate(test).ranks for p in (fitted[name], tn.load(tmp_path)))
    assert first.tolist() == second.tolist()


def test_new_relations_are_counted_where_they_are_or_refused(fitted):
    graph, test = town("new", lives="sleeps")
    for name in ("patterns", "default"):
        assert fitted[name].on(graph).evaluate(test)["mrr"] > 0.9
    with pytest.raises(tn.InputError, match=r"no weights for 2 .* 'sleeps/subject'"):
        fitted["hcnet"].on(graph)


def test_a_model_that_needs_its_vectors_says_so():
    predictor = tn.fit(town("a")[0], model="distmult", epochs=1, progress=False)
    with pytest.raises(tn.InputError, match="needs the vectors of its own entities"):
        predictor.on(town("new")[0])


@pytest.mark.parametrize("name", MODELS)
def test_added_entities_are_served_without_vectors(fitted, name, tmp_path):
    fitted[name].save(tmp_path)
    predictor, (graph, test) = tn.load(tmp_path), town("new")
    old = predictor.evaluate(predictor.valid)["mrr"]
    predictor.add_facts(graph)
    assert predictor.evaluate(test)["mrr"] > 0.9
    assert predictor.evaluate(predictor.valid)["mrr"] > old - 0.05
    predictor.add_facts(tn.read([("hire", "works", "af0")], layout="statements"))
    city = predictor.predict("based", "object", {"subject": "af0"}, 1, True).entity[0]
    answers = predictor.predict("lives", "subject", {"object": city}, 999)
    assert answers.entity[0] == "hire" and answers.probability.sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("name", ["patterns", "hcnet"])
def test_tasks_work_without_vectors_or_say_that_they_need_them(fitted, name):
    predictor = fitted[name]
    assert predictor.classify(predictor.valid).verdict.mean() > 0.8
    assert len(predictor.audit(3)) == len(predictor.discover(3)) == 3
    assert "Entity map" not in render_report(predictor)
    with pytest.raises(tn.InputError, match="needs entity vectors"):
        predictor.similar("ap0")
    graph, test = town("new", 40, lives="sleeps")
    assert tn.fit(graph, start=predictor, progress=False).evaluate(test)["mrr"] > 0.8


def test_a_tables_counts_work_alone_and_on_other_rows(predictor, tmp_path):
    rows = pd.read_csv(tn.datasets.EXAMPLE).map("new {}".format)
    given = {"film": rows.film[0]}
    tn.fit(tn.read(rows, relation="cast"), model="patterns", progress=False).save(tmp_path)
    for there in (tn.load(tmp_path), predictor.on(predictor.read(rows))):
        assert there.predict("cast", "studio", given).entity[0] == rows.studio[0]


def test_hcnet_learns_nothing_from_facts_of_random_content():
    train, _, test = random_kb(facts=700, entities=200).split(test=0.3)
    predictor = tn.fit(train, model="hcnet", effort="quick", progress=False)
    assert predictor.record["history"][-1]["loss"] > 3  # A leak would bring it near 0.
    assert predictor.evaluate(test)["mrr"] < 2 * np.mean(1 / np.arange(1, 201))


def test_valid_drops_a_network_that_is_of_no_use():
    prior, noise = (3 * torch.randn(2, 4000, 9)).log_softmax(2)
    answer = prior.exp().multinomial(1)[:, 0]
    assert weighed(Blend(0.5), [Example(Opinions(noise, prior), answer)]).blend.tolist() == [0, 1]
    assert weighed(Blend(0.5), [Example(Opinions(prior, noise), answer)]).blend[0] > 0.9


def test_effort_chooses_the_parts():
    train, options = town("a", 30)[0], {"epochs": 1, "dim": 4, "progress": False}
    quick, best = (tn.fit(train, effort=effort, **options) for effort in ("quick", "best"))
    assert len(quick.model.members) == 1 and not quick.evidence.network and best.evidence.network
    assert {type(member.head) for member in best.model.members} == {tn.nn.SlotMixer, tn.nn.ComplEx}
    with pytest.raises(tn.InputError, match="quick"):
        tn.fit(train, effort="quik")
    with pytest.raises(tn.InputError, match="more epochs"):
        tn.fit(train, model="distmult", effort="best")


def test_only_the_given_entities_compete():
    predictor = tn.fit(*random_kb(facts=80).split(), model="distmult", epochs=1, progress=False)
    test, among = predictor.test, ["e1", "e2", "e3"]
    expected = []
    for _, queries, scores in predictor.without_held_out().context.scorer.of_slots(
        test, np.arange(len(test.role))
    ):
        own = scores[np.arange(len(scores)), queries.answer, None]
        expected += (1 + (scores[:, 1:4] > own).sum(1)).tolist()
    assert sorted(predictor.evaluate(filtered=False, among=among).ranks) == sorted(expected)


def test_the_network_is_weighed_on_batches_whose_queries_differ_in_length():
    def example(width):
        logs = torch.zeros(4, width).log_softmax(1)
        return Example(Opinions((logs + torch.eye(4, width)).log_softmax(1), logs), torch.arange(4))

    assert weighed(Blend(0.5), [example(6), example(9)]).blend[0] > 0.5
