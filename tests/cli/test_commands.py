import json
import subprocess
import sys

import pandas as pd
import pytest

import torch_nary as tn
from torch_nary.cli import main

EXAMPLE = tn.datasets.EXAMPLE
QUERY = ("--relation", "cast", "--role", "actor", "--given", "film=Harbour Lights")


@pytest.fixture
def run(monkeypatch, capsys):
    """Runs a command, and returns its exit status or message, and its standard output."""

    def run(*args):
        monkeypatch.setattr(sys, "argv", ["torch-nary", *map(str, args)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().out

    return run


def test_evaluate_prints_what_fit_printed(run, tmp_path):
    status, printed = run("fit", EXAMPLE, "--out", tmp_path, "--epochs", 2, "--dim", 8, "--seed", 3)
    assert status == 0
    assert "filtered" in printed and "counting alone" in printed
    assert run("evaluate", tmp_path) == (0, printed)
    assert (
        json.loads(run("evaluate", tmp_path, "--json")[1]) == tn.load(tmp_path).evaluate().to_json()
    )
    assert "trained on" in run("evaluate", tmp_path, EXAMPLE)[1]


def test_predict(run, predictor, tmp_path):
    predictor.save(tmp_path)
    expected = predictor.predict("cast", "actor", {"film": "Harbour Lights"}, k=2)
    printed = json.loads(run("predict", tmp_path, *QUERY, "-k", 2, "--json")[1])
    for column in ("entity", "score", "probability"):
        assert [answer[column] for answer in printed] == list(expected[column])
    reason = expected.evidence[0][0]
    assert printed[0]["evidence"][0] == json.loads(json.dumps(vars(reason)))
    assert f"{expected.entity[0]} is {reason}" in run("predict", tmp_path, *QUERY)[1]


def test_a_benchmark_by_name(run, benchmarks, tmp_path):
    assert run("fit", "fb-auto", "--model", "distmult", "--epochs", 1, "--out", tmp_path)[0] == 0
    metrics = json.loads(run("evaluate", tmp_path, "--json")[1])
    assert metrics["queries"] == len((benchmarks / "fb-auto/test.txt").read_text().split()) - 2180
    assert json.loads(run("evaluate", tmp_path, benchmarks / "fb-auto", "--json")[1]) == metrics


def test_inspect(run, write):
    path = write("a.csv", "a,b,c\n1,2,\n2,3,x\n1,2,\n")
    summary = json.loads(run("inspect", path, "--type", "a=n", "--type", "b=n", "--json")[1])
    assert [summary[key] for key in ("facts", "entities", "relations", "roles")] == [2, 4, 1, 3]
    assert summary["facts_by_arity"] == {"2": 1, "3": 1}
    assert "Merged 1 duplicate fact." in summary["notes"]


def test_reading_options_are_saved_with_the_model(run, write, tmp_path):
    rows = "".join(f"{i};p{i % 7};t{i % 3}+u{i % 2};{i / 8}\n" for i in range(60))
    path, folder = write("a.csv", "id;who;tags;kg\n" + rows), tmp_path / "model"
    options = ("--multi", "tags=+", "--bins", "kg=2,4", "--model", "distmult", "--epochs", 1)
    assert run("fit", path, "--out", folder, *options)[0] == 0
    words = tn.load(folder).train.vocabulary
    assert (words.types, len(words.entities)) == (("who", "tags", "kg"), 7 + 5 + 3)
    novelty = json.loads(run("evaluate", folder, path, "--json")[1])["by"]["novelty"]
    assert set(novelty) == {"held out", "trained on"}
    assert "a/id cannot be predicted" in run("inspect", path)[1]


def test_commands_on_a_saved_model(run, predictor, write, tmp_path):
    predictor.save(folder := tmp_path / "model")
    table, out = write("a.csv", "film,studio\nHarbour Lights,\n"), tmp_path / "out.csv"
    assert json.loads(run("complete", folder, table, "--out", out, "--json")[1])["filled"] == 1
    assert "Harbour Lights,Lantern Works," in out.read_text()

    doubts = json.loads(run("audit", folder, "-k", 3, "--json", "--out", out)[1])
    assert [doubt["fact"] for doubt in doubts] == list(pd.read_csv(out).fact)
    assert f"Likelier: {doubts[0]['likelier']}" in run("audit", folder, "-k", 1)[1]

    assert predictor.similar("Forger").entity[0] in run("similar", folder, "Forger", "-k", 1)[1]
    assert run("vectors", folder, "--out", tmp_path / "x.parquet")[0] == 0
    assert pd.read_parquet(tmp_path / "x.parquet").equals(predictor.vectors())


def test_labels_cannot_steer_the_terminal(run, write):
    printed = run("inspect", write("a.csv", "[red]a,b\x1b[2J\n1,2\n"))[1]
    assert "[red]a" in printed
    assert r"b\x1b[2J" in printed


def test_mistakes_end_with_a_message(run, write, tmp_path):
    bad = write("bad.txt", "r a b\nr a\n")
    for args, message in [
        (("inspect", tmp_path / "absent.csv"), "no file or folder"),
        (("inspect", bad, "--layout", "tuples"), "line 2"),
        (("inspect", EXAMPLE, "--type", "actor"), "NAME=VALUE"),
        (("fit", EXAMPLE, "--out", tmp_path), "neither empty nor a saved model"),
        (("fit", EXAMPLE, "--out", tmp_path / "new", "--model", "x"), "Unknown model"),
        (("inspect", EXAMPLE, "--bins", "film=many"), "a count or edges"),
        (("fit", write("two.csv", "a,b\n1,2\n3,4"), "--out", tmp_path / "new"), "Too few facts"),
        (("predict", tmp_path, *QUERY), "not a saved model"),
    ]:
        status, printed = run(*args)
        assert message in status
        assert printed == ""


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        ("torch_nary.cli", {"torch", "numpy"}),
        ("torch_nary.nn", {"torch_nary.io", "typer", "pooch", "safetensors"}),
        ("torch_nary.predictor", {"torch_geometric", "pandas"}),
    ],
)
def test_imports_stay_light(module, absent):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not absent & set(loaded.stdout.split())
