import json
import os
import shutil
import statistics
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
import torch
from make_ogb import save_streaming, write_ogb

import torch_nary as tn
from torch_nary.cli import main
from torch_nary.datasets import catalog
from torch_nary.datasets.arrays import as_array, read_arrays
from torch_nary.datasets.ogb import load_ogb
from torch_nary.datasets.ogb_convert import convert
from torch_nary.evaluate import EmbeddingScorer, rank_slots, summarize
from torch_nary.evaluate.ranking import official_metrics
from torch_nary.leaderboard import run_ogb, seeds
from torch_nary.models.recipes import RECIPES, ogb_model

SHAPE = {"relations": 6, "sizes": (3000, 100, 120), "negatives": 40, "groups": 10}
TYPES = {"ogbl-wikikg2": {"entity": 200}, "ogbl-biokg": {"drug": 60, "protein": 90, "disease": 40}}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ogb")
    for name, types in TYPES.items():
        write_ogb(folder, name, types, **SHAPE)
    return folder


@pytest.mark.parametrize("name", TYPES)
def test_the_splits_are_what_was_saved(root, name):
    for split, kb in zip(("train", "valid", "test"), load_ogb(name, root), strict=True):
        (file,) = root.glob(f"{name.replace('-', '_')}/split/*/{split}.pt")
        saved, words = torch.load(file, weights_only=False), kb.vocabulary
        label, kind = np.array(words.entities, int), np.take(words.types, words.entity_types)
        assert np.array_equal(kb.relation, saved["relation"])
        for i, side in enumerate(("head", "tail")):
            types = np.array(saved.get(f"{side}_type", ["entity"] * len(kb)))
            assert np.array_equal(label[kb.entity[i::2]], saved[side])
            assert np.array_equal(kind[kb.entity[i::2]], types)
            assert np.array_equal(np.take(words.types, words.role_type[kb.role[i::2]]), types)
            if split != "train":
                some = kb.select(slice(5, None, 2))
                negatives = some.candidates(np.arange(i, len(some.entity), 2))[:, 1:]
                assert np.array_equal(label[negatives], saved[f"{side}_neg"][5::2])
                assert (kind[negatives] == types[5::2, None]).all()


@pytest.mark.parametrize(
    "save",
    [
        partial(torch.save, pickle_protocol=4),
        partial(torch.save, _use_new_zipfile_serialization=False),
        save_streaming,
    ],
)
def test_every_form_of_pickle_is_read(save, tmp_path, monkeypatch):
    monkeypatch.setattr("torch_nary.datasets.arrays._BYTES", 50)
    grid, words = np.arange(-200, 400).reshape(30, 20), np.array(["drug", "protéine"])
    arrays = [grid, grid.T, grid[:0], grid.astype(">i4"), words, words.astype(object), list(words)]
    save(dict(enumerate(arrays)), tmp_path / "split.pt")
    for value, array in zip(read_arrays(tmp_path / "split.pt").values(), arrays, strict=True):
        assert np.array_equal(as_array(value), array)


