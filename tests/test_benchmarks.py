"""The papers' experiments, in their quick mode."""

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
