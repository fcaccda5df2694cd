import json
import os
from pathlib import Path

import pandas as pd
import pytest
import torch
from helpers import ENCODERS, HEADS, Tanh
from pandas.testing import assert_frame_equal

import torch_nary as tn
from torch_nary.models import MODELS
from torch_nary.nn.configurable import ConfigurableModule
from torch_nary.predictor import storage
from torch_nary.predictor.config import KINDS, describe

FORMAT_1 = Path(__file__).with_name("format-1")
BINARY = ("transe", "transh", "transr", "rotate", "ntn", "complex", "complex-rp", "autosf")


def assert_same(first, second):
    assert first.evaluate().to_json() == second.evaluate().to_json()
    relation, ((role, _), *given) = first.test.labels(0)
    assert_frame_equal(first.predict(relation, role, given), second.predict(relation, role, given))


@pytest.mark.parametrize("name", MODELS)
def test_round_trip(cast, name, tmp_path):
    parts = [kb.select(slice(60)).star_to_clique() for kb in cast] if name in BINARY else cast
    predictor = tn.fit(
        *parts, model=name, epochs=1, dim=None if name == "patterns" else 12, progress=False
    )
    predictor.save(tmp_path / "runs" / name)
    loaded = tn.load(tmp_path / "runs" / name)
    assert_same(predictor, loaded)
    assert loaded.train.vocabulary == predictor.train.vocabulary
    assert loaded.record["history"] == predictor.record["history"]


def test_a_users_head_is_passed_in_and_never_imported(cast, tmp_path):
    model = tn.Model(ENCODERS["graph"](cast[0], 8), HEADS["whole-fact"](cast[0], 8)).double()
    predictor = tn.fit(*cast, model=model, epochs=1, progress=False)
    predictor.save(tmp_path)
    with pytest.raises(tn.InputError, match="head=Tanh"):
        tn.load(tmp_path)
    assert_same(predictor, tn.load(tmp_path, head=Tanh))


def test_a_swapped_head_is_the_one_that_is_saved(cast, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    model = tn.Model(ENCODERS["lookup"](cast[0], 8), HEADS["distmult"](cast[0], 8))
    model.head = HEADS["triplere"](cast[0], 8)
    predictor = tn.fit(*cast, model=model, epochs=1, progress=False)
    predictor.save("~/model")
    assert_same(predictor, tn.load(tmp_path / "model"))


@pytest.mark.parametrize("name", sorted(path.parent.name for path in FORMAT_1.glob("*/*")))
def test_models_saved_in_format_1_still_open(name):
    expected = json.loads((FORMAT_1 / "scores.json").read_text())[name]
    answers = tn.load(FORMAT_1 / name).predict("r", "object", {"subject": "a"}, include_known=True)
    assert dict(zip(answers.entity, answers.score, strict=True)) == pytest.approx(
        expected, abs=1e-4
    )


def test_a_table_saved_in_format_1_ranks_as_it_did_and_fills_by_rows(tmp_path):
    folder = FORMAT_1.with_name("format-1-table")
    expected = json.loads((folder / "expected.json").read_text())
    tn.load(folder).save(tmp_path)
    for predictor in map(tn.load, (folder, tmp_path)):
        assert predictor.evaluate().ranks.tolist() == expected["ranks"]
        assert predictor.evaluate(filtered=False).ranks.tolist() == expected["raw"]
        for key, known in (("new", None), ("known", True)):
            given = {"product": "N/A", "carrier": "sea"}
            answers = predictor.predict("orders", "customer", given, include_known=known)
            assert dict(zip(answers.entity, answers.score, strict=True)) == pytest.approx(
                expected[key], abs=1e-4
            )
    done = predictor.complete(pd.DataFrame({"customer": ["c1"], "product": "N/A", "carrier": None}))
    assert done.carrier[0] in ("post", "sea", "air") and done["carrier probability"][0] < 0.8


def test_every_built_in_part_has_a_key_that_is_not_its_class_name(predictor):
    parts = {
        kind
        for kind in vars(tn.nn).values()
        if isinstance(kind, type) and issubclass(kind, ConfigurableModule)
    }
    assert parts - set(KINDS.values()) == {tn.nn.Encoder, tn.nn.Head, tn.nn.BinaryHead, tn.nn.Loss}
    assert "SlotMixer" not in json.dumps(describe(predictor.model))


def test_damage_anywhere_is_refused(predictor, tmp_path):
    predictor.save(tmp_path)
    whole = (path := tmp_path / storage.FILE).read_bytes()
    for at in range(0, len(whole) - 9, len(whole) // 12):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(tn.InputError, match="damaged"):
            tn.load(tmp_path)
    path.write_bytes(whole[:100_000] + bytes(1 << 16) + whole[100_000 + (1 << 16) :])
    with pytest.raises(tn.InputError, match="checksum"):
        tn.load(tmp_path)


def test_a_loaded_model_needs_its_file_no_more(predictor, tmp_path):
    predictor.save(tmp_path)
    state = torch.get_rng_state()
    loaded = tn.load(tmp_path)
    assert torch.equal(state, torch.get_rng_state())
    if (maps := Path("/proc/self/maps")).exists():
        assert str(tmp_path) not in maps.read_text()
    os.truncate(tmp_path / storage.FILE, 0)
    assert_same(predictor, loaded)


def test_a_folder_with_other_content_is_left_alone(predictor, write, tmp_path):
    notes = write("notes.txt", "mine")
    for target in (tmp_path, notes, notes / "below"):
        with pytest.raises(tn.InputError):
            predictor.save(target)
    assert list(tmp_path.iterdir()) == [notes]


def test_a_failed_save_leaves_the_old_model_and_its_neighbours_whole(
    predictor, cast, write, tmp_path, monkeypatch
):
    newer = tn.fit(*cast, model="distmult", epochs=1, progress=False)
    predictor.save(tmp_path)
    notes = write("notes.txt", "mine")

    def full_disk(_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(os, "fsync", full_disk)
        newer.save(tmp_path)
    assert_same(predictor, tn.load(tmp_path))
    newer.save(tmp_path)
    assert_same(newer, tn.load(tmp_path))
    assert set(tmp_path.iterdir()) == {notes, tmp_path / storage.FILE}


def test_missing_truncated_and_newer_models(predictor, tmp_path, monkeypatch):
    with pytest.raises(tn.InputError, match="not a saved model"):
        tn.load(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", 99)
        predictor.save(tmp_path)
    with pytest.raises(tn.InputError, match="format 99"):
        tn.load(tmp_path)
    os.truncate(tmp_path / storage.FILE, 20_000)
    with pytest.raises(tn.InputError, match="damaged"):
        tn.load(tmp_path)
