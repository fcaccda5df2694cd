from importlib import import_module

import pytest
import torch
from torch.testing import assert_close

from torch_nary.ops import product


@pytest.mark.parametrize("own", [True, False])
@pytest.mark.parametrize("shape", [(97, 49, 1001), (613, 1030, 77), (256, 300, 256), (3, 5, 2)])
def test_a_product_and_its_gradients_equal_pytorchs(shape, own, monkeypatch):
    monkeypatch.setattr(import_module("torch_nary.ops.product"), "_OWN", own)
    torch.manual_seed(0)
    m, n, k = shape
    a, b, grad = torch.randn(m, k), torch.randn(n, 2 * k)[:, ::2], torch.randn(m, n)
    out = product(a.requires_grad_(), b.requires_grad_()).add_(1)
    results = [out, *torch.autograd.grad(out, [a, b], grad)]
    a, b, grad = a.double(), b.double(), grad.double()
    for result, expected in zip(results, [a @ b.T + 1, grad @ b, grad.T @ a], strict=True):
        assert_close(result.double(), expected, atol=1e-3, rtol=1e-4)


def test_a_product_follows_autocast():
    a, b = torch.randn(2, 300, 64).requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        ours, theirs = product(a, b).add_(1), (a @ b.T).add_(1)
    assert_close(ours, theirs)
    assert_close(*(torch.autograd.grad(out.sum(), a)[0] for out in (ours, theirs)))
