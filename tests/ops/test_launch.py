import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch

import torch_nary as tn
from torch_nary.ops import Query, cpu, logsumexp_and_mean, rank, role_matmul, update_rows
from torch_nary.ops.cpu.l1 import l1
from torch_nary.ops.cpu.launch import Launcher
from torch_nary.ops.rows import add_rows, add_taken
from torch_nary.ops.shapes import check_shapes, operands

PACKAGE = Path(tn.__file__).parent
SOURCES = {path.relative_to(PACKAGE): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}
ones, ids = torch.ones, torch.arange
both_paths = pytest.mark.parametrize("compiled", [True, False])


def showing(*shapes):
    """Expects a ``ValueError`` that shows all of these shapes."""
    return pytest.raises(ValueError, match="".join(f"(?=.*{re.escape(str(s))})" for s in shapes))


@both_paths
@pytest.mark.parametrize("width", [1, 7, 9])
@pytest.mark.parametrize("form", ["dot", "l1", "l2"])
def test_a_query_refuses_candidates_of_another_width(form, width, compiled, monkeypatch):
    monkeypatch.setattr(cpu, "compiled_for", lambda _: compiled)
    query = Query.dot(ones(2, 8)) if form == "dot" else getattr(Query, form)(*ones(2, 2, 8))
    with showing((2, 8), (5, width)):
        query.score_all(ones(5, width))
    with showing((2, 8), (2, width)):
        query.score_each(ones(2, width))
    with showing((2, 8), (5, width)):
        query.score_picked(ones(5, width), ids(5).expand(2, 5))


@both_paths
def test_other_operations_show_the_shapes_that_disagree(compiled, monkeypatch):
    monkeypatch.setattr(cpu, "compiled_for", lambda _: compiled)
    nothing, edges = ids(0).view(2, 0), ids(6).view(2, 3)
    with showing((3, 5), (1,)):
        rank(ones(3, 5), ids(1), nothing)
    with showing((3, 5), (4,)):
        logsumexp_and_mean(ones(3, 5), nothing, ones(4))
    with showing((9, 4), (2, 3)):
        update_rows(ones(9, 4), ones(9), ids(9), ids(2), ones(2, 3), 1, 0.1)
    with showing((6, 5), (3, 1, 4, 2)):
        role_matmul(ones(6, 5), ones(3, 4, 2), None, None, edges, ids(3), 6)
    with showing((2, 3), (2,)):
        role_matmul(ones(6, 4), ones(3, 4, 2), None, None, edges, ids(2), 6)


def test_the_launcher_checks_what_its_caller_did_not():
    with pytest.raises(ValueError, match=r"grad of the shape \(2, 3\) and dim=4"):
        add_rows(ones(9, 4), ids(2), ones(2, 3))
    with showing((3,), (2, 4)):
        add_taken(ones(2, 4), ones(9, 4), ids(3))
    query, x = ones(2, 2, 8), ones(5, 8)
    with pytest.raises(ValueError, match=r"\(5, 8\) and candidates=6"):
        l1(*query, x, ones(2, 5), 2, 6, 8)
    with pytest.raises(ValueError, match="x is float64, but scale is float32"):
        l1(*query, x.double(), ones(2, 5), 2, 5, 8)
    with pytest.raises(ValueError, match="x must be float32 or float64, not float16"):
        l1(*query, x.half(), ones(2, 5), 2, 5, 8)
    with pytest.raises(ValueError, match="out is written, so it must be contiguous"):
        l1(*query, x, ones(5, 2).T, 2, 5, 8)


def test_signatures_have_arithmetic_and_absent_operands():
    signature = "ptr[a*b+1] x[a,b] y?[2,b]"
    for absent in (None, ones(0), ones(2, 3)):
        check_shapes(signature, ones(13), ones(4, 3), absent)
    with showing((12,), (4, 3)):
        check_shapes(signature, ones(12), ones(4, 3), None)
    with pytest.raises(ValueError, match=r"Expected y\[2, b\], but got y of the shape \(3,\)"):
        check_shapes(signature, ones(13), ones(4, 3), ones(3))


def test_every_threaded_kernel_declares_all_of_its_arrays():
    names = [path.with_suffix("").parts for path, text in SOURCES.items() if "prange" in text]
    modules = [import_module(".".join(["torch_nary", *name])) for name in names]
    launchers = [v for module in modules for v in vars(module).values() if isinstance(v, Launcher)]
    assert len(launchers) >= 12
    for launcher in launchers:
        arrays = {name for name, kind in launcher.__annotations__.items() if kind is np.ndarray}
        assert {operand.name for operand in operands(launcher.signature)} == arrays


def test_only_the_one_decorator_caches_or_starts_threads():
    own = re.compile(r"cache=True|enable_caching|(jit|vectorize)\([^)]*(cache|parallel)")
    assert [path for path, text in SOURCES.items() if own.search(text)] == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_threads_and_forked_workers_on_every_threading_layer():
    two = {"NUMBA_NUM_THREADS": "2", "OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    command = [sys.executable, Path(__file__).with_name("forks.py")]
    result = subprocess.run(command, env=os.environ | two, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert {"workqueue", *["omp"] * (sys.platform == "linux")} <= set(result.stdout.split())
