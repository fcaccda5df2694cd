import csv
import os

import openpyxl
import pandas as pd
import pytest
from helpers import as_labels

import torch_nary as tn
from torch_nary.io.write import FORMATS, write_frame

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
