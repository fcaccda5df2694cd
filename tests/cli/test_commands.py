import json
import re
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
    assert "raw" in printed and "counting alone" in printed
    assert run("evaluate", tmp_path) == (0, printed)
    assert "filtered" in run("evaluate", tmp_path, "--filtered")[1]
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
    assert str(reason) in run("predict", tmp_path, *QUERY)[1]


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
    assert "Rows that repeat another, and add to its count: 1." in summary["notes"]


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


def test_fit_says_how_well_each_of_nine_columns_is_filled(run, tmp_path):
    frame = pd.DataFrame({f"c{j}": [f"v{j}{i % (j + 2)}" for i in range(120)] for j in range(9)})
    frame.to_csv(path := tmp_path / "nine.csv", index=False)
    printed = run("fit", path, "--out", tmp_path / "m", "--model", "distmult", "--epochs", 1)[1]
    for name in frame:
        assert re.search(rf"{name}: complete is right in \d+% of 12 .* commonest .* \d+%", printed)


def test_complete_needs_no_model(run, write, tmp_path):
    path = write("a.csv", "who,city\n" + "Ann,Rome\nBob,Oslo\n" * 9 + "Ann,N/A\nTotal: 19 rows,\n")
    out = tmp_path / "out.csv"
    assert run("complete", path, "--out", out)[0] == 0
    *_, filled, total = out.read_text().splitlines()
    assert filled.startswith("Ann,Rome,0.") and total.rstrip(",") == "Total: 19 rows"
    assert "table itself" in run("complete", path, "--out", path)[0]


def test_many_queries_and_changes_to_a_saved_model(run, predictor, write, tmp_path):
    predictor.save(folder := tmp_path / "model")
    asked, films = (folder, "--relation", "cast", "--role", "studio"), "film\nHarbour Lights\nNew\n"
    queries = ("--queries", write("q.csv", films), "-k", 1, "--json")
    assert "Query 3: Unknown film 'New'" in run("predict", *asked, *queries)[0]
    new = write("new.csv", "film,studio\nNew,Old Mill\nNew,Old Mill\n")
    assert run("add", folder, new)[0] == 0
    first, second = json.loads(run("predict", *asked, *queries)[1])
    assert (first["entity"], second["entity"], second["rows"]) == ("Lantern Works", "Old Mill", 2)
    assert run("remove", folder, new)[0] == 0
    assert "Unknown film 'New'" in run("predict", *asked, *queries)[0]

    joint = run("predict", *asked, "--role", "director", *QUERY[-2:], "-k", 1)[1]
    assert "Lantern Works" in joint and "Ana Brook" in joint
    assert "cast(actor=" in run("discover", folder, "-k", 2, "--out", tmp_path / "d.csv")[1]
    assert len(pd.read_csv(tmp_path / "d.csv")) == 2


def test_fit_trains_on_and_splits_in_time(run, write, tmp_path):
    rows = [f"p{i % 5},t{i % 3},{2000 + i // 10}\n" for i in range(100)]
    old, new = (write(f"{n}.csv", "who,what,year\n" + "".join(rows[:n])) for n in (50, 100))
    assert run("fit", old, "--out", tmp_path / "a", "--model", "distmult", "--epochs", 1)[0] == 0
    options = ("--start", tmp_path / "a", "--split-by", "year", "--tensorboard", tmp_path / "log")
    assert run("fit", new, "--out", tmp_path / "b", *options)[0] == 0
    assert set(tn.load(tmp_path / "b").test.to_frame().year) == {"2009"}
    assert list((tmp_path / "log").glob("events.*"))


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
