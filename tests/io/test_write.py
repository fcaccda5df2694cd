import csv
import json
import os
import subprocess
import sys
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from helpers import as_labels

import torch_nary as tn
from torch_nary import files
from torch_nary.io import Options
from torch_nary.io.formats.sheet import Cell, with_cells
from torch_nary.io.sources import open_source
from torch_nary.io.write import FORMATS, write_frame, write_sheets

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "#N/A"]


@pytest.mark.parametrize("suffix", [*FORMATS, ".csv.gz"])
def test_what_is_written_reads_the_same(tmp_path, suffix):
    frame = pd.DataFrame({"a": ['say "hi",\nZoë', None, "007"], "n": [-5, 7, 7], "m": [1, "x", 1]})
    write_frame(path := tmp_path / f"table{suffix}", frame, "table")
    assert as_labels(tn.read(path, layout="table")) == as_labels(tn.read(frame))


def test_text_is_never_a_formula(tmp_path):
    frame = pd.DataFrame({"=name": FORMULAS})
    write_frame(tmp_path / "a.csv", frame, "a")
    with (tmp_path / "a.csv").open(newline="") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["'=name", *(f"'{text}" for text in FORMULAS[:-1]), "#N/A"]

    write_frame(tmp_path / "a.xlsx", frame, "a/b")
    cells = openpyxl.load_workbook(tmp_path / "a.xlsx").active["A"]
    assert [(c.value, c.data_type) for c in cells] == [(x, "s") for x in ["=name", *FORMULAS]]


def test_a_control_character_survives_a_workbook(tmp_path):
    frame = pd.DataFrame({"a": ["x\x1b[2J"], "b": ["y"]})
    write_frame(tmp_path / "a.xlsx", frame, "table")
    assert tn.read(tmp_path / "a.xlsx").vocabulary.entities == ("x\x1b[2J", "y")


def test_a_full_disk_leaves_the_old_file_whole(write, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space .*a\.csv was left as it was"):
        write_frame(path := write("a.csv", "old"), pd.DataFrame({"a": [1]}), "a")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def filled(path, out, column, row, label):
    table = open_source(path, Options(layout="table"))[0]
    write_sheets(out, [with_cells(table.sheet(), {column: [Cell(row, label, 0.5, "a, b")]})])
    return out.read_bytes()


def test_text_to_text_changes_nothing_else(write, tmp_path):
    lines = [
        ('# A "note", as typed\r\n', None),
        ('"who",what\r\n', '"who",what,what probability,what evidence\r\n'),
        ('"Red" Adair, "a,b" \n', '"Red" Adair, "a,b" ,,\n'),
        ("\r\n", None),
        ('"007",N/A\r\n', '"007",\'=x,0.5,"a, b"\r\n'),
        ('"two\r\nlines\nmore",=1+1', '"two\r\nlines\nmore",=1+1,,'),
    ]
    path = write("a.csv", "".join(old for old, _ in lines))
    expected = "".join(new or old for old, new in lines)
    assert filled(path, out := tmp_path / "out.csv", 1, 2, "=x").decode() == expected
    assert "=x" in tn.read(out).vocabulary.entities


def test_json_to_json_changes_nothing_else(write, tmp_path):
    path = write("a.jsonl", '{"a": 1.10, "b": {"x":\n 1e400}}\n{"b": "\\u00e9"}\n{"a": Infinity}')
    assert filled(path, tmp_path / "out.jsonl", 0, 1, "7").decode().splitlines() == [
        '{"a": 1.10, "b": {"x": 1e400}, "a probability": null, "a evidence": null}',
        '{"b": "\\u00e9", "a probability": 0.5, "a evidence": "a, b", "a": 7}',
        '{"a": "inf", "a probability": null, "a evidence": null}',
    ]


def test_an_infinity_is_written_as_valid_json(tmp_path):
    frame = pd.DataFrame({"a": [-np.inf, 1.5], "b": [[np.inf, np.nan], None]})
    write_frame(path := tmp_path / "a.json", frame, "a")
    assert json.loads(path.read_text()) == [
        {"a": "-inf", "b": ["inf", None]},
        {"a": 1.5, "b": None},
    ]


def test_parquet_to_parquet_keeps_every_type(tmp_path):
    saved = pa.table(
        {
            "n": pa.array([1, None], pa.int8()),
            "ids": [[2**60 + 1, None], None],
            "text": ["", None],
            "ratio": pa.array([np.nan, None], pa.float32()),
            "day": [date(1850, 3, 4), None],
        }
    )
    pq.write_table(saved, path := tmp_path / "a.parquet")
    filled(path, out := tmp_path / "out.parquet", 0, 1, "7")
    written = pq.read_table(out).select(range(5))
    assert (written.schema, written["n"].to_pylist()) == (saved.schema, [1, 7])
    assert str(written.drop("n").to_pydict()) == str(saved.drop("n").to_pydict())


def test_the_next_save_removes_what_a_killed_one_left(tmp_path):
    code = "import os, pathlib, runpy, sys\n"
    code += "with runpy.run_path(sys.argv[1])['replacing'](pathlib.Path('a')): os._exit(9)"
    subprocess.run([sys.executable, "-c", code, files.__file__], cwd=tmp_path, check=False)
    assert len(list(tmp_path.iterdir())) == 1
    (tmp_path / "mine.tmp").touch()
    with files.replacing(tmp_path / "a") as at_work:
        files.write_atomically(tmp_path / "a", b"")
        assert at_work.exists()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "mine.tmp"]