def test_pickled_code_is_refused_and_never_run(root, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    splits = shutil.copytree(root / "ogbl_wikikg2", tmp_path / "ogbl_wikikg2") / "split" / "time"
    torch.save({"head": Trap()}, splits / "valid.pt")
    with pytest.raises(tn.InputError, match="mkdir, which is no NumPy array"):
        load_ogb("ogbl-wikikg2", tmp_path)
    assert not (tmp_path / "sprung").exists()

    torch.save({"head": [200], "relation": [0], "tail": [1]}, splits / "train.pt")
    with pytest.raises(tn.InputError, match="train split has an entity that the graph lacks"):
        convert(splits, tmp_path / "out")


def test_a_missing_data_set_is_downloaded(root, tmp_path, monkeypatch):
    shutil.copytree(root / "ogbl_biokg", tmp_path / "biokg")
    shutil.make_archive(tmp_path / "biokg", "zip", tmp_path, "biokg")
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(catalog, "OGB_HOST", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.delenv("TORCH_NARY_DATA", raising=False)
    assert len(tn.datasets.load("ogbl-biokg")[2]) == 120
    with pytest.raises(tn.InputError, match="Could not download ogbl-wikikg2"):
        load_ogb("ogbl-wikikg2")
    server.shutdown()


class OnMps(torch.Tensor):
    """Stands for a tensor on Apple's GPU, which has no float64 until it is on the CPU again."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        out = super().__torch_function__(function, types, args, kwargs)
        if function is torch.Tensor.cpu:
            return out.as_subclass(torch.Tensor)
        with torch._C.DisableTorchFunctionSubclass():
            assert getattr(out, "dtype", None) != torch.float64, function
        return out


def test_the_official_metrics_need_no_float64_on_the_device(root):
    train, _, test = load_ogb("ogbl-biokg", root)
    model, _ = ogb_model("ogbl-biokg", "distmult", train, dim=8)
    head, x = model.eval().head, model.encoder()
    scorers = [
        EmbeddingScorer(head, vectors, train.vocabulary) for vectors in (x, x.as_subclass(OnMps))
    ]
    assert type(next(scorers[1].score_fixed_negatives(test, np.arange(2)))[1]) is OnMps
    plain, on_device = (official_metrics("ogbl-biokg", scorer, test) for scorer in scorers)
    assert on_device == plain


@pytest.mark.parametrize("name", RECIPES["ogbl-biokg"])
def test_our_ranks_are_the_evaluators_and_a_brute_forces(root, name):
    train, _, test = load_ogb("ogbl-biokg", root)
    model, _ = ogb_model("ogbl-biokg", name, train, dim=8)
    scorer = EmbeddingScorer(model.eval().head, model.encoder(), train.vocabulary)
    ranks, slots = rank_slots(scorer, test, None), np.arange(len(test.entity))
    official = official_metrics("ogbl-biokg", scorer, test)
    assert official == pytest.approx({key: summarize(ranks)[key] for key in official})
    assert "outdated" not in sys.modules
    for batch in scorer.of_slots(test, slots):
        columns = torch.from_numpy(train.vocabulary.column[test.candidates(batch.place)])
        own, rivals = batch.scores.gather(1, columns).split([1, 40], 1)
        brute = 1 + (rivals > own).sum(1) + (rivals == own).sum(1) / 2
        assert np.mean(ranks[batch.place] == brute.numpy()) > 0.9  # Rounding may swap near ties.


def test_a_score_that_is_not_a_number_is_an_error(root):
    train, _, test = load_ogb("ogbl-wikikg2", root)
    scorer = EmbeddingScorer(
        tn.nn.DistMult(6, 4), torch.full((200, 4), torch.nan), train.vocabulary
    )
    with pytest.raises(tn.DivergenceError):
        official_metrics("ogbl-wikikg2", scorer, test)


@pytest.mark.parametrize("name", TYPES)
def test_the_command_learns_resumes_and_fills_in_the_form(
    root, name, tmp_path, monkeypatch, capsys
):
    options = {"dim": 16, "root": root, "steps": 60, "lr": 0.05, "negatives": 16, "progress": False}
    run_ogb(name, "triplere-v2", tmp_path, seeds=1, **options)
    trained, run = [], seeds._run
    monkeypatch.setattr(seeds, "_run", lambda *args: trained.append(args[5]) or run(*args))
    command = f"ogb {name} --seeds 3 --dim 16 --steps 60 --set lr=0.05 --set negatives=16 --json"
    monkeypatch.setattr(sys, "argv", ["", *command.split(), f"--root={root}", f"--out={tmp_path}"])
    with pytest.raises(SystemExit, match="0"):
        main()
    form = json.loads(capsys.readouterr().out)
    assert trained == [1, 2]
    mrr = [json.loads(path.read_text())["test"]["mrr"] for path in tmp_path.glob("seed-*.json")]
    expected = {"mean": statistics.mean(mrr), "std": statistics.stdev(mrr)}
    assert form["test_mrr"] == pytest.approx(expected)
    assert min(mrr) > 0.2  # Chance is 0.1.
    assert form["parameters"] == (sum(TYPES[name].values()) + 3 * 6) * 16
    assert "--set lr=0.05" in form["command"]
    assert f"{expected['mean']:.4f} ± " in (tmp_path / "submission.md").read_text("utf-8")
    with pytest.raises(tn.InputError, match="holds another run"):
        run_ogb(name, "pairre", tmp_path, **options)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"name": "ogbl-wikikg"}, "Did you mean 'ogbl-wikikg2'"),
        ({"model": "hcnet"}, "Unknown OGB model"),
        ({"lr": "fast"}, "lr must be float"),
        ({"root": "nowhere"}, "no folder ogbl_biokg"),
    ],
)
def test_mistakes(options, problem, tmp_path):
    with pytest.raises(tn.InputError, match=problem):
        run_ogb(**{"name": "ogbl-biokg", "model": "transe", "out": tmp_path} | options)


def test_a_mistake_does_not_claim_the_folder(root, tmp_path):
    options = {"root": root, "seeds": 1, "steps": 2, "hard_negatives": 0.5, "progress": False}
    with pytest.raises(tn.InputError, match="width 7"):
        run_ogb("ogbl-biokg", "complex-rp", tmp_path, dim=7, **options)
    assert run_ogb("ogbl-biokg", "complex-rp", tmp_path, dim=8, **options)["seeds"] == 1


def test_fit_takes_the_recipe_and_evaluate_the_negatives(root, tmp_path):
    train, valid, test = load_ogb("ogbl-biokg", root)
    options = {"model": "pairre", "paper": True, "dim": 8, "steps": 5, "progress": False}
    predictor = tn.fit(train, valid, test, **options)
    metrics = predictor.evaluate()
    scorer = EmbeddingScorer(predictor.model.head, predictor.entity_vectors, train.vocabulary)
    assert metrics["mrr"] == pytest.approx(official_metrics("ogbl-biokg", scorer, test)["mrr"])
    assert "40 given negatives" in metrics.protocol
    predictor.save(tmp_path)
    assert tn.load(tmp_path).evaluate(load_ogb("ogbl-biokg", root)[2]) == metrics


@pytest.mark.parametrize("model", ["default", "triplere-v2"])
def test_a_seeds_model_is_kept_and_the_form_has_the_tuned_ranges(root, tmp_path, model):
    budget = {"effort": "quick", "epochs": 2} if model == "default" else {"steps": 5}
    options = {
        "seeds": 1,
        "dim": 8,
        "root": root,
        "progress": False,
        "tuned": {"lr": [0.001, 0.01]},
    }
    form = run_ogb("ogbl-wikikg2", model, tmp_path, lr=0.01, **options, **budget)
    kept, test = tn.load(tmp_path / "seed-0"), load_ogb("ogbl-wikikg2", root)[2]
    assert official_metrics("ogbl-wikikg2", kept.context.scorer, test)["mrr"] == pytest.approx(
        form["test_mrr"]["mean"]
    )
    text = (tmp_path / "submission.md").read_text()
    assert "lr: [0.001, 0.01*]" in text and "officiality: " in text and not len(kept.valid)
