"""The Triton kernels against plain PyTorch, as a script: the interpreter is chosen on import.

`check` runs them on a GPU, or in the interpreter. `compile` builds each for sm_90.
"""

import os
import sys
from contextlib import suppress

import torch
from torch.testing import assert_close

from torch_nary import DivergenceError
from torch_nary.ops import (
    PerQueryCandidates,
    TableRows,
    cpu,
    cuda,
    l1_distance,
    rank,
    role_matmul,
    update_rows,
)

DEVICE = "cuda" if torch.cuda.is_available() and "TRITON_INTERPRET" not in os.environ else "cpu"


def cases():
    def values(*shape):
        return torch.randn(*shape, device=DEVICE, requires_grad=True)

    def ids(bound, *shape):
        return torch.randint(bound, shape, device=DEVICE)

    yield l1_distance, [values(19, 21), values(19, 21), values(70, 21)]
    source, index = ids(9, 7), ids(7, 3, 37)
    for power, unit in ((0, False), (1, True), (2, True)):

        def picked(scale, shift, x, power=power, unit=unit):
            return PerQueryCandidates(TableRows(x, source), index, unit).sum(power, scale, shift)

        yield picked, [values(3, 70), values(3, 70), values(9, 70)]
    edges, role = ids(90, 2, 150), ids(3, 150) * 2

    def conv(x, weight, scale, comp=None):
        return role_matmul(x, weight, comp, scale, edges, role, 90, "mean")

    for blocks, width_in, width_out in ((1, 40, 37), (13, 5, 3)):
        x, weight = values(90, blocks * width_in), values(5, blocks, width_in, width_out)
        yield conv, [x, weight, values(150)]
    yield conv, [values(90, 8), values(2, 8, 9), values(150), values(5, 2)]
    scores, answer = values(5, 1100).detach().round(), ids(1100, 5)
    yield lambda: rank(scores, answer, ids(1, 2, 0)), []
    start = [values(9, 70).detach(), values(9).detach().abs(), ids(5, 9).int()]

    def update(grad=values(3, 70).detach(), rows=torch.tensor([1, 4, 8], device=DEVICE)):  # noqa: B008
        update_rows(*(state := [t.clone() for t in start]), rows, grad, 7, 0.1, 0.9)
        return torch.column_stack(state)

    yield update, []


def run(function, inputs, triton):
    cuda.compiled_for = lambda _: triton
    out = function(*inputs)
    weight = torch.linspace(-1, 1, out.numel(), device=DEVICE).view_as(out)
    return out, inputs and torch.autograd.grad(out, inputs, weight)


def compile_instead(kernel, grid, *args, **constants):
    import triton
    from triton.backends.compiler import GPUTarget

    kinds = {torch.float32: "*fp32", torch.int64: "*i64", torch.int32: "*i32"}
    kinds |= {int: "i32", float: "fp32"}
    given = [kinds[getattr(arg, "dtype", type(arg))] for arg in args]
    signature = dict(zip(kernel.arg_names, given + ["constexpr"] * len(constants), strict=True))
    source = triton.compiler.ASTSource(kernel, signature, constants)
    assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]
    print(kernel.__name__)


if __name__ == "__main__":
    torch.manual_seed(0)
    cpu.compiled_for = lambda _: False
    kernels = cuda.kernels()
    if sys.argv[1] == "compile":
        kernels._launch = compile_instead
    else:
        launch = kernels._launch
        kernels._launch = lambda k, *args, **kw: (print(k.__name__), launch(k, *args, **kw))
    for function, inputs in cases():
        with suppress(DivergenceError if sys.argv[1] == "compile" else ()):  # Nothing is written.
            ours = run(function, inputs, triton=True)
        if sys.argv[1] == "check":
            assert_close(ours, run(function, inputs, triton=False), atol=1e-3, rtol=1e-4)
