"""The papers' experiments in their quick mode, and a few rows of the speed table."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import papers
import pytest

import torch_nary as tn


@pytest.mark.parametrize(
    ("what", "rows", "figure"),
    [
        ("links", 18, "links.svg"),
        ("classification", 14, None),
        ("ablation", 8, None),
        ("published", 10, None),
        ("nodes", 0, "fact-vectors.svg"),
    ],
)
def test_an_experiment_runs_and_resumes(what, rows, figure, tmp_path, capsys, monkeypatch):
    arguments = [what, "--quick", f"--keep={tmp_path}", f"--figures={tmp_path}"]
    papers.main(arguments)
    printed = capsys.readouterr().out
    lines = [line for line in printed.splitlines() if line.startswith("|")]
    assert len(lines) - 2 * printed.count("| --- |\n") == rows
    assert figure is None or "gm-transh-cosine" in (tmp_path / figure).read_text("utf-8")
    monkeypatch.setattr(tn, "fit", None)
    papers.main(arguments)
    assert capsys.readouterr().out == printed


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
def test_the_speed_table_sets_features_beside_peers_whose_results_agree(tmp_path):
    script, only = Path(papers.__file__).with_name("speed.py"), "(read csv|new edges) . 50 facts"
    subprocess.run([sys.executable, script, "--only", only, "--keep", tmp_path], check=True)
    figures = pd.read_csv(tmp_path / "speed-cpu.csv")
    assert figures.kind.tolist() == ["ours", "limit", "ours", "peer", "peer"]
    assert figures.failure.isna().all()
    for suffix in ("md", "svg"):
        assert "conv, new edges" in (tmp_path / f"speed-cpu.{suffix}").read_text("utf-8")
