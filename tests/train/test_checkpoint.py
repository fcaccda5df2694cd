import os
import signal
from dataclasses import replace

import pytest
import torch
from helpers import random_kb
from torch.testing import assert_close

import torch_nary as tn
from torch_nary import models
from torch_nary.cli import main
from torch_nary.train import ProgressBar, checkpoint, train
from torch_nary.train.run import Run

TRAIN, VALID, _ = random_kb(facts=200, entities=20).split(0.2, 0)


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def ctrl_c_interrupts():
    """A shell starts its background jobs with SIGINT ignored, and Python leaves it so."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def run(name, **changes):
    torch.manual_seed(0)
    model, settings = models.build(name, TRAIN, 8)
    settings = replace(settings, epochs=3, passes=3, negatives=6, checkpoint_every=0, **changes)
    try:
        history = train(model, TRAIN, VALID, settings, 0, ProgressBar(False))
    except KeyboardInterrupt:
        return model
    return model.state_dict(), [{**epoch, "seconds": 0} for epoch in history], torch.rand(1)


def after(calls, owner, name, action, monkeypatch):
    """Takes ``action`` when that function returns for the ``calls``-th time."""
    original, count = getattr(owner, name), iter(range(1, 10**6))

    def counted(*args):
        result = original(*args)
        if next(count) == calls:
            action()
        return result

    monkeypatch.setattr(owner, name, counted)


def kill():
    raise Killed


@pytest.mark.parametrize("name", ["correlate", "triplere-nodepiece", "triplere", "gm-transh-zero"])
def test_a_run_that_is_killed_again_and_again_ends_as_a_whole_one(name, tmp_path, monkeypatch):
    expected = run(name)
    # In a step, while writing a checkpoint, at the end of an epoch, and while writing the last one.
    for moment in ((3, Run, "step"), (2, checkpoint, "save_file"), (4, Run, "step")):
        with monkeypatch.context() as patch, pytest.raises(Killed):
            after(*moment, kill, patch)
            run(name, checkpoint=tmp_path)
    assert_close(run(name, checkpoint=tmp_path), expected, atol=0, rtol=0)
    monkeypatch.setattr(Run, "step", None)  # A finished run takes no more steps.
    assert_close(run(name, checkpoint=tmp_path), expected, atol=0, rtol=0)
    assert len(list(tmp_path.iterdir())) == 1


def test_another_run_does_not_take_the_checkpoint(tmp_path):
    run("distmult", checkpoint=tmp_path)
    assert_close(run("distmult", checkpoint=tmp_path, lr=0.5), run("distmult", lr=0.5))
    assert len(list(tmp_path.iterdir())) == 2


def test_ctrl_c_keeps_the_best_weights_and_the_run_can_go_on(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        after(6, Run, "step", lambda: os.kill(os.getpid(), signal.SIGINT), patch)
        model = run("distmult", checkpoint=tmp_path)
    curve = [epoch["valid_mrr"] for epoch in model.history]
    assert len(curve) == 3
    mrr = tn.Predictor(model, TRAIN, VALID, VALID, {}).evaluate()["mrr"]
    assert mrr == pytest.approx(max(curve))
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert_close(run("distmult", checkpoint=tmp_path), run("distmult"), atol=0, rtol=0)


def test_an_ignored_ctrl_c_stays_ignored(monkeypatch):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    after(2, Run, "step", lambda: os.kill(os.getpid(), signal.SIGINT), monkeypatch)
    assert_close(run("distmult"), run("distmult"), atol=0, rtol=0)
    assert signal.getsignal(signal.SIGINT) is signal.SIG_IGN


def test_ctrl_c_in_fit_gives_a_predictor_of_what_was_trained(cast, monkeypatch, tmp_path):
    after(40, Run, "step", lambda: os.kill(os.getpid(), signal.SIGINT), monkeypatch)
    with pytest.warns(UserWarning, match="interrupted"):
        predictor = tn.fit(*cast, progress=False)
    predictor.save(tmp_path)
    assert predictor.record["interrupted"]
    assert tn.load(tmp_path).evaluate()["mrr"] == predictor.evaluate()["mrr"] > 0.3


def test_the_default_model_resumes_in_any_stage(cast, tmp_path, monkeypatch):
    options = {"epochs": 1, "dim": 8, "progress": False}
    kb = cast[0].select(slice(200))
    with monkeypatch.context() as patch, pytest.raises(Killed):
        after(27, Run, "step", kill, patch)
        tn.fit(kb, checkpoint=tmp_path, checkpoint_every=0, **options)
    resumed, whole = tn.fit(kb, checkpoint=tmp_path, **options), tn.fit(kb, **options)
    for part in ("model", "evidence"):
        states = (getattr(predictor, part).state_dict() for predictor in (resumed, whole))
        assert_close(*states, atol=0, rtol=0)


def test_a_users_unseeded_model_resumes_but_is_not_taken_for_finished(tmp_path, monkeypatch):
    def fit():
        model = tn.Model(tn.nn.LookupEncoder(20, 4), tn.nn.DistMult(3, 4))
        options = {"epochs": 2, "passes": 3, "checkpoint_every": 0, "progress": False}
        return tn.fit(TRAIN, model=model, checkpoint=tmp_path / "run", **options).entity_vectors

    torch.manual_seed(1)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        after(4, Run, "step", kill, patch)
        fit()
    resumed, other = fit(), fit()
    torch.manual_seed(1)
    assert torch.equal(resumed, fit()) and not torch.equal(resumed, other)


def test_an_interrupted_command_spares_the_model_that_is_there(predictor, tmp_path, monkeypatch):
    predictor.save(tmp_path / "cast")
    after(3, Run, "step", lambda: os.kill(os.getpid(), signal.SIGINT), monkeypatch)
    command = ["", "fit", str(tn.datasets.EXAMPLE), f"--out={tmp_path / 'cast'}"]
    monkeypatch.setattr("sys.argv", command)
    with pytest.warns(UserWarning, match="interrupted"), pytest.raises(SystemExit, match="130"):
        main()
    assert tn.load(tmp_path / "cast").record["history"] == predictor.record["history"]
    assert tn.load(tmp_path / "cast-interrupted").record["interrupted"]
