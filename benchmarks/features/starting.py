"""Imports and first calls, each in a new process, and running commands as a user does."""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from features import Feature, Job
from features.inputs import SMALL

# A process inherits its parent's peak memory, so a small one stands between.
_WATCHER = (
    "import resource, subprocess, sys;"
    "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10)"
)
_CONV = (
    "import torch; from {} import {} as Conv; edges = torch.randint(9, (2, 50));"
    "Conv(16, 16, 9)(torch.randn(9, 16), edges, edges[0]).sum().backward()"
)


def python(*arguments, cold=False):
    """A job whose result is its peak memory. A ``cold`` one finds no compiled kernels."""

    def work():
        with TemporaryDirectory() as empty:
            environment = os.environ | ({"NUMBA_CACHE_DIR": empty} if cold else {})
            line = [sys.executable, "-Sc", _WATCHER, sys.executable, *map(str, arguments)]
            done = subprocess.run(line, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        return int(done.stdout)

    return Job(work, once=True)


def command(*arguments, cold=False):
    return python("-m", "torch_nary", *arguments, cold=cold)


def code(text, cold=False):
    return lambda _: python("-c", text, cold=cold)


def first_fit(data):
    return command("fit", data.csv(), "--out", data.path("first"), "--epochs", 1, cold=True)


TORCH = {"import torch": code("import torch")}
_OURS = _CONV.format("torch_nary.nn", "RoleConv")
_PYG = {"PyG": code(_CONV.format("torch_geometric.nn", "RGCNConv"))}
FEATURES = [
    Feature("`--help`", (SMALL,), lambda _: command("--help"), limits={"python": code("")}),
    Feature(
        "import `fit`",
        (SMALL,),
        code("from torch_nary import fit"),
        {"PyKEEN": code("from pykeen.pipeline import pipeline")},
    ),
    Feature("import and first conv", (SMALL,), code(_OURS), _PYG),
    Feature("import and first conv, cold", (SMALL,), code(_OURS, cold=True), _PYG),
    Feature("command `fit`, cold", (SMALL,), first_fit, limits=TORCH),
]
