"""Values as inputs and as answers, through `complete`, `predict` and `evaluate`."""

import re

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import torch_nary as tn


def weather(rows, seed):
    rng = np.random.default_rng(seed)
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1400, size=rows), "D")
    rain = rng.exponential(5, rows).round(3)
    heat = 12 - 10 * np.cos(day.dayofyear / 58) + rng.normal(0, 1, rows)
    sky = np.where(rain > 6, "rain", "sun")
    return pd.DataFrame({"day": day, "rain": rain, "heat": np.round(heat, 2), "sky": sky})


@pytest.fixture(scope="module")
def fitted():
    return tn.fit(*tn.read(weather(700, 0)).split(), progress=False)


def test_values_that_were_never_seen_decide_a_label_and_give_its_reason(fitted):
    new = weather(200, 1)
    done = fitted.complete(new.assign(sky=None))
    assert (done.sky == new.sky).mean() > 0.95
    row = done[done.rain > 12].iloc[0]
    right, cases = map(
        int,
        re.match(
            r"sky is 'rain' in (\d+) of the (\d+) rows nearest in rain", row["sky evidence"]
        ).groups(),
    )
    known = weather(700, 0)
    assert (
        right == (known.sky[(known.rain - row.rain).abs().nsmallest(cases).index] == "rain").sum()
    )


def test_a_number_gets_a_median_and_an_interval_that_holds_four_fifths(fitted):
    new = weather(600, 2)
    done = fitted.complete(new.assign(heat=np.nan))
    assert done.heat.dtype == float and (done.heat - new.heat).abs().mean() < 1.2
    assert 0.7 < new.heat.between(done["heat low"], done["heat high"]).mean() < 0.9


def test_a_date_is_written_in_its_columns_type_or_format(fitted, tmp_path):
    new = weather(30, 3)
    new.loc[0, "day"] = None
    done = fitted.complete(new)
    assert (
        done.day.dtype == new.day.dtype and done["day low"][0] <= done.day[0] <= done["day high"][0]
    )
    new.to_csv(tmp_path / "in.csv", index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
    fitted.complete_file(tmp_path / "in.csv", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv", sep=";").day[0] == f"{done.day[0]:%d.%m.%Y}"


def test_evaluate_gives_the_error_of_what_complete_writes_beside_the_medians(fitted):
    errors, test = fitted.evaluate().errors["heat"], fitted.test.to_frame()
    truth, train = test.heat.astype(float), fitted.train.to_frame().heat.astype(float)
    median = train.quantile(0.5, interpolation="lower")
    assert errors["median_error"] == pytest.approx((truth - median).abs().mean())
    written = fitted.without_held_out().complete(test.assign(heat=None)).heat.astype(float)
    assert errors["error"] == pytest.approx((truth - written).abs().mean(), rel=0.02)
    assert "heat: off by" in str(fitted.evaluate())


def test_a_saved_model_answers_alike(fitted, tmp_path):
    fitted.save(tmp_path)
    holed = weather(40, 4).mask(np.random.default_rng(0).random((40, 4)) < 0.2)
    assert_frame_equal(tn.load(tmp_path).complete(holed), fitted.complete(holed))
    answers = fitted.predict("table", "rain", {"sky": "rain", "heat": 3.14159})
    assert (
        5
        < float(answers.attrs["low"])
        < float(answers.attrs["median"])
        < float(answers.attrs["high"])
    )


@pytest.mark.parametrize("model", ["distmult", "correlate", "patterns"])
def test_other_models_take_values_too(model):
    table, new = (weather(rows, rows)[["rain", "sky"]] for rows in (600, 100))
    predictor = tn.fit(tn.read(table), model=model, epochs=8, progress=False)
    assert (predictor.complete(new.assign(sky=None)).sky == new.sky).mean() > 0.9
    rain = predictor.complete(new.assign(rain=np.nan)).rain
    assert rain[new.sky == "rain"].min() > rain[new.sky == "sun"].max()


def test_text_helps_where_it_says_something_and_is_left_out_where_not():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 6)) for _ in range(2000)]
    kind = rng.choice(["tea", "coffee"], 400)
    table = pd.DataFrame(
        {
            "name": [
                f"{w} {'leaves' if k == 'tea' else 'beans'}"
                for w, k in zip(words, kind, strict=False)
            ],
            "remark": words[1000:1400],
            "shop": rng.choice(list("abc"), 400),
            "kind": kind,
        }
    )
    predictor = tn.fit(tn.read(table[:300]), progress=False)
    assert predictor.train.vocabulary.schema.left_out == ["remark"]
    assert (predictor.complete(table[300:].assign(kind=None)).kind == kind[300:]).all()
    assert predictor.complete(table[:3].assign(name=None)).name.isna().all()


def test_a_fill_draws_on_the_linked_rows_values():
    rng = np.random.default_rng(0)
    products = pd.DataFrame(
        {"product": [f"p{i}" for i in range(600)], "price": rng.uniform(1, 99, 600).round(2)}
    )
    orders = products.assign(shop=rng.choice(list("ab"), 600), paid=(0.9 * products.price).round(2))
    orders = orders.drop(columns="price")
    predictor = tn.fit(
        tn.read({"products": products, "orders": orders[:500]}), effort="quick", progress=False
    )
    done = predictor.complete(orders[500:].assign(paid=np.nan), relation="orders")
    assert (done.paid - orders.paid[500:]).abs().mean() < 2
