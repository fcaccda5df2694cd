"""A table is a sample of rows: answers go by their counts, and are no surer than those allow."""

import pickle
import re
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from tables import CARRIERS, noise, orders

import torch_nary as tn
from torch_nary.evaluate.calibration import reliability

QUICK = {"epochs": 3, "dim": 16, "progress": False}
ORDERS = orders()


@pytest.fixture(scope="module")
def shipping():
    return tn.fit(*tn.read(ORDERS).split(), **QUICK)


@pytest.fixture(scope="module")
def flights():
    """An origin that depends weakly on the carrier, and a distance that the route decides."""
    rng = np.random.default_rng(0)
    carrier, dest = rng.integers(8, size=(2, 1500))
    origin = np.where(rng.random(1500) < 0.55, carrier % 3, rng.integers(3, size=1500))
    columns = {"carrier": carrier, "origin": origin, "dest": dest, "distance": 3 * dest + origin}
    frame = pd.DataFrame(
        {name: np.char.add(name, ids.astype(str)) for name, ids in columns.items()}
    )
    return tn.fit(tn.read(frame[:1000]), **QUICK), frame[:1000], frame[1000:]


def test_orders_are_completed_as_well_as_by_a_group_by_and_reported_so(shipping):
    new = orders(3000, seed=1)
    done = shipping.complete(new.assign(carrier=None))
    mode = ORDERS.groupby("customer").carrier.agg(lambda own: own.mode()[0])
    right = (done.carrier == new.carrier).mean()
    assert right >= (new.customer.map(mode) == new.carrier).mean() - 0.005
    assert done["carrier probability"].mean() == pytest.approx(right, abs=0.03)

    metrics, test = shipping.evaluate(), shipping.test.to_frame()
    figures = metrics.columns["carrier"]
    assert figures["right"] == pytest.approx(right, abs=0.06) and figures["cells"] == 200
    filled = shipping.without_held_out().complete(test.assign(carrier=None))
    for key, answer in (("right", filled.carrier), ("share", figures["commonest"])):
        assert figures[key] == pytest.approx((answer == test.carrier).mean())
    assert f"carrier: complete is right in {figures['right']:.0%} of 200" in str(metrics)
    assert pickle.loads(pickle.dumps(metrics)).to_json() == metrics.to_json()


