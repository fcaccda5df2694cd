"""Threads and forks on each of Numba's threading layers, as a script: a process has only one.

Prints each layer on which all went well. A layer that is not installed is passed over.
"""

import faulthandler
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numba
import numpy as np
import torch
from numba.core.compiler_lock import global_compiler_lock
from torch.testing import assert_close
from torch.utils.data import DataLoader

import torch_nary as tn
from torch_nary.nn import RoleConv
from torch_nary.ops import cpu

FORK = multiprocessing.get_context("fork")
KB = tn.read(tn.datasets.EXAMPLE).select(slice(150)).split()
state = {}


def convolve(_=None):
    conv, x, *edges = state["conv"]
    out = conv(x, *edges)
    return out.detach(), torch.autograd.grad(out.square().sum(), x)[0]


def fit():
    return tn.fit(*KB, model="distmult", dim=8, epochs=1, progress=False)


def work(_=None):
    """Kernels, the thread pool, and operations large enough for PyTorch's own threads."""
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(180)  # A hang ends the process, with its tracebacks.
    figures = [state["predictor"].evaluate()["mrr"], fit().evaluate()["mrr"]]
    figures += [*cpu.in_threads(abs, [-1, -2]), torch.ones(1 << 20).add_(1).sum().item()]
    return [np.array(figures), *(t.numpy() for t in convolve())]


def hold_the_compiler(held):
    with global_compiler_lock:
        held.set()
        time.sleep(0.1)


def check(layer):
    os.environ["NUMBA_THREADING_LAYER"] = layer
    numba.config.reload_config()
    torch.set_num_threads(2)  # The parent has used none, so this process may.
    try:
        numba.get_num_threads()
    except ValueError:
        return
    torch.set_num_threads(2)
    x, edges = torch.randn(300, 64, requires_grad=True), torch.randint(300, (3, 3000))
    state.update(conv=(RoleConv(64, 64, 300), x, edges[:2], edges[2]), predictor=fit())
    expected = work()
    assert (numba.threading_layer(), cpu.threads()) == (layer, 2)

    with ProcessPoolExecutor(1, FORK) as pool:
        assert_close(pool.submit(work).result(), expected, atol=1e-3, rtol=1e-3)
    compiling = threading.Event()
    threading.Thread(target=hold_the_compiler, args=(compiling,)).start()
    compiling.wait()
    loader = DataLoader([0], collate_fn=work, num_workers=1, multiprocessing_context=FORK)
    assert_close(list(loader), [expected], atol=1e-3, rtol=1e-3)
    # Threads come last: PyTorch's BLAS may hang after a fork that finds another thread inside it.
    with ThreadPoolExecutor(2) as threads:
        for result in threads.map(convolve, range(30)):
            assert_close([t.numpy() for t in result], expected[1:], atol=0, rtol=0)
    print(layer, flush=True)


if __name__ == "__main__":
    for layer in ("omp", "workqueue", "tbb"):
        process = FORK.Process(target=check, args=(layer,))
        process.start()
        process.join()
        assert process.exitcode == 0, (layer, process.exitcode)
