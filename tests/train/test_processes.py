import runpy
import subprocess
import sys
from pathlib import Path

import torch
from torch.testing import assert_close

SCRIPT = Path(__file__).with_name("processes.py")


def test_two_processes_train_and_rank_as_one_does(tmp_path):
    expected = runpy.run_path(SCRIPT)["results"](None)
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2"]
    local = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, *launcher, *local, SCRIPT, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    for process in range(2):
        assert_close(torch.load(tmp_path / f"{process}.pt"), expected, atol=1e-4, rtol=1e-4)
