"""Each query's own candidates, against the scores of all candidates."""

import pytest
import torch
from helpers import HEADS, as_facts, random_kb
from torch.testing import assert_close

from torch_nary import nn
from torch_nary.ops import PerQueryCandidates, Query, TableRows, cpu


def dense(power, scale, shift, x, index, unit):
    z = scale[:, None] * (torch.nn.functional.normalize(x) if unit else x)[index] + shift[:, None]
    return (z.abs() ** power if power else z).sum(-1)


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("unit", [True, False])
@pytest.mark.parametrize("power", [0, 1, 2])
@pytest.mark.parametrize(("queries", "count", "dim"), [(5, 19, 37), (700, 3, 130), (0, 4, 3)])
def test_sums_and_gradients(power, unit, compiled, queries, count, dim, monkeypatch):
    if not compiled:
        monkeypatch.setattr(cpu, "compiled_for", lambda _: False)
        monkeypatch.setattr("torch_nary.ops.candidates._TILE", 1000)
    inputs = [torch.randn(n, dim, requires_grad=True) for n in (queries, queries, 11)]
    source, index = torch.tensor([1, 4, 5, 9]), torch.randint(4, (queries, count))
    weight, expected = torch.randn(index.shape), dense(power, *inputs, source[index], unit)
    gradients = torch.autograd.grad(expected, inputs, weight)
    close = {"atol": 2e-3, "rtol": 1e-4}

    plain = PerQueryCandidates(TableRows(inputs[2], source), index, unit).sum(power, *inputs[:2])
    assert_close(plain, expected, **close)
    assert_close(torch.autograd.grad(plain, inputs, weight), gradients, **close)

    rows = TableRows.collecting(inputs[2], torch.ones(4, dim), source)
    PerQueryCandidates(rows, index, unit).sum(power, *inputs[:2]).backward(weight)
    assert_close((inputs[0].grad, rows.grad), (gradients[0], gradients[2][source]), **close)
    assert inputs[2].grad is None


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize("name", [*HEADS, "ensemble"])
def test_every_head_scores_its_picks_as_it_scores_all(name, count):
    kb = random_kb(facts=8)
    if name == "ensemble":
        members = [nn.Model(nn.LookupEncoder(1, 4), HEADS["m-transh"](kb, 4)) for _ in range(2)]
        head = nn.Ensemble(members).head
    else:
        head = HEADS[name](kb, 8)
    x = torch.randn(kb.num_entities, 8, requires_grad=True)
    facts, visible = as_facts(kb).open(torch.arange(len(kb.entity)))
    query = head.query(x[torch.tensor(kb.entity)[visible]], facts)
    index = torch.randint(len(x), (len(kb.entity), count))
    ours = query.score_all(head.picks(TableRows(x), index))
    expected = query.score_all(head.candidates(x)).gather(1, index)
    assert_close(ours, expected, atol=1e-4, rtol=1e-4)
    grads = (torch.autograd.grad(out.sum(), x, retain_graph=True) for out in (ours, expected))
    assert_close(*grads, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("row", [-1, 3])
def test_a_row_outside_the_table_is_refused(row):
    with pytest.raises(IndexError, match=f"no row {row} among the 3"):
        Query.dot(torch.ones(1, 2)).score_picked(torch.ones(3, 2), torch.tensor([[0, 1, 2, row]]))
