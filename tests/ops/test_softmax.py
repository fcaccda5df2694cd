import pytest
import torch
from torch.testing import assert_close

from torch_nary.ops import logsumexp_and_mean


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("width", [2, 16, 37, 1500])
def test_the_kernel_equals_the_formula(width, dtype):
    torch.manual_seed(width)
    scores = (20 * torch.randn(50, width)).to(dtype).requires_grad_()
    weight, skipped, grads = 1 + torch.rand(width), torch.rand(50, width) < 0.2, torch.randn(2, 50)
    skipped[:, 0] = False
    ours = logsumexp_and_mean(scores, skipped.nonzero().T, weight)
    exact = scores.double()
    log = (exact.exp() * weight * ~skipped).sum(1).log()
    naive = (log.float(), ((exact * weight).sum(1) / weight.sum()).float())
    assert_close(ours, naive, atol=1e-4, rtol=1e-5)
    gradients = (torch.autograd.grad(out, scores, tuple(grads))[0] for out in (ours, naive))
    assert_close(*gradients, atol=1e-4, rtol=1e-4 if dtype == torch.float32 else 1e-2)


def test_a_skipped_entry_must_exist():
    with pytest.raises(IndexError, match="skip lies outside"):
        logsumexp_and_mean(torch.zeros(2, 3), torch.tensor([[0], [3]]), torch.ones(3))
