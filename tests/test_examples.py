"""The examples run as they are, on small data."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from make_ogb import write_ogb

import torch_nary as tn

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Runs an example in a scratch folder, and returns what it prints."""
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.fixture
def statements(write):
    """A split folder in which a statement's qualifier tells its object."""
    rng = np.random.default_rng(0)
    lines = [f"s{i // 10}\tP1\to{i % 10}\tP2\tv{i % 10}\n" for i in rng.permutation(400)[:200]]
    for split, part in zip(tn.data.SPLITS, np.split(np.array(lines), [160, 180]), strict=True):
        folder = write(f"data/{split}.txt", "".join(part)).parent
    return folder


def figure(printed):
    return float(re.search(r"(?:MRR|Accuracy) ([\d.]+)", printed)[1])


@pytest.mark.parametrize(
    ("name", "least"), [("complete_table", 0.6), ("role_conv", 0.8), ("custom_head", 0.5)]
)
def test_an_example_learns(name, least, run):
    assert figure(run(name)) > least


def test_lightning(run):
    pytest.importorskip("lightning")
    assert figure(run("with_lightning")) > 0.5


@pytest.mark.parametrize(
    ("name", "options"),
    [("correlate_jf17k", ["--dim", 16]), ("mini_batches", ["--batch-size", 64])],
)
def test_a_benchmark_example_learns(name, options, run, tmp_path):
    table = pd.read_csv(tn.datasets.EXAMPLE).sample(frac=1, random_state=0)
    for split, rows in zip(tn.data.SPLITS, (table[:600], table[600:650], table[650:]), strict=True):
        rows.to_csv(tmp_path / f"{split}.csv", index=False)
    assert figure(run(name, "--data", tmp_path, "--epochs", 3, *options)) > 0.5


def test_qualifiers_help(run, statements):
    printed = run("qualifiers", "--data", statements, "--epochs", 2)
    given, left_out = map(int, re.findall(r"(\d+)%", printed))
    assert given > 90 and left_out < 50


def test_a_model_moves_to_a_new_graph(run, write, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_NARY_DATA", str(tmp_path))
    for name, (graph, held) in {
        "a": ("train", ["valid"]),
        "b": ("msg", ["new-valid", "test"]),
    }.items():
        forth, back = (
            [f"{name}{i + k}\twed\t{name}{i + 1 - k}\n" for i in range(0, 80, 2)] for k in (0, 1)
        )
        write(f"inductive/fb-v1/{graph}.txt", "".join(forth + back[6:]))
        for i, part in enumerate(held):
            write(f"inductive/fb-v1/{part}.txt", "".join(back[i:6:2]))
    printed = run("new_graph", "--model", "patterns")
    assert figure(printed) > 0.9 and "in the 1 fact" in printed


def test_an_explanation_names_facts_about_the_film_and_is_drawn(run, tmp_path):
    image = pytest.importorskip("matplotlib.image")
    answer, *facts = run("explain").splitlines()
    studio = pd.read_csv(tn.datasets.EXAMPLE).set_index("film").studio["Harbour Lights"].iloc[0]
    assert studio in answer
    assert len(facts) == 4 and all("Harbour Lights" in fact for fact in facts)
    assert image.imread(tmp_path / "explanation.png").std() > 0


def test_the_example_table_is_what_its_script_writes(run):
    assert run("make_cast") == tn.datasets.EXAMPLE.read_text()


def test_every_example_is_short_and_tested():
    tests = "".join(path.read_text("utf-8") for path in Path(__file__).parent.rglob("test_*.py"))
    for path in EXAMPLES.glob("*.py"):
        assert len(path.read_text("utf-8").splitlines()) < 80, path.name
        assert re.search(rf'{path.stem}(\.py)?"', tests), path.name


def test_the_ogb_example_learns(run, tmp_path):
    write_ogb(tmp_path, "ogbl-wikikg2", {"entity": 50}, 2, (512, 50, 50), negatives=20, groups=5)
    assert figure(run("ogb_submission", "--root", tmp_path, "--seeds", 1, "--steps", 100)) > 0.25
