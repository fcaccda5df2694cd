"""`tn.audit`: a table's wrong cells, and its mended copy."""

import json
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import torch_nary as tn
from torch_nary.cli import main
from torch_nary.report import render_report

CITIES = {"Bergen": "Norway", "Trondheim": "Norway", "Uppsala": "Sweden", "Göteborg": "Sweden"}
CITIES |= {"Aarhus": "Denmark", "Odense": "Denmark", "Tampere": "Finland", "Turku": "Finland"}
ERRORS = {  # A row and a column, and what is typed there.
    (3, "city"): lambda x: x[:2] + x[3:],
    (3, "day"): lambda _: "2023-02-30",
    (20, "country"): lambda x: "Finland" if x != "Finland" else "Norway",
    (31, "city"): str.upper,
    (40, "total"): lambda x: f"{float(x) * 10:.2f}",
    (55, "weight"): lambda x: x.replace(" kg", " KG"),
    (70, "country"): lambda _: "",
}


@pytest.fixture(scope="module")
def clean():
    rng = np.random.default_rng(0)
    city, count, price = (
        rng.choice(list(CITIES), 400),
        rng.integers(1, 30, 400),
        rng.uniform(2, 90, 400).round(2),
    )
    table = pd.DataFrame({"order": [f"o{i}" for i in range(400)], "city": city})
    table["country"], table["colour"] = (
        table.city.map(CITIES),
        rng.choice(["red", "green", "blue"], 400),
    )
    table["day"] = (np.datetime64("2023-01-01") + rng.integers(365, size=400)).astype(str)
    table["quantity"], table["price"] = count.astype(str), [f"{x:.2f}" for x in price]
    table["total"] = [f"{x:.2f}" for x in count * price]
    table["weight"] = [f"{n} kg" for n in rng.integers(1, 40, 400)]
    table.loc[398:, ["city", "country"]] = "Reykjavik", "Iceland"  # Rare, but consistent.
    return table


@pytest.fixture(scope="module")
def dirty(clean):
    table = clean.copy()
    for cell, mistype in ERRORS.items():
        table.at[cell] = mistype(clean.at[cell])
    return table


def test_a_clean_table_gets_no_doubts(clean):
    doubts = tn.audit(clean)
    assert doubts.empty and list(doubts) == [
        "row",
        "column",
        "value",
        "suggestion",
        "error_probability",
        "evidence",
    ]
    assert doubts.attrs["rules"] == [
        {"key": ["city"], "column": "country", "rows": 400, "exceptions": 0}
    ]


def test_each_kind_of_error_is_found_and_mended(clean, dirty):
    doubts = tn.audit(dirty.set_axis(dirty.index + 1000)).set_index(["row", "column"])
    assert set(doubts.index) == {(1000 + row, column) for row, column in ERRORS}
    for row, column in ERRORS.keys() - {(3, "day")}:
        assert doubts.suggestion[1000 + row, column] == clean.at[row, column]
        assert doubts.value[1000 + row, column] == dirty.at[row, column]


def test_the_repaired_copy_differs_in_the_listed_cells_alone(dirty, tmp_path):
    source, out = tmp_path / "orders.csv", tmp_path / "mended.csv"
    source.write_text(text := "Orders of 2023\n\n" + dirty.to_csv(index=False, sep=";"))
    doubts = tn.audit(source, repaired=out)
    changes = pd.read_csv(tmp_path / "mended.changes.csv", dtype=str, keep_default_na=False)
    assert len(changes) == doubts.repaired.sum() >= 5 and source.read_text() == text
    lines = [line.split(";") for line in text.splitlines()]
    for change in changes.itertuples():
        line, j = lines[int(change.row) - 1], lines[2].index(change.column)
        assert line[j] == change.value
        line[j] = change.suggestion
    assert out.read_text().splitlines() == [";".join(line) for line in lines]
    with pytest.raises(tn.InputError, match="is the table itself"):
        tn.audit(source, repaired=source)


def test_the_command_highlights_a_workbook(dirty, tmp_path, monkeypatch, capsys):
    dirty.to_excel(source := tmp_path / "orders.xlsx", index=False)
    words = [
        "audit",
        source,
        "--repaired",
        out := tmp_path / "out.xlsx",
        "--repair-probability",
        0.92,
        "--json",
    ]
    monkeypatch.setattr(sys, "argv", ["torch-nary", *map(str, words)])
    with pytest.raises(SystemExit, match=r"^0$"):
        main()
    doubts = json.loads(capsys.readouterr().out)
    cells = [cell for row in openpyxl.load_workbook(out).active for cell in row]
    colours = {
        (c.row, dirty.columns[c.column - 1]): c.fill.fgColor.rgb
        for c in cells
        if c.fill.patternType
    }
    assert colours == {
        (d["row"], d["column"]): "FFD9EAD3" if d["repaired"] else "FFFCE5CD" for d in doubts
    }
    assert len(set(colours.values())) == 2


def test_names_that_occur_nowhere_else_are_not_taken_for_the_answer():
    table = pd.read_csv(tn.datasets.EXAMPLE)
    rows = table.sample(40, random_state=0).index
    table.loc[rows, "director"] = [f"GARBAGE{i}" for i in range(40)]
    assert tn.audit(table).value.str.startswith("GARBAGE").sum() >= 35
    lines = [
        (film, name, x)
        for name in ("director", "studio")
        for film, x in zip(table.film, table[name], strict=True)
    ]
    for kb in (tn.read(table), tn.read(lines, layout="statements")):
        listed = tn.fit(kb, model="distmult", epochs=1, progress=False).audit(None)
        garbage = listed[listed.fact.str.contains("GARBAGE")]
        assert garbage.probability[garbage.entity.str.contains("GARBAGE")].max() < 0.3
        assert np.median(garbage.index) < len(listed) / 3


@pytest.mark.parametrize(
    "columns",
    [{"a": ["x"]}, {"a": [1.5, 2], "b": [None, None]}, {"a": ["x"] * 50, "b": [0.0] * 50}],
)
def test_a_table_with_little_in_it_has_no_doubts(columns):
    table = pd.DataFrame(columns)
    assert tn.audit(table).empty
    assert_frame_equal(table, pd.DataFrame(columns))


def test_the_report_starts_with_columns_doubts_and_rules(dirty):
    page = render_report(tn.fit(*tn.read(dirty).split(), effort="quick", progress=False))
    parts = (
        "How well each column",
        "off by",
        "Cells that look wrong: ",
        "2023-02-30",
        "have the same <strong>country",
        "Metrics",
    )
    assert sorted(parts, key=page.index) == list(parts)
