import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import torch_nary as tn

TABLE = pd.read_csv(tn.datasets.EXAMPLE)
QUICK = {"epochs": 1, "dim": 8, "progress": False}


def rows_of(kb):
    return pd.DataFrame(dict(kb.labels(f)[1]) for f in range(len(kb)))


@pytest.fixture(scope="module")
def shop():
    """Lists, numbers, bins and a relation column."""
    i = np.arange(60)
    frame = pd.DataFrame(
        {
            "event": np.where(i % 2, "sold", "bought"),
            "item": np.array(["oil", "tea", "jam"])[i % 3],
            "aisle": 7 + i % 3,
            "price": 10.0 * (i % 3) + i / 100,
            "tags": [[f"t{n % 3}", f"u{n % 5}"] for n in i],
        }
    )
    kb = tn.read(frame, relation_column="event", bins={"price": [10, 20]})
    return tn.fit(kb, model="distmult", **QUICK), frame


def test_only_empty_cells_change(predictor):
    table = TABLE.iloc[::-7, ::-1].assign(n=7, remark=[" =a ", None] * 54)
    holed = table.assign(studio=table.studio.mask(np.arange(len(table)) % 3 == 0))
    before = holed.copy()
    done = predictor.complete(holed)
    assert_frame_equal(holed, before)
    assert_frame_equal(done[table.columns], table)
    assert list(done.columns[7:]) == ["studio probability", "studio evidence"]
    assert done["studio probability"].notna().equals(holed.studio.isna())
    assert (
        done["studio evidence"]
        .dropna()
        .str.match(r"studio is .* in (\d+) of the \1 rows where")
        .all()
    )
    assert done.attrs["filled"] == holed.studio.isna().sum()


def test_a_batch_gives_what_predict_gives(predictor):
    strict, rows = predictor.without_held_out(), rows_of(predictor.test)[:12]
    rows = rows.assign(actor=None).drop(columns="character")
    done, answers = strict.complete(rows), strict.predict("cast", "actor", rows, k=1)
    assert list(done.actor) == list(answers.entity)
    assert list(done["actor probability"]) == pytest.approx(list(answers.probability), abs=1e-4)


def test_probabilities_hold_on_new_rows_where_a_known_answer_is_no_answer(predictor):
    truth = rows_of(predictor.test.joined(predictor.valid))
    holed = truth.assign(actor=truth.actor.mask(truth.index % 2 == 0))
    done = predictor.without_held_out().complete(holed)[::2]
    right = (done.actor == truth.actor[::2]).mean()
    assert right > 0.35
    assert done["actor probability"].mean() == pytest.approx(right, abs=0.15)


def test_a_cell_is_filled_alike_whatever_rows_come_with_it(predictor):
    holed = TABLE[:60].mask(np.random.default_rng(0).random((60, 5)) < 0.3)
    together = predictor.complete(pd.concat([holed, TABLE, TABLE], ignore_index=True))
    for i in range(0, 60, 6):
        alone = predictor.complete(holed[i : i + 1]).iloc[0]
        assert together.iloc[i][alone.index].tolist() == pytest.approx(
            alone.tolist(), abs=2e-4, nan_ok=True
        )


def test_unknown_values_and_unlikely_cells_are_reported(predictor):
    row = TABLE[:1].assign(actor="Nobody", film=None, studio=None)
    done = predictor.complete(row, min_probability=0.8)
    assert (done.actor[0], done.film[0], done.studio[0]) == ("Nobody", None, TABLE.studio[0])
    assert "'Nobody'" in done.attrs["notes"][0] and "below 0.8: 1" in done.attrs["notes"][1]


def test_a_text_file_keeps_its_title_delimiter_spaces_and_line_ends(predictor, write, tmp_path):
    lines = [
        "Casting",
        "",
        "film;studio;fee",
        " Harbour Lights ;;007",
        ";;",
        '"Zoë; 2";Old Mill;=1',
    ]
    path = write("renamed.csv", "\r\n".join(lines).encode("cp1252"))
    predictor.complete_file(path, out := tmp_path / "out.csv")
    assert out.read_bytes().startswith(b"\xef\xbb\xbfCasting\r\n")
    rows = list(csv.reader(io.StringIO(out.read_text("utf-8-sig")), delimiter=";"))
    assert rows[3][:3] == [" Harbour Lights ", TABLE.studio[0], "007"]
    assert rows[4:] == [[""] * 5, ["Zoë; 2", "Old Mill", "=1", "", ""]]


def test_a_workbook_keeps_its_styles_types_and_other_sheets(predictor, tmp_path):
    book = openpyxl.Workbook()
    for row in (
        ["Casting"],
        [],
        [None, "film", "studio", "share"],
        [None, TABLE.film[0], None, 0.5],
    ):
        book.active.append(row)
    book.active["D4"].number_format = "0%"
    other = book.create_sheet("other")
    other.append(["x", "y"])
    other.append([1, None])
    book.save(path := tmp_path / "in.xlsx")
    predictor.complete_file(path, out := tmp_path / "out.xlsx")
    page, other = openpyxl.load_workbook(out)
    assert [page[at].value for at in ("A1", "C4", "D4")] == ["Casting", TABLE.studio[0], 0.5]
    assert (page["D4"].number_format, page["E3"].value) == ("0%", "studio probability")
    assert 0.5 < page["E4"].value <= 1
    assert list(other.values) == [("x", "y"), (1, None)]
    with pytest.raises(tn.InputError, match="cannot hold 2 sheets"):
        predictor.complete_file(path, tmp_path / "out.csv")


def test_the_saved_reading_applies_and_values_take_their_columns_type(shop, tmp_path):
    shop[0].save(tmp_path)
    predictor, frame = tn.load(tmp_path), shop[1].astype({"aisle": "Int64"}).rename_axis("key")
    holed = frame.assign(aisle=frame.aisle.mask(frame.index < 6))
    assert_frame_equal(predictor.complete(holed)[frame.columns], frame)
    given = {"item": "tea", "price": 10.5, "tags": ["t1", "u1"]}
    assert predictor.predict("sold", "aisle", given, include_known=False).attrs["left_out"] == ["8"]

    holed.loc[0, "item"], holed.loc[1, "event"] = None, "lent"
    done = predictor.complete(holed)
    assert done.aisle.isna().tolist()[:3] == [True, True, False]
    assert "Unknown relation 'lent'" in str(done.attrs) and "needs all the rest" in str(done.attrs)


def test_a_filled_label_is_no_formula(write, tmp_path):
    path = write("a.csv", "item,aisle\n,7\n")
    kb = tn.read(pd.DataFrame({"item": "=cmd()", "aisle": [7, 8]}))
    predictor = tn.fit(kb, model="distmult", **QUICK)
    predictor.complete_file(path, out := tmp_path / "out.csv")
    assert pd.read_csv(out).item[0] == "'=cmd()"


def test_mistakes_leave_files_whole(predictor, write, tmp_path):
    path, out = write("a.csv", "film,studio\nHarbour Lights,\n"), write("out.csv", "old")
    for args, options, problem in [
        ((path, path), {}, "the table itself"),
        ((path, tmp_path / "out.pdf"), {}, "Unknown format"),
        ((write("b.csv", "x,y\n1,\n"), out), {}, "matches none"),
        ((path, out), {"relation": "casts"}, "Did you mean 'cast'"),
        ((path, out), {"bins": {"film": 2}}, "comes from the model"),
    ]:
        with pytest.raises(tn.InputError, match=problem):
            predictor.complete_file(*args, **options)
    assert (out.read_text(), path.read_text()) == ("old", "film,studio\nHarbour Lights,\n")
