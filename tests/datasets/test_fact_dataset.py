import subprocess
import sys

import pytest
import torch
from helpers import as_ids
from torch_geometric.data import InMemoryDataset
from torch_geometric.loader import DataLoader

import torch_nary as tn
from torch_nary.datasets import FactDataset


def test_a_benchmark_is_a_dataset_per_split(benchmarks):
    train, valid = FactDataset("fb-auto"), FactDataset("fb-auto", "val")
    assert isinstance(train, InMemoryDataset) and len(train) == 1
    assert (train[0]["fact"].num_nodes, valid[0]["fact"].num_nodes) == (6778, 2255)
    assert train.num_entities == valid[0]["entity"].num_nodes == 3388
    assert as_ids(tn.KnowledgeBase.from_hetero_data(valid[0])) == as_ids(valid.kb)
    (batch,) = DataLoader(train + valid, batch_size=2)
    assert batch["fact"].num_nodes == 6778 + 2255


def test_transforms_run_and_nothing_is_written_or_unpickled(write, monkeypatch, tmp_path):
    files = {write(f"{split}.csv", "a,b\nx,y\nx,z\n") for split in ("train", "valid", "test")}
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(torch, "load")

    def count(data):
        data.calls = getattr(data, "calls", 0) + 1
        return data

    dataset = FactDataset(tmp_path, "test", transform=count, pre_transform=count)
    assert [dataset[0].calls for _ in range(2)] == [2, 2]
    assert set(tmp_path.iterdir()) == files
    with pytest.raises(tn.InputError, match="Did you mean 'train'"):
        FactDataset(tmp_path, "trian")


def test_reading_facts_loads_no_torch():
    code = "import sys, torch_nary.datasets; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
