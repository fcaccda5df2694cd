import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from torch_nary.ops import Candidates, Query, cpu, dropout, l1_distance, logsumexp_and_mean, product


def leaves(*shapes, dtype=torch.float64):
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def assert_same_function(ours, naive, inputs, **tolerance):
    assert_close(ours, naive, **tolerance)
    weight = torch.randn_like(naive)
    gradients = (
        torch.autograd.grad(out, inputs, weight, retain_graph=True) for out in (ours, naive)
    )
    assert_close(*gradients, **tolerance)


def naive_l1(scale, shift, x):
    return (scale[:, None] * x + shift[:, None]).abs().sum(-1)


@given(st.integers(0, 9), st.integers(0, 300), st.integers(1, 70))
def test_l1_equals_broadcasting(queries, candidates, dim):
    inputs = leaves((queries, dim), (queries, dim), (candidates, dim))
    assert_same_function(l1_distance(*inputs), naive_l1(*inputs), inputs)


@pytest.mark.parametrize("compiled", [True, False])
def test_l1_in_float32_on_strided_input(compiled, monkeypatch):
    monkeypatch.setattr(cpu, "compiled_for", lambda tensor: compiled)
    inputs = leaves((25, 7), (25, 7), (25, 131), dtype=torch.float32)
    views = [t.T for t in inputs]
    assert_same_function(l1_distance(*views), naive_l1(*views), inputs, atol=1e-4, rtol=1e-4)


def test_l1_has_no_gradient_at_zero():
    x = torch.ones(1, 5, requires_grad=True)
    l1_distance(torch.ones(1, 5), -torch.ones(1, 5), x).backward(torch.ones(1, 1))
    assert not x.grad.any()


def test_equal_candidates_tie_exactly_wherever_they_stand():
    kind = torch.arange(4099) % 3
    x = torch.randn(3, 201)[kind]
    x[kind == 2] = x[0].flip(0)  # The same checksum, but another vector.
    for rows in (3, 128):
        scale, shift = torch.randn(2, rows, 201)
        for query in (Query.l1(scale, shift), Query.dot(shift), Query.l2(scale, shift)):
            scores = Candidates(x).score(query)
            assert torch.equal(scores, scores[:, kind])
            assert_close(scores, query.score_all(x), atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("projected", [True, False])
@pytest.mark.parametrize("grouped", [True, False])
def test_weighted_sum_of_all_forms(projected, grouped):
    group = torch.tensor([2, 2, 0, 0, 0, 2, 1])
    inputs = leaves((3, 6), (3, 6), (7, 6), (7, 6), (7,), (11, 6))
    scales, normals, shift, vector, value, x = inputs
    scale, normal = scales[group], normals[group] * projected
    l2 = Query.l2(scale, shift, normal if projected else None, group if grouped else None)
    query = 0.3 * l2 + 2 * Query.dot(vector) + 4 * (Query.l1(scale, shift) + Query.constant(value))

    on_plane = x - (normal @ x.T)[..., None] * normal[:, None]
    naive = -0.3 * (scale[:, None] * on_plane + shift[:, None]).square().sum(-1)
    naive = naive + 2 * vector @ x.T + 4 * (value[:, None] - naive_l1(scale, shift, x))
    inputs = inputs if projected else [scales, *inputs[2:]]
    assert_same_function(query.score_all(x), naive, inputs)
    assert_same_function(query.score_each(x[:7]), naive.diagonal(), inputs)


def test_large_product_equals_matmul():
    a, b = leaves((256, 50), (3001, 50), dtype=torch.float32)
    assert_same_function(product(a, b), a @ b.T, [a, b], atol=1e-3, rtol=1e-4)


def test_logsumexp_and_mean():
    (scores,) = leaves((4, 9))
    skip = torch.tensor([[0, 0, 3], [1, 8, 2]])
    times = torch.tensor([1, 1, 3, 1, 2, 1, 1, 1, 4])
    rivals = scores.index_put(tuple(skip), scores.new_tensor(-torch.inf))
    naive = (
        rivals.repeat_interleave(times, 1).logsumexp(1),
        scores.repeat_interleave(times, 1).mean(1),
    )
    ours = logsumexp_and_mean(scores, skip, times)
    assert_same_function(torch.stack(ours), torch.stack(naive), [scores])


def test_dropout_keeps_the_mean():
    x = torch.ones(999, 333)
    out = dropout(x, 0.3, True)
    assert (out == 0).float().mean().item() == pytest.approx(0.3, abs=0.005)
    assert_close(out.unique(), F.dropout(x, 0.3).unique())
    assert dropout(x, 0.3, False) is x
