import numpy as np
import pandas as pd
import pytest

import torch_nary as tn

TABLE = pd.read_csv(tn.datasets.EXAMPLE)
FILM = {"film": "Harbour Lights"}


def test_a_partial_query_finds_the_directors_company(predictor):
    answers = predictor.predict("cast", role="actor", given=FILM, k=3)
    film = TABLE[TABLE.film == FILM["film"]]
    company = set(TABLE[TABLE.director == film.director.iloc[0]].actor) - set(film.actor)
    assert len(set(answers.entity) & company) >= 2
    assert answers.score.is_monotonic_decreasing


def test_known_answers_are_left_out_and_the_rest_are_of_the_roles_type(predictor):
    new, every = (predictor.predict("cast", "actor", FILM, 999, known) for known in (False, True))
    assert set(every.entity) == set(TABLE.actor)
    assert set(every.entity) - set(new.entity) == set(TABLE[TABLE.film == FILM["film"]].actor)
    assert sorted(set(every.entity) - set(new.entity)) == new.attrs["left_out"]
    for answers in (new, every):
        assert answers.probability.sum() + answers.attrs["unseen"] == pytest.approx(1)


def test_predict_gives_the_ranking_that_evaluate_reports(predictor):
    ranks, strict = predictor.evaluate(filtered=False).ranks, predictor.without_held_out()
    for fact in range(5):
        relation, slots = predictor.test.labels(fact)
        for i, (role, answer) in enumerate(slots):
            answers = strict.predict(relation, role, slots[:i] + slots[i + 1 :], 999, True)
            assert list(answers.entity).index(answer) + 1 == ranks[predictor.test.ptr[fact] + i]


def test_a_head_that_needs_every_role_names_the_missing_ones(cast):
    predictor = tn.fit(cast[0], model="m-transh", epochs=1, progress=False)
    with pytest.raises(tn.InputError, match="Give 'character', 'director', 'studio' too"):
        predictor.predict("cast", "actor", FILM)


def test_a_qualifier_is_optional_and_may_repeat(write):
    kb = tn.read(write("a.txt", "a r b with c with d\nb r c\nd r a"), layout="statements")
    predictor = tn.fit(kb, model="distmult", epochs=1, progress=False)
    assert set(predictor.predict("r", "object", {"subject": "a"}).entity) == {"a", "c", "d"}
    given = [("subject", "a"), ("object", "b"), ("with", "c")]
    assert set(predictor.predict("r", "with", given).entity) == {"a", "b", "c"}


def test_facts_read_apart_meet_by_label(predictor):
    rows = pd.DataFrame(dict(predictor.test.labels(f)[1]) for f in range(len(predictor.test)))
    shuffled = tn.read(rows.iloc[::-1, ::-1])
    assert np.array_equal(predictor.evaluate(shuffled).ranks[::-1], predictor.evaluate().ranks)


@pytest.mark.parametrize(
    ("args", "problem"),
    [
        (("casts", "actor", FILM), "Did you mean 'cast'"),
        (("cast", "actors", FILM), "Did you mean 'actor'"),
        (("cast", "actor", {"film": "Harbor Lights"}), "Did you mean 'Harbour Lights'"),
        (("cast", "actor", {"studio": "Harbour Lights"}), "known as 'film'"),
        (("cast", "film", FILM), "'film' is named more than once"),
        (("cast", "actor", FILM, 0), "k must be"),
    ],
)
def test_mistakes(predictor, args, problem):
    with pytest.raises(tn.InputError, match=problem):
        predictor.predict(*args)


def test_held_out_facts_serve_predictions_and_never_ranks(predictor):
    relation, ((role, answer), *given) = predictor.test.labels(0)
    assert predictor.predict(relation, role, given, 999).set_index("entity").rows[answer] == 1
    parts = (predictor.train, predictor.valid, predictor.test)
    apart = tn.Predictor(predictor.model, *parts, {"absorb": False}, predictor.evidence)
    assert apart.predict(relation, role, given, 999).set_index("entity").rows[answer] == 0
    assert np.array_equal(apart.evaluate().ranks, predictor.evaluate().ranks)


def test_a_benchmarks_model_absorbs_nothing(benchmarks):
    parts = [kb.select(slice(50)) for kb in tn.datasets.load("fb-auto")]
    assert not tn.fit(*parts, model="distmult", epochs=1, dim=4, progress=False).record["absorb"]


def test_the_baseline_tells_a_model_that_learnt_from_one_that_did_not(predictor, cast):
    idle = tn.fit(*cast, model="distmult", epochs=1, lr=1e-9, progress=False).evaluate()
    learnt = predictor.evaluate()
    assert idle.baseline["mrr"] == learnt.baseline["mrr"] > 0.5
    assert learnt.baseline["gain"] == pytest.approx(learnt["mrr"] - learnt.baseline["mrr"])
    assert "no better" in idle.verdict and "above" in learnt.verdict


def test_similar_entities_are_the_nearest_of_the_exported_vectors(predictor):
    vectors = predictor.vectors().query("type == 'film'").set_index("entity").drop(columns="type")
    unit = vectors.div(np.linalg.norm(vectors, axis=1), axis=0)
    expected = (unit @ unit.loc[FILM["film"]]).drop(FILM["film"]).nlargest(4)
    found = predictor.similar(FILM["film"], k=4)
    assert dict(found.to_numpy()) == pytest.approx(expected.to_dict(), abs=1e-5)
    assert TABLE[TABLE.film.isin([*found.entity, FILM["film"]])].director.nunique() == 1
    with pytest.raises(tn.InputError, match="Did you mean 'Harbour Lights'"):
        predictor.similar("HARBOR LIGHTS")


def test_a_label_of_two_types_needs_one():
    kb = tn.read(pd.DataFrame({"user": [7, 8], "item": [7, 9]}))
    predictor = tn.fit(kb, model="distmult", epochs=1, progress=False)
    assert list(predictor.similar("7", type="item").entity) == ["9"]
    with pytest.raises(tn.InputError, match="'user' and 'item'"):
        predictor.similar("7")
