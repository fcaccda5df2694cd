"""A named model's options, several seeds, and the search for settings."""

import numpy as np
import pytest

import torch_nary as tn

TRAIN, VALID, TEST = tn.read(tn.datasets.EXAMPLE).split()
QUICK = {"model": "triplere", "epochs": 2, "dim": 8, "progress": False}


def test_a_named_model_takes_its_parts_options_and_keeps_them(tmp_path):
    tn.fit(TRAIN, gamma=3.5, dropout=0.0, alpha=0.5, **QUICK).save(tmp_path)
    model = tn.load(tmp_path).model
    assert (model.head.gamma, model.head.dropout, model.loss.alpha) == (3.5, 0, 0.5)
    with pytest.raises(tn.InputError, match=r"'gama'.*gamma"):
        tn.fit(TRAIN, gama=3, **QUICK)


def test_seeds_give_the_mean_and_spread_of_single_fits():
    single = [
        tn.fit(TRAIN, VALID, TEST, seed=seed, **QUICK).evaluate()["mrr"] for seed in (0, 1, 2)
    ]
    spread = tn.fit(TRAIN, VALID, TEST, seeds=3, **QUICK).record["seeds"]["mrr"]
    assert spread == {
        "mean": pytest.approx(np.mean(single)),
        "std": pytest.approx(np.std(single, ddof=1)),
        "runs": single,
    }


def test_a_search_finds_the_best_trial_and_resumes(tmp_path):
    options = QUICK | {
        "space": {"lr": (1e-5, 0.1), "dropout": [0.0, 0.25]},
        "study": tmp_path / "study",
    }
    first = tn.tune(TRAIN, VALID, trials=2, **options).study.trials
    best = tn.tune(TRAIN, VALID, trials=4, **options)
    assert [t.params for t in best.study.trials[:2]] == [t.params for t in first]
    assert len(best.study.trials) == 4 and not len(best.test)
    assert best.evaluate(VALID)["mrr"] == max(trial.value for trial in best.study.trials)
    with pytest.raises(tn.InputError, match="other facts or settings"):
        tn.tune(TRAIN, TEST, trials=5, **options)


@pytest.mark.parametrize("model", ["hype", "ram", "stare", "gran"])
def test_a_baseline_learns_and_is_saved(model, tmp_path):
    predictor = tn.fit(TRAIN, VALID, TEST, model=model, dim=32, epochs=8, lr=0.02, progress=False)
    predictor.save(tmp_path)
    assert tn.load(tmp_path).evaluate()["mrr"] == predictor.evaluate()["mrr"] > 0.25
