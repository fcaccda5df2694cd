"""The manual's Python blocks run as they are, and MkDocs builds it without a warning."""

import re
from pathlib import Path

import pandas as pd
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
    names = {"__name__": __name__}
    exec("\n".join(BLOCKS[page]), names)
    assert any(
        isinstance(value, tn.Predictor | tn.KnowledgeBase | pd.DataFrame)
        for value in names.values()
    )


def test_the_manual_builds(tmp_path):
    from mkdocs.commands.build import build
    from mkdocs.config import load_config

    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(tmp_path), strict=True))
    reference = (tmp_path / "api" / "index.html").read_text("utf-8")
    text = re.sub(r"<[^>]*>", "", reference)
    assert [name for name in tn.nn.__all__ if name not in text] == []
    assert "arithmatex" in reference and not re.search(r":(math|class|meth|func):", text)
