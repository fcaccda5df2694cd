"""Every format gives the facts of the same table as CSV."""

import gzip
import io
import json
from collections import Counter
from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import as_labels

import torch_nary as tn
from torch_nary.data import share_vocabulary

CSV = "who,code,year,day\nZoë,007,1999,2020-01-02\nBo,NA,,2020-01-03 10:30:00\nCy,,2004,\n"
FRAME = pd.DataFrame(
    {
        "who": ["Zoë", "Bo", "Cy"],
        "code": ["007", "NA", None],
        "year": [1999, None, 2004],
        "day": [datetime(2020, 1, 2), datetime(2020, 1, 3, 10, 30), None],
    }
)
DATED = FRAME.assign(day=["2020-01-02", "2020-01-03 10:30:00", None])
WRITERS = {
    "t.csv.gz": lambda path: path.write_bytes(gzip.compress(CSV.encode())),
    "t.xlsx": lambda path: FRAME.to_excel(
        path, sheet_name="t", startrow=2, startcol=1, index=False
    ),
    "t.parquet": FRAME.to_parquet,
    "t.jsonl": lambda path: DATED.to_json(path, orient="records", lines=True),
    "t.jsonl.gz": lambda path: DATED.to_json(path, orient="records", lines=True),
    "t.json": lambda path: DATED.to_json(path, orient="records", indent=2),
}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_reads_like_csv(write, tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert as_labels(tn.read(tmp_path / name)) == as_labels(tn.read(write("t.csv", CSV)))


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "t.json"])
def test_a_truncated_or_empty_file_is_refused(write, tmp_path, name):
    WRITERS[name](tmp_path / name)
    with pytest.raises(tn.InputError, match=r"damaged|line 3: this is not valid JSON"):
        tn.read(write(name, (tmp_path / name).read_bytes()[:-12]))
    with pytest.raises(tn.InputError, match="is empty"):
        tn.read(write(name, ""))


def test_typed_numbers_keep_their_digits(tmp_path):
    ids = pd.array([2**60 + 1, None], "Int64")
    pd.DataFrame({"a": ids, "b": np.float32([0.1, 2.5])}).to_parquet(tmp_path / "t.parquet")
    assert tn.read(tmp_path / "t.parquet").vocabulary.entities == (str(2**60 + 1), "0.1", "2.5")


def test_two_sheets_with_the_same_columns_stay_two_relations(tmp_path):
    rows = [["who", "what"], ["Ana", "tea"]]
    book = workbook(path := tmp_path / "a.xlsx", bought=rows, sold=rows, old=rows, notes=[["Hi"]])
    book["old"].sheet_state = "hidden"
    book.save(path)
    kb = tn.read(path)
    assert (kb.vocabulary.relations, len(kb), kb.num_entities) == (("bought", "sold"), 2, 2)
    assert "hidden sheet 'old'" in kb.notes[0] and "'notes'" in kb.notes[1]

    workbook(renamed := tmp_path / "b.xlsx", sold=[row[::-1] for row in rows], bought=rows)
    first, second = share_vocabulary(kb, tn.read(renamed))
    assert sorted(first.keys) == sorted(second.keys)
    with pytest.raises(tn.InputError, match=r"'sold'.* matches none"):
        share_vocabulary(tn.read(path, sheets="bought"), kb)
    with pytest.raises(tn.InputError, match="Did you mean 'sold'"):
        tn.read(path, sheets=["Sold "])


def test_a_merged_cell_is_in_each_of_its_rows_and_an_error_is_no_empty_cell(tmp_path):
    book = workbook(tmp_path / "a.xlsx", t=[["a", "b"], ["x", 1], [None, "#REF!"]])
    book["t"].merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    assert tn.read(tmp_path / "a.xlsx").labels(1) == ("t", [("a", "x"), ("b", "#REF!")])


def test_several_tables(write):
    first, second = pd.DataFrame({"a": ["x"], "b": ["y"]}), pd.DataFrame({"a": ["x"], "c": ["z"]})
    assert tn.read([first, second, first]).vocabulary.relations == ("table", "table 2")
    kb = tn.read({"one": first, "two": write("t.csv", "a,b\nx,y\n")})
    assert (kb.vocabulary.relations, kb.num_entities) == (("one", "two"), 2)


def test_a_list_is_several_values(write, tmp_path):
    rows = [{"film": "Tide", "actor": ["Ana", "Bo"]}, {"film": "Mile", "actor": []}]
    pd.DataFrame(rows).to_parquet(tmp_path / "t.parquet")
    expected = tn.read(write("t.csv", "film,actor\nTide,Bo | Ana|Bo\nMile,|"), multi={"actor": "|"})
    assert expected.labels(0) == ("t", [("film", "Tide"), ("actor", "Bo"), ("actor", "Ana")])
    lines = write("t.jsonl", "\n".join(map(json.dumps, rows)))
    for source in (lines, tmp_path / "t.parquet", pd.DataFrame(rows)):
        assert as_labels(tn.read(source, relation="t")) == as_labels(expected)


def test_wikipeople_records_are_statements(write):
    records = (
        '{"P1_h": "a", "P1_t": "b", "N": 4, "P2": ["c", "d"]}\n{"N": 2, "P3_t": "a", "P3_h": "c"}'
    )
    statements = write("a.txt", "a P1 b P2 c P2 d\nc P3 a")
    kb = tn.read(write("a.json", records))
    assert as_labels(kb) == as_labels(tn.read(statements, layout="statements"))
    with pytest.raises(tn.InputError, match="line 3: expected a statement"):
        tn.read(write("a.json", records + '\n{"P1_h": "a"}'))


def test_the_wikipeople_sample_has_the_arities_that_it_states(benchmarks):
    path = benchmarks / "formats" / "wikipeople-sample.json"
    stated = Counter(json.loads(line)["N"] for line in io.StringIO(path.read_text()))
    assert Counter(tn.read(path, deduplicate=False).arity.tolist()) == stated


@pytest.mark.parametrize(
    ("line", "problem"), [("7", "expected an object"), ('{"a": 1, "a": 2}', "occurs twice")]
)
def test_a_bad_record_is_shown(write, line, problem):
    with pytest.raises(tn.InputError, match=f"line 3: .*{problem}"):
        tn.read(write("a.jsonl", '{"a": 1, "b": 2}\n\n' + line))


def test_parquet_values_are_exact(tmp_path):
    amounts = pa.array([Decimal(0), Decimal("1e-8")], pa.decimal128(18, 8))
    table = pa.table({"ids": [[2**60 + 1, None], None], "amount": amounts})
    pairs = pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int64()))
    pq.write_table(table.append_column("pairs", pairs), path := tmp_path / "t.parquet")
    kb = tn.read(path, exclude="pairs")
    assert kb.vocabulary.entities == (str(2**60 + 1), "0", "0.00000001")
    with pytest.raises(tn.InputError, match=r"'pairs' .* is a map"):
        tn.read(path)


@pytest.mark.parametrize("text", ["a\0b", "a\ud800"], ids=["null", "surrogate"])
def test_a_label_that_is_no_text_is_refused(write, text):
    for record in ({"a": text, "b": 1}, {"a": [text], "b": 1}, {text: 1, "b": 1}):
        with pytest.raises(tn.InputError, match="line 2: a label has a null character or a lone"):
            tn.read(write("a.jsonl", '{"a": "\\ud83d\\ude00"}\n' + json.dumps(record)))
    with pytest.raises(tn.InputError, match=r"null character|not valid text"):
        tn.read(pd.DataFrame({"a": [text], "b": 1}, dtype=object))
