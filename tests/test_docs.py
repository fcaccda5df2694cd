"""The examples, and the Python blocks of the manual, run as they are."""

import re
import runpy
from pathlib import Path

import pytest

import torch_nary as tn

ROOT = Path(__file__).parents[1]
BLOCKS = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", BLOCKS)
def test_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(BLOCKS[page]), names)
    assert any(isinstance(value, tn.Predictor | tn.KnowledgeBase) for value in names.values())


@pytest.mark.parametrize(("name", "least"), [("complete_table", 0.6), ("role_conv", 0.8)])
def test_an_example_learns(name, least, capsys):
    runpy.run_path(ROOT / "examples" / f"{name}.py")
    assert float(capsys.readouterr().out.split()[1]) > least


def test_the_example_table_is_what_its_script_writes(capsys):
    runpy.run_path(ROOT / "examples" / "make_cast.py")
    assert capsys.readouterr().out == tn.datasets.EXAMPLE.read_text()
