import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

KERNELS = {
    "_l1",
    "_l1_backward",
    "_score_rows",
    "_score_rows_backward",
    "_per_edge_matmul",
    "_count",
    "_update",
}
no_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.skipif(not find_spec("triton"), reason="Triton is not installed")
@pytest.mark.parametrize(
    ("mode", "environment"),
    [
        ("check", {"TRITON_INTERPRET": "1"}),
        ("compile", {}),
        pytest.param("check", {}, marks=no_gpu),
    ],
    ids=["interpreter", "sm_90", "gpu"],
)
def test_kernels(mode, environment, tmp_path):
    environment = os.environ | environment | {"TRITON_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, Path(__file__).with_name("triton_checks.py"), mode]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert set(result.stdout.split()) == KERNELS
