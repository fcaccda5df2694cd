import pytest

import torch_nary as tn
from torch_nary.datasets import INDUCTIVE, load_inductive

FILES = {
    "train": "a r b q c\nb r c q a\n",
    "msg": "x r y q c\ny r z q a\n",
    "new-valid": "x r z q c\n",
    "test": "z r x q a\ny r x q b\n",
}


@pytest.fixture
def local(write, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_NARY_DATA", str(tmp_path))
    for name in ("fb-v1", "wd20k-100-v1"):
        for part in INDUCTIVE[name].files:
            write(f"inductive/{name}/{part}.txt", FILES.get(part, "a r c q b\n").replace(" ", "\t"))


def test_each_benchmark_has_its_protocol(local):
    grail, shared = load_inductive("FB-v1"), load_inductive("wd20k-100-v1")
    assert (len(grail.valid), len(grail.graph), len(grail.ranked), grail.among) == (1, 2, 3, None)
    assert (len(shared.valid), len(shared.graph), len(shared.ranked)) == (0, 4, 2)
    assert shared.among == ("x", "y", "z") and "and train.txt" in shared.protocol
    ranks = shared.ranks(tn.fit(shared.graph, model="patterns", progress=False))
    assert len(ranks) == 4 and ranks.max() <= 3  # Qualifiers are not ranked.
    assert list(map(len, tn.datasets.load("fb-v1"))) == [2, 1, 2]
    with pytest.raises(tn.InputError, match="fb-v1"):
        load_inductive("fb-v9")


@pytest.mark.parametrize("name", [name for name in INDUCTIVE if INDUCTIVE[name].ranks_valid])
def test_grails_graphs_share_no_entity(benchmarks, name):
    split = load_inductive(name)
    assert not set(split.train.vocabulary.entities) & set(split.graph.vocabulary.entities)
    assert len(split.ranked) == len(split.new_valid) + len(split.test) > 200