def test_predict_gives_a_distribution_with_the_rows_behind_it():
    rng = np.random.default_rng(0)
    habits = rng.dirichlet([1, 1, 1], 60).repeat(8, 0)
    carrier = CARRIERS[(rng.random((480, 1)) > habits.cumsum(1)).sum(1)]
    carrier[:8] = ["post"] * 6 + ["sea"] * 2
    table = pd.DataFrame({"customer": np.arange(480) // 8, "carrier": carrier})
    predictor = tn.fit(tn.read(table), **QUICK)
    for known in (None, True):
        answers = predictor.predict("table", "carrier", {"customer": 0}, include_known=known)
        assert (list(answers.entity), list(answers.rows)) == (["post", "sea", "air"], [6, 2, 0])
        assert list(answers.probability) == pytest.approx([0.68, 0.25, 0.07], abs=0.09)
    assert (
        str(answers.evidence[0][0]) == "carrier is 'post' in 6 of the 8 rows where customer is '0'"
    )


def test_a_known_studio_comes_first_and_known_answers_are_never_silently_absent(predictor):
    film = {"film": "Harbour Lights"}
    first = predictor.predict("cast", "studio", film).iloc[0]
    assert (first.entity, first.rows) == ("Lantern Works", 7) and 0.95 < first.probability < 1
    assert (
        "'Lantern Works'" in predictor.predict("cast", "studio", film, 3, False).attrs["notes"][0]
    )
    assert "'Pia Holt'" in predictor.predict("cast", "actor", film, 2).attrs["notes"][0]


def test_an_origin_is_filled_by_the_commonest_of_its_carrier(flights):
    _, old, new = flights
    old, new = (frame[["carrier", "origin"]] for frame in (old, new))
    done = tn.complete(pd.concat([old, new.assign(origin=None)]), **QUICK)[1000:]
    mode = old.groupby("carrier").origin.agg(lambda own: own.mode()[0])
    assert list(done.origin) == list(new.carrier.map(mode))


def test_cells_filled_in_one_row_agree(flights):
    predictor, old, new = flights
    done = predictor.complete(new.assign(dest=None, distance=None))
    known = set(zip(old.origin, old.dest, old.distance, strict=True))
    assert set(zip(done.origin, done.dest, done.distance, strict=True)) <= known
    assert done["distance probability"].max() < 0.35  # A guessed destination makes it no surer.


def test_whole_and_partial_queries_are_calibrated(flights):
    predictor, _, new = flights
    said, right = [], []
    for size in (1, 2, 3):
        for given in map(list, combinations(new.columns, size)):
            for name in new.columns.drop(given):
                first = predictor.predict("table", name, new[given], k=1)
                said += list(first.probability)
                right += list(first.entity.to_numpy() == new[name].to_numpy())
                assert np.mean(said[-500:]) == pytest.approx(np.mean(right[-500:]), abs=0.09)
    assert np.abs(np.diff(reliability(np.array(said), np.array(right)))).mean() < 0.03


def test_noise_is_never_filled_with_confidence():
    predictor = tn.fit(tn.read(noise(600, 4, 12)), **QUICK)
    new = noise(300, 4, 12, 1).assign(c0=None)
    assert predictor.complete(new, min_probability=0.8).c0.isna().all()
    assert predictor.complete(new[:1], min_probability=0.8).c0.isna().all()
    assert predictor.complete(new)["c0 probability"].max() < 0.25


def test_noise_of_few_values_is_ranked_at_chance():
    metrics = tn.fit(*tn.read(noise(1000, 5, 3)).split(test=0.3), **QUICK).evaluate()
    assert metrics["hits@1"] == pytest.approx(1 / 3, abs=0.04)
    assert metrics.baseline["hits@1"] == pytest.approx(1 / 3, abs=0.1)


@pytest.mark.parametrize("model", ["default", "distmult"])
def test_sparse_columns_are_optional_and_leave_room_for_a_new_value(model):
    table = ORDERS[:200].assign(award=["Palm"] * 3 + [None] * 197, code=np.arange(200) % 170)
    predictor = tn.fit(tn.read(table, keep="code"), model=model, **QUICK)
    done = predictor.complete(table)
    assert done.award.count() == 3 and "'award'" in done.attrs["notes"][0]
    assert "fill=" in done.attrs["notes"][0] and "197" in done.attrs["notes"][0]
    named = predictor.complete(table, fill="award")
    assert named.award.count() == 200 and named["award probability"].max() <= 0.8
    given = table.iloc[5].dropna().drop("code").to_dict()
    assert predictor.predict("table", "code", given).attrs["unseen"] > 0.5


def test_a_row_in_which_nothing_is_known_stays_as_it_is(predictor):
    table = pd.read_csv(tn.datasets.EXAMPLE)[:12]
    for last in ({"actor": "Total: 12 rows"}, {"actor": "Checked by", "film": "Zed"}):
        both = pd.concat([pd.DataFrame([last]), table], ignore_index=True)
        for done in (predictor.complete(both), tn.complete(both, **QUICK)):
            assert done.iloc[0].dropna().to_dict() == last


def test_rows_that_differ_only_in_an_id_are_all_split_and_fitted():
    parts = tn.read(ORDERS[:300].assign(id=range(300))).split()
    predictor = tn.fit(*parts, model="distmult", epochs=1, progress=False)
    assert [kb.num_rows for kb in (predictor.train, predictor.valid, predictor.test)] == [
        240,
        30,
        30,
    ]


@pytest.mark.parametrize("model", ["default", "distmult"])
def test_a_summed_up_table_gives_what_its_rows_give(model):
    summed = ORDERS.value_counts().mul(10**6).reset_index(name="n")
    predictor = tn.fit(
        *tn.read(summed, count_column="n").split(), model=model, **QUICK | {"epochs": 2, "lr": 0.05}
    )
    assert predictor.evaluate().columns["carrier"]["right"] == pytest.approx(0.9, abs=0.02)
    first = predictor.predict("table", "carrier", {"customer": "c0", "product": "tea"}).iloc[0]
    rows = ORDERS.query("customer == 'c0' and product == 'tea'").carrier == "post"
    assert (first.entity, first.rows) == ("post", rows.sum() * 10**6)
    assert first.probability == pytest.approx(rows.mean(), abs=0.1)


def test_a_graphs_weights_steer_training():
    lines = [(f"s{i}", "r", f"o{j}", 20 if j == i % 3 else 1) for i in range(12) for j in range(3)]
    kb = tn.read(lines, layout="statements", count_column=-1)
    predictor = tn.fit(kb, model="distmult", dim=16, epochs=30, lr=0.05, progress=False)
    asked = [{"subject": f"s{i}"} for i in range(12)]
    best = predictor.predict("r", "object", asked, 1, include_known=True).entity
    assert list(best) == [f"o{i % 3}" for i in range(12)]


def recount(table, row, sentence):
    """What a reader finds who has only the table, the row, and the sentence."""
    column, value = re.match(r"(\w+) is '(.*?)'", sentence).groups()
    given = dict(re.findall(r"(\w+) is '(.*?)'", sentence)[1:])
    if same := re.search(r"the same (.*)", sentence):
        given = {name: row[name] for name in re.findall(r"c\d+", same[1])}
    elif "of the given values" in sentence:
        given = row.dropna().to_dict()
    rows = table[(table[list(given)].to_numpy(object) == list(given.values())).all(1)][
        column
    ].dropna()
    said = re.search(r"in (?:([\d,]+) of )?the ([\d,]+) row", sentence)
    return [int(n.replace(",", "")) for n in (said[1] or "1", said[2])], [
        (rows == value).sum(),
        len(rows),
    ]


def test_reasons_are_short_and_their_counts_can_be_recounted():
    table = noise(150, 19, 2)
    table = pd.concat([table, table[:60]], ignore_index=True)
    table["c18"] = table.c0 + table.c1 + table.c2 + table.c3
    holed = table.mask(np.random.default_rng(0).random(table.shape) < 0.015)
    done, forms = tn.complete(holed, **QUICK), set()
    for i, j in np.argwhere(
        holed.isna().to_numpy() & (holed.count(axis=1) == 18).to_numpy()[:, None]
    ):
        sentence = done[f"c{j} evidence"][i]
        said, found = recount(holed, holed.iloc[i], sentence)
        assert said == found and len(sentence) < 160, sentence
        forms.add("where" in sentence)
    assert forms == {True, False}


def test_linked_tables_lend_each_other_their_values():
    rng = np.random.default_rng(0)
    homes = pd.DataFrame(
        {"who": [f"p{i}" for i in range(400)], "town": rng.choice(list("abcdefgh"), 400)}
    )
    visits = homes.assign(day=rng.choice(["mon", "tue"], 400))
    predictor = tn.fit(tn.read({"homes": homes, "visits": visits[:300]}), **QUICK)
    done = predictor.complete(visits[300:].assign(town=None), relation="visits")
    assert (done.town == visits.town[300:]).mean() > 0.95
    assert done["town evidence"].str.contains("row of homes where who is").mean() > 0.9


def test_a_time_budget_bounds_the_work_on_a_wide_table(monkeypatch):
    """On a clock that each visible slot moves on, as if 500,000 took a second."""
    clock, scores = [0.0], tn.nn.SlotMixer.query

    def query(head, x, facts):
        clock[0] += len(x) / 500_000
        return scores(head, x, facts)

    monkeypatch.setattr(tn.nn.SlotMixer, "query", query)
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    tn.fit(*tn.read(noise(100, 250, 4)).split(), dim=8, time_budget=3, progress=False)
    assert clock[0] < 3.6


def test_a_cell_that_was_erased_from_a_fitted_row_comes_back(predictor):
    table = noise(600, 6, 12)
    done = tn.fit(tn.read(table), **QUICK).complete(table.assign(c0=None))
    assert (done.c0 == table.c0).mean() > 0.95
    films = predictor.complete(predictor.train.to_frame().assign(film=None))
    assert "each is taken for a new one" in films.attrs["notes"][-1]


def test_a_weighted_row_is_never_on_both_sides_of_a_split(tmp_path):
    weights = np.random.default_rng(0).uniform(5, 60, 600)
    parts = tn.read(noise(600, 6, 6).assign(w=weights), count_column="w").split()
    assert [kb.whole_rows.sum() for kb in parts] == [480, 60, 60]
    assert sum(kb.num_rows for kb in parts) == pytest.approx(weights.sum())
    tn.fit(*parts, **QUICK).save(tmp_path)
    metrics = tn.load(tmp_path).evaluate()
    assert metrics["hits@1"] < 0.25 and metrics.columns["c0"]["cells"] == 60


@pytest.mark.parametrize(
    "table",
    [
        ORDERS.assign(w=np.random.default_rng(0).uniform(500, 6000, len(ORDERS))),
        ORDERS.assign(w=1 / len(ORDERS)),
        ORDERS.value_counts(normalize=True).reset_index(name="w"),
    ],
    ids=["weights", "weights that add up to 1", "shares"],
)
def test_the_scale_of_weights_does_not_matter(table):
    kb, new = tn.read(table, count_column="w"), orders(2000, seed=1)
    assert list(tn.read(kb.to_frame()).whole_rows) == list(kb.whole_rows)
    done = tn.fit(*kb.split(), **QUICK).complete(new.assign(carrier=None))
    assert (done.carrier == new.carrier).mean() > 0.88
    assert done["carrier probability"].mean() == pytest.approx(0.9, abs=0.03)


def test_a_total_of_the_counts_is_no_row():
    summed = ORDERS.value_counts().reset_index(name="n")
    total = pd.DataFrame([{"customer": "Total", "n": len(ORDERS)}])
    kb = tn.read(pd.concat([summed, total]), count_column="n")
    assert kb.num_rows == len(ORDERS) and "total of the counts" in " ".join(kb.notes)


def test_a_cell_of_several_values_is_judged_as_complete_fills_it():
    table = noise(600, 3, 4)
    table["tags"] = [f"a{i}|b{i}" for i in np.random.default_rng(1).integers(10, size=600)]
    predictor = tn.fit(*tn.read(table, multi={"tags": "|"}).split(test=0.3), **QUICK)
    test, figures = predictor.test.to_frame(), predictor.evaluate().columns["tags"]
    done = predictor.without_held_out().complete(test.assign(tags=None))
    right = np.mean([one in own for one, own in zip(done.tags, test.tags, strict=True)])
    assert figures["cells"] == len(test) and figures["right"] == pytest.approx(right)

    rows = table[:5].assign(c1=["N/A", None, *table.c1[2:5]])
    split = rows.assign(tags=rows.tags.str.split("|"), c1=[None, None, *table.c1[2:5]])
    expected = predictor.predict("table", "c0", split)
    for given in (rows, rows.to_dict("records")):
        pd.testing.assert_frame_equal(predictor.predict("table", "c0", given), expected)


def test_rows_that_were_fitted_are_named_as_such():
    kb = tn.read(noise(600, 4, 6))
    predictor = tn.fit(*kb.split(), **QUICK)
    assert kb.rows_recur and not predictor.evaluate().fitted_share
    assert predictor.evaluate(kb).fitted_share >= 0.8
    metrics = predictor.evaluate(predictor.train)
    assert "fitted on 100% of these rows" in str(metrics) and "held-out" not in str(metrics)
    assert (metrics.ranks % 1 == 0).all()  # With no rows left to count, all values would tie.


def test_discover_is_sure_of_no_row_that_breaks_a_rule(flights):
    found = flights[0].discover(200)
    dest, origin, distance = (
        found[name].str.removeprefix(name).astype(int) for name in ("dest", "origin", "distance")
    )
    assert (distance == 3 * dest + origin)[found.probability > 0.01].all()
    assert found.probability.max() > 0.01


def test_a_row_with_no_relation_stays_as_it_is():
    table = ORDERS[:300].assign(kind=["a", "b"] * 150)
    predictor = tn.fit(tn.read(table, relation_column="kind"), model="distmult", **QUICK)
    done = predictor.complete(table[:3].assign(carrier=None, kind=["a", None, "b"]))
    assert list(done.carrier.isna()) == [False, True, False]
