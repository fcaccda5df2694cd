"""Many queries at once, chosen candidates, several open roles, and the likeliest missing facts."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from helpers import as_labels
from pandas.testing import assert_frame_equal

import torch_nary as tn
from torch_nary.tasks import discover

TABLE = pd.read_csv(tn.datasets.EXAMPLE)
QUICK = {"epochs": 2, "dim": 8, "progress": False}


@pytest.fixture(scope="module")
def families():
    """Marriages are stated both ways and in both wordings, and each person has one home."""
    rng, rows = np.random.default_rng(0), []
    for i in range(150):
        a, b, town = f"p{2 * i}", f"p{2 * i + 1}", f"t{rng.integers(12)}"
        rows += [("wed", a, b, town), ("wed", b, a, town), ("spouse", a, b), ("spouse", b, a)]
        rows += [("home", a, town), ("home", b, town)]
    return tn.read(rows, layout="tuples").split()


@pytest.fixture(scope="module", params=["default", "distmult"])
def graph(families, request):
    return tn.fit(*families, model=request.param, absorb=False, **QUICK)


@pytest.mark.parametrize("known", [True, False])
def test_many_queries_equal_a_loop(predictor, graph, known):
    rows = TABLE[:400:40].mask(np.random.default_rng(0).random((10, 5)) < 0.3)
    weddings = [{"2": f"p{i}", "3": f"t{i % 12}"} for i in range(10)]
    for model, relation, role, given in (
        (predictor, "cast", "actor", rows),
        (graph, "wed", "1", weddings),
    ):
        many = model.predict(relation, role, given, 3, known, reasons=True)
        frame = given.drop(columns=role) if role == "actor" else pd.DataFrame(given)
        for name, row in frame.iterrows():
            one = model.predict(relation, role, row.dropna().to_dict(), 3, known)
            own = many[many["query"] == name].drop(columns="query").reset_index(drop=True)
            assert_frame_equal(own, one, atol=1e-4)
            assert many.attrs["left_out"][name] == one.attrs["left_out"]
    assert "evidence" not in predictor.predict("cast", "actor", rows)
    assert predictor.predict("cast", "actor", rows[:0]).empty


def test_among_chooses_what_is_listed(predictor):
    film, chosen = {"film": "Harbour Lights"}, list(TABLE.actor.unique()[::20])
    every, some = (
        predictor.predict("cast", "actor", film, 999, among=among) for among in (None, chosen)
    )
    assert_frame_equal(some, every[every.entity.isin(chosen)].reset_index(drop=True))
    with pytest.raises(tn.InputError, match="Unknown actor"):
        predictor.predict("cast", "actor", film, among=["Nobody"])


def test_joint_answers_are_the_best_products(predictor):
    given, products = {"character": "Butler"}, {}
    for studio, _, first, *_ in predictor.predict("cast", "studio", given, 99).itertuples(
        index=False
    ):
        then = predictor.predict("cast", "director", given | {"studio": studio}, 99)
        products |= {
            (studio, d): first * p for d, p in zip(then.entity, then.probability, strict=True)
        }
    joint = predictor.predict("cast", ["studio", "director"], given, 5)
    found = dict(
        zip(zip(joint.studio, joint.director, strict=True), joint.probability, strict=True)
    )
    assert found == pytest.approx(pd.Series(products).nlargest(5).to_dict(), rel=1e-3)
    counts = TABLE[TABLE.character == "Butler"].value_counts(["studio", "director"])
    assert list(joint.rows) == [counts.get(pair, 0) for pair in found]

    new = predictor.predict("cast", ["studio", "director"], given, 5, include_known=False)
    assert new.attrs["left_out"] == sorted(counts.index) and not new.rows.any()


def test_a_model_that_needs_every_role_ranks_pairs_by_their_score(families):
    model = tn.fit(*families, model="distmult", **QUICK)
    joint = model.predict("wed", ["3", "2"], {"1": "p0"}, 4, include_known=True)
    towns = [{"1": "p0", "3": f"t{i}"} for i in range(12)]
    every = model.predict("wed", "2", towns, 4, include_known=True).nlargest(4, "score")
    assert list(joint["2"]) == list(every.entity)
    assert list(joint["3"]) == [towns[q]["3"] for q in every["query"]]


def test_discover_finds_held_out_facts_and_no_known_one(graph, families, monkeypatch):
    monkeypatch.setattr(discover, "_SCORED", 300)  # So that the walk must choose.
    found = graph.without_held_out().discover(30)
    facts = [
        (row.relation, tuple(row[["1", "2", "3"]].dropna().items()))
        for _, row in found.reindex(columns=["relation", "1", "2", "3"]).iterrows()
    ]
    assert len(set(facts)) == 30 and not set(facts) & set(as_labels(families[0]))
    assert found.probability.is_monotonic_decreasing and found.probability.between(0, 1).all()
    if graph.evidence:
        assert len(set(facts) & set(as_labels(families[1].joined(families[2])))) >= 28
        assert all(found.evidence)
    assert set(graph.discover(5, "home").relation) == {"home"}


def test_a_table_discovers_its_missing_combinations():
    rows = [row for row in product("abcd", "uvw", "xy") if row != ("a", "u", "x")]
    found = tn.fit(
        tn.read(pd.DataFrame(rows * 2, columns=["p", "q", "probability"])), **QUICK
    ).discover()
    assert found.iloc[:, :4].to_numpy().tolist() == [["table", "a", "u", "x"]]


def test_arguments_of_the_wrong_kind_are_named(predictor):
    film = {"film": "Harbour Lights"}
    for given in ("Harbour Lights", [list(film.items())] * 2, 7):
        with pytest.raises(tn.InputError, match="given must be"):
            predictor.predict("cast", "actor", given)
    for k in (None, 2.5):
        with pytest.raises(tn.InputError, match="k must be"):
            predictor.predict("cast", "actor", film, k)
    one, other = (predictor.predict("cast", "actor", given) for given in (pd.Series(film), film))
    assert one.equals(other)
