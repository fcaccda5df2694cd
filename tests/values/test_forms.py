"""Numbers, dates and times as people write them."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import torch_nary as tn
from torch_nary.data.summary import summarize
from torch_nary.data.values import detect_form


def days(*moment):
    return (datetime(*moment) - datetime(1970, 1, 1)).total_seconds() / 86400


def kinds(kb):
    return {name: form.kind for name, form in kb.vocabulary.schema.forms.items()}


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        (["1,234.5", "12.0", "-3.5"], [1234.5, 12, -3.5]),
        (["1.234,5", "12,0", "7,5"], [1234.5, 12, 7.5]),
        (["12%", "3%"], [12, 3]),
        (["$5", "-$1,200"], [5, -1200]),
        (["12 oz", "16 oz"], [12, 16]),
        (['"73.3"^^xsd:decimal', '"2.5"^^xsd:decimal'], [73.3, 2.5]),
        (["2024-01-31", "1900-02-28"], [days(2024, 1, 31), days(1900, 2, 28)]),
        (["31/01/2024", "01/02/2024"], [days(2024, 1, 31), days(2024, 2, 1)]),
        (["1/31/2024", "1/2/2024"], [days(2024, 1, 31), days(2024, 1, 2)]),
        (["03 Mar 2021"], [days(2021, 3, 3)]),
        (["2024-01-31 18:30:00"], [days(2024, 1, 31, 18, 30)]),
        (["6:00 p.m.", "3:00 a.m."], [0.75, 0.125]),
    ],
)
def test_a_form_reads_its_labels_and_writes_them_back(labels, values):
    form = detect_form(labels)
    assert form.read(labels) == pytest.approx(values)
    assert form.write(np.array(values)) == labels


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=8), st.booleans())
def test_amounts_in_either_convention_are_read_as_python_wrote_them(cents, european):
    labels = [f"{n / 100:,.2f}" for n in cents]
    labels = [x.translate(str.maketrans(".,", ",.")) for x in labels] if european else labels
    assert detect_form(labels).read(labels) == pytest.approx(np.array(cents) / 100)


def test_two_spellings_of_a_value_are_one_entity():
    sizes = ["12 oz", "12.0 ounce", "12 oz", *(f"{n} oz" for n in range(13, 30))]
    kb = tn.read(pd.DataFrame({"size": sizes, "shop": "a"}))
    assert kb.num_entities == 19 and kb.count.max() == 3


def test_ids_and_postcodes_stay_labels_unless_told_otherwise():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "userID": rng.integers(1, 60, 300),
            "zip": rng.integers(10_000, 99_999, 300),
            "area": [f"{n:05}" for n in rng.integers(100, 130, 300)],
            "price": rng.normal(50, 10, 300).round(2),
            "day": [date(2024, 1 + n % 12, 1 + n % 28) for n in range(300)],
        }
    )
    assert kinds(tn.read(table)) == {"price": "number", "day": "date"}
    told = tn.read(table, kinds={"price": "label", "userID": "number"})
    assert kinds(told) == {"userID": "number", "day": "date"}
    assert summarize([told])["by_role"]["table/day"]["kind"] == "date, as 2024-12-31"


def test_dates_that_could_be_either_way_round_are_named_and_can_be_settled():
    table = pd.DataFrame({"when": [f"{n}/{n % 5 + 1}/2024" for n in range(1, 13)], "x": "a"})
    assert "may start with the day or with the month" in " ".join(tn.read(table).notes)
    settled = tn.read(table, kinds={"when": "day-first"}).vocabulary
    assert settled.coordinates[settled.entities.index("1/2/2024")] == days(2024, 2, 1)


def test_a_line_with_a_date_is_a_statement_with_a_time(tmp_path):
    lines = [f"p{i}\tmet\tq{i % 7}\t2014-03-{i % 28 + 1:02}" for i in range(40)]
    (path := tmp_path / "events.txt").write_text("\n".join(["40", *lines]))
    kb = tn.read(path)
    assert kb.labels(0) == ("met", [("subject", "p0"), ("object", "q0"), ("time", "2014-03-01")])
    assert len(kb) == 40 and kinds(kb) == {"date": "date"}


def test_inspect_suggests_a_key_under_another_name():
    orders = pd.DataFrame({"shipVia": [1, 2, 3] * 20, "city": list("abcd") * 15})
    shippers = pd.DataFrame({"shipperID": [1, 2, 3], "phone": list("xyz")})
    tables = {"orders": orders, "shippers": shippers}
    assert [j["option"] for j in summarize([tn.read(tables)])["joins"]] == ["shipVia=shipperID"]
    assert summarize([tn.read(tables, types={"shipVia": "shipperID"})])["joins"] == []


def test_values_and_numbers_that_are_labels_are_written_and_read_back(tmp_path):
    lines = [(f"p{i}", name, f"{i}.5") for i in range(20) for name in ("age", "height")]
    table = pd.DataFrame({"version": [f"1.{n}" for n in range(1, 30)], "size": np.arange(29) / 7})
    for kb in (tn.read(lines, layout="statements"), tn.read(table, kinds={"version": "label"})):
        again = tn.read(tmp_path / "out.tsv", **kb.write(tmp_path / "out.tsv"))
        assert kinds(again) == kinds(kb) != {} and again.num_entities == kb.num_entities
