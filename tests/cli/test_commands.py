import json
import subprocess
import sys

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
    assert "filtered" in printed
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
    ],
)
def test_imports_stay_light(module, absent):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not absent & set(loaded.stdout.split())
