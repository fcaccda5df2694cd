import json
import os
import subprocess
import sys
import time
from importlib import import_module, invalidate_caches
from pathlib import Path

import grimp
import llvmlite
import numba
import pytest

import torch_nary as tn
from torch_nary.ops.cpu import cache

FILES = {
    "__init__": "",
    "constants": "STEP = 1",
    "helpers": "from . import constants\n\nSTEP = constants.STEP",
    "unrelated": "",
    "kernels": (
        "from tiny.helpers import (  # (the step)\n    STEP,\n)\nfrom torch_nary.ops import cpu\n"
        "@cpu.kernel()\ndef advance(x):\n    return x + STEP"
    ),
}


@pytest.fixture
def start(write, tmp_path, monkeypatch):
    """Imports a tiny package's kernel as a new process would."""

    def forget():
        for name in [name for name in sys.modules if name.split(".")[0] == "tiny"]:
            del sys.modules[name]
        for memo in (cache._stamp, cache._imports, cache._file):
            memo.cache_clear()

    def start():
        forget()
        invalidate_caches()
        monkeypatch.setattr(cache, "_STARTED", time.time())
        return import_module("tiny.kernels").advance

    for name, text in FILES.items():
        write(f"tiny/{name}.py", text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    yield start
    forget()


def run(kernel):
    """The kernel's result, and whether it came from the cache."""
    return kernel(10), bool(kernel.stats.cache_hits)


def test_the_cache_follows_what_a_kernel_imports_and_nothing_else(start, write, tmp_path):
    assert run(start()) == (11, False)
    write("tiny/unrelated.py", "STEP = 5")
    assert run(start()) == (11, True)
    write("tiny/constants.py", "STEP = 2")
    assert run(start()) == (12, False)
    assert run(start()) == (12, True)
    assert len(list(tmp_path.rglob("*.nbc"))) == 1


def test_another_compiler_compiles_again(start, monkeypatch):
    run(start())
    monkeypatch.setattr(llvmlite, "__version__", "0.0")
    assert run(start()) == (11, False)


def test_an_upgrade_under_a_running_process_does_not_poison_the_cache(start, write, monkeypatch):
    old = start()
    monkeypatch.setattr(cache, "_STARTED", time.time() - 1)  # Files have a coarse clock.
    write("tiny/constants.py", "STEP = 2")
    assert run(old) == (11, False)
    assert run(start()) == (12, False)


def test_entries_go_when_they_are_long_unused(start, write, tmp_path):
    run(start())
    (used,) = tmp_path.rglob("*.nbc")
    old, recent = (write(f"tiny/__pycache__/{name}.f-1.py311.nbi", "") for name in ("old", "new"))
    for path in (used, old):
        os.utime(path, (0, 0))
    kernel = start()
    assert (kernel(10), kernel(0.5)) == (11, 1.5)
    assert [path.exists() for path in (used, old, recent)] == [True, False, True]


def test_a_damaged_or_lost_cache_costs_only_time(start, tmp_path):
    run(start())
    (entry,) = tmp_path.rglob("*.nbc")
    content = entry.read_bytes()
    entry.write_bytes(content[:500] + bytes(500) + content[1000:])
    assert run(start()) == (11, False)
    assert run(start()) == (11, True)
    kernel = start()
    entry.parent.rename(tmp_path / "away")
    entry.parent.touch()  # Not even root can write there now.
    assert run(kernel) == (11, False)


def test_the_sources_of_a_kernel_are_all_that_it_imports_but_not_the_layers_above():
    graph, package = grimp.build_graph("torch_nary", cache_dir=None), Path(tn.__file__).parent
    files = [path for path in package.rglob("*.py") if "kernel(" in path.read_text("utf-8")]
    assert len(files) > 10
    for path in files:
        module = ".".join(path.relative_to(package.parent).with_suffix("").parts)
        found = set(cache.sources(module))
        assert found >= graph.find_upstream_modules(module) | {module}
        assert not [name for name in found if name.startswith("torch_nary.cli")]


FRESH = """
import ctypes, json, platform, random, sys
import numpy as np, torch

def states():
    return random.getstate(), str(np.random.get_state()), torch.get_rng_state().tolist()

def maps_large_blocks():
    '''Whether glibc still gives such a block a mapping of its own, by its header's flag.'''
    malloc = ctypes.CDLL(None).malloc
    malloc.restype = ctypes.c_void_p
    return bool(ctypes.c_size_t.from_address(malloc(30 << 20) - 8).value & 2)

before, glibc = states(), platform.libc_ver()[0] == "glibc"
mapped = glibc and maps_large_blocks()
import torch_nary as tn
[getattr(tn, name) for name in tn.__all__]
tn.load(sys.argv[1])
facts = {"random": states() == before, "allocator": mapped == (glibc and maps_large_blocks())}

from torch_nary.ops.cpu import l1, simd
scale, shift, x = torch.randn(3, 5, 37)
expected = (scale[:, None] * x + shift[:, None]).abs().sum(-1)
facts["right"] = torch.allclose(-tn.nn.Query.l1(scale, shift).score_all(x), expected)
print(json.dumps(facts | {"lanes": simd.LANES, "cache": l1.l1._compiled.stats.cache_path}))
"""


def test_a_fresh_process_for_a_generic_processor_with_nowhere_to_write(write):
    """One process for all three, because starting it takes seconds."""
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(write("file", "") / "folder"),
    }
    model = Path(__file__).parents[1] / "predictor" / "format-1" / "default"
    environment = os.environ | nowhere | {"NUMBA_CPU_NAME": "generic"}
    command = [sys.executable, "-c", FRESH, model]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    expected = {"random": True, "allocator": True, "right": True, "lanes": 8, "cache": None}
    assert json.loads(result.stdout) == expected
