"""The tutorial's commands, run as they are written, do what it says."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import torch_nary as tn
from torch_nary.cli import main

ROOT = Path(__file__).parents[1]


def test_a_messy_spreadsheet_is_completed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.DOTALL
    )
    for words in map(shlex.split, "".join(blocks).splitlines()):
        monkeypatch.setattr(sys, "argv", words)
        if words[0] == "python":
            assert words[1] == "examples/make_messy.py"
            runpy.run_path(ROOT / words[1])
            continue
        with pytest.raises(SystemExit, match=r"^0$"):
            main()
    said = capsys.readouterr()
    assert "add to its count: 3" in said.err and "above that of counting alone" in said.out
    assert tn.load("runs/castings").train.vocabulary.schema.left_out == ["booking"]

    before, after = (
        pd.read_excel(f"{name}.xlsx", header=2, engine="openpyxl")
        for name in ("castings", "completed")
    )
    assert_frame_equal(after[before.columns].mask(before.isna()), before)
    truth = pd.read_csv(tn.datasets.EXAMPLE)
    for column, least in (("character", 0.6), ("director", 0.95), ("studio", 0.95)):
        filled = before[column].isna()[: len(truth)]
        assert (after[column][: len(truth)] == truth[column])[filled].mean() >= least

    doubts = pd.read_csv("doubts.csv")
    doubts = doubts.dropna(subset="value").set_index(["row", "column"])
    assert set(doubts.index) == {(9, "studio"), (15, "fee")}
    assert doubts.suggestion[9, "studio"] == "Lantern Works"
    assert (after.fee / after.days)[before.fee.isna()].between(220, 280).mean() > 0.9
    assert "Entity map" in Path("report.html").read_text("utf-8")
