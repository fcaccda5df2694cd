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
    assert new.probability.sum() == pytest.approx(1)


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
