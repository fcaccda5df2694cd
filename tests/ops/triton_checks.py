"""The Triton kernels against plain PyTorch, as a script: the interpreter is chosen on import.

`check` runs them on a GPU, or in the interpreter. `compile` builds each for sm_90.
"""

import os
import sys

import torch
from torch.testing import assert_close

from torch_nary.ops import Picks, Rows, cpu, gpu, l1_distance, role_matmul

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
            return Picks(Rows(x, source), index, unit).sum(power, scale, shift)

        yield picked, [values(3, 70), values(3, 70), values(9, 70)]
    edges, role, ones = ids(90, 2, 300), ids(2, 300) * 2, torch.ones(300, device=DEVICE)
    for blocks, width_in, width_out in ((1, 70, 67), (2, 5, 3)):
        inputs = [values(90, blocks * width_in), values(3, blocks, width_in, width_out)]
        yield lambda x, weight: role_matmul(x, weight, None, ones, edges, role, 90), inputs


def run(function, inputs, triton):
    gpu.compiled_for = lambda _: triton
    out = function(*inputs)
    weight = torch.linspace(-1, 1, out.numel(), device=DEVICE).view_as(out)
    return out, torch.autograd.grad(out, inputs, weight)


def compile_instead(kernel, grid, *args, **constants):
    import triton
    from triton.backends.compiler import GPUTarget

    kinds = {torch.float32: "*fp32", torch.int64: "*i64"}
    given = [kinds[arg.dtype] if torch.is_tensor(arg) else "i32" for arg in args]
    signature = dict(zip(kernel.arg_names, given + ["constexpr"] * len(constants), strict=True))
    source = triton.compiler.ASTSource(kernel, signature, constants)
    assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]
    print(kernel.__name__)


if __name__ == "__main__":
    torch.manual_seed(0)
    cpu.compiled_for = lambda _: False
    kernels = gpu.kernels()
    if sys.argv[1] == "compile":
        kernels._launch = compile_instead
    else:
        launch = kernels._launch
        kernels._launch = lambda k, *args, **kw: (print(k.__name__), launch(k, *args, **kw))
    for function, inputs in cases():
        ours = run(function, inputs, triton=True)
        if sys.argv[1] == "check":
            assert_close(ours, run(function, inputs, triton=False), atol=1e-3, rtol=1e-4)
