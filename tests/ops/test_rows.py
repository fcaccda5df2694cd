import pytest
import torch
from torch.testing import assert_close

from torch_nary.ops import cpu, update_rows
from torch_nary.ops.rows import add_taken


def test_adding_taken_rows_has_both_derivatives():
    out, table = (torch.randn(n, 11, dtype=torch.double, requires_grad=True) for n in (5, 3))
    index = torch.tensor([2, 2, 0, 1, 2])

    def added(out, table):
        return add_taken(out.clone(), table, index).square()

    assert_close(added(out, table), (out + table[index]).square())
    assert torch.autograd.gradcheck(added, (out, table))
    assert torch.autograd.gradgradcheck(added, (out, table))


@pytest.mark.parametrize("compiled", [True, False])
def test_row_updates_are_dense_adam_without_momentum(compiled, monkeypatch):
    if not compiled:
        monkeypatch.setattr(cpu, "compiled_for", lambda _: False)
    table = torch.randn(9, 21)
    expected = torch.nn.Parameter(table.clone())
    adam = torch.optim.Adam([expected], lr=0.1, betas=(0.0, 0.999))
    state = (torch.zeros(9), torch.zeros(9, dtype=torch.int32))
    for step in range(1, 60):
        ids = torch.randperm(9)[:2]
        grad = torch.rand(2, 1) * torch.randn(2, 21).sign()  # A row's entries are equally large.
        update_rows(table, *state, ids, grad, step, 0.1)
        expected.grad = torch.zeros(9, 21).index_copy(0, ids, grad)
        adam.step()
    assert_close(table, expected.data, atol=1e-4, rtol=1e-4)
