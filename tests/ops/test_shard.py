"""Joining other processes, with PyTorch's GPUs and process group replaced."""

from types import SimpleNamespace

import pytest
import torch
import torch.distributed as dist

from torch_nary import InputError
from torch_nary.ops import Shard, shard

ON_GPU = SimpleNamespace(device=torch.device("cuda"))


@pytest.fixture
def taken(monkeypatch):
    """The GPUs that the last of three processes takes, on a machine that has two."""
    groups, taken = [], []
    environment = {"WORLD_SIZE": "3", "RANK": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("LOCAL_RANK", raising=False)
    monkeypatch.setattr(shard, "_no_gpu", "")
    monkeypatch.setattr(shard, "atexit", SimpleNamespace(register=lambda _: None))
    for owner, name, value in [
        (torch.cuda, "is_available", lambda: True),
        (torch.cuda, "device_count", lambda: 2),
        (torch.cuda, "set_device", taken.append),
        (dist, "is_nccl_available", lambda: True),
        (dist, "init_process_group", groups.append),
        (dist, "is_initialized", lambda: bool(groups)),
        (dist, "get_rank", lambda: 2),
        (dist, "get_world_size", lambda: 3),
        (dist, "all_reduce", lambda _: None),
    ]:
        monkeypatch.setattr(owner, name, value)
    return taken


def test_a_process_takes_its_own_gpu(taken, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert Shard.current().sum(ON_GPU) is ON_GPU
    assert taken == [1]


@pytest.mark.parametrize(("local", "message"), [("2", "--nproc-per-node 2"), (None, "LOCAL_RANK")])
def test_a_process_with_no_gpu_of_its_own_has_only_the_cpu(local, message, taken, monkeypatch):
    if local:
        monkeypatch.setenv("LOCAL_RANK", local)
    assert Shard.current().each(5) == [0, 0, 5] and not taken
    for send in (Shard.current().sum, Shard.current().copy_first):
        with pytest.raises(InputError, match=message):
            send(ON_GPU)


def test_a_stray_world_size_is_named(taken, monkeypatch):
    monkeypatch.delenv("RANK")
    with pytest.raises(InputError, match="RANK is not set"):
        Shard.current()
