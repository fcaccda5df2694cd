import copy
import gc
import inspect
from types import SimpleNamespace

import pytest
import torch
from helpers import random_kb
from hypothesis import given
from hypothesis import strategies as st
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing import assert_close
from torch_geometric.explain.algorithm.utils import set_masks
from torch_geometric.nn import HeteroConv, RGCNConv
from torch_geometric.nn import aggr as pyg

from torch_nary.nn import RoleConv
from torch_nary.ops import cpu, gather_matmul_scatter, plan

ROLES = 6
decompositions = pytest.mark.parametrize("kind", [{}, {"num_bases": 3}, {"num_blocks": 4}], ids=str)


def graph(sources=9, targets=14, edges=120):
    """Unsorted, with parallel edges, an unused role and an isolated node on each side."""
    ends = [torch.randint(n - 1, (edges,)) for n in (sources, targets)]
    return torch.stack(ends), torch.randint(ROLES - 1, (edges,))


def naive(conv, x, edge_index, role, edge_weight):
    """Equation 13, an edge at a time."""
    rows = list(x[1] @ conv.root + conv.bias)
    alive = edge_weight != 0
    for (j, i), r, w in zip(edge_index.T, role, edge_weight, strict=True):
        if conv.num_bases:
            matrix = sum(c * basis for c, basis in zip(conv.comp[r], conv.weight, strict=True))
        else:
            matrix = torch.block_diag(*conv.weight[r]) if conv.num_blocks else conv.weight[r]
        incoming = alive & (edge_index[1] == i)
        count = {"sum": 1, "degree": incoming.sum(), "mean": (incoming & (role == r)).sum()}
        rows[i] = rows[i] + w * x[0][j] @ matrix / max(count[conv.aggr], 1)
    return torch.stack(rows)


def with_gradients(out, conv, *inputs):
    weight = torch.arange(out.numel(), dtype=out.dtype).view_as(out).sin()
    inputs = [*inputs, *(p for _, p in sorted(conv.named_parameters()))]
    return out, torch.autograd.grad(out, inputs, weight, materialize_grads=True)


@decompositions
@pytest.mark.parametrize("aggr", ["mean", "sum", "degree"])
@pytest.mark.parametrize("size", [(4, 40), (40, 4)], ids=["pairs at sources", "pairs at targets"])
@pytest.mark.parametrize("compiled", [True, False])
def test_equals_the_naive_loop(kind, aggr, size, compiled, monkeypatch):
    monkeypatch.setattr(cpu, "compiled_for", lambda tensor: compiled)
    conv = RoleConv((12, 5), 20, ROLES, aggr=aggr, **kind).double()
    torch.nn.init.normal_(conv.bias)
    x = tuple(
        torch.randn(n, d).double().requires_grad_() for n, d in zip(size, (12, 5), strict=True)
    )
    weight = (torch.randn(60) * (torch.rand(60) > 0.3)).double().requires_grad_()
    args = (x, *graph(*size, 60), weight)
    assert_close(
        *(with_gradients(out, conv, *x, weight) for out in (conv(*args), naive(conv, *args)))
    )


@decompositions
@given(
    st.sampled_from(["mean", "add", "max", "min"]),
    st.tuples(st.integers(2, 200), st.integers(2, 200), st.sampled_from([0, 1, 30, 900])),
    st.integers(1, 20),
    st.integers(1, 20),
)
def test_equals_rgcn_conv(kind, aggr, shape, block_in, block_out):
    sizes = ((4 * block_in, 3), 4 * block_out, ROLES)
    peer, conv = (layer(*sizes, aggr=aggr, **kind).double() for layer in (RGCNConv, RoleConv))
    conv.load_state_dict(peer.state_dict())
    x = tuple(
        torch.randn(n, d).double().requires_grad_() for n, d in zip(shape, sizes[0], strict=False)
    )
    edges = graph(*shape)
    assert_close(*(with_gradients(layer(x, *edges), layer, *x) for layer in (conv, peer)))


@pytest.mark.parametrize("kind", [{}, {"num_bases": 3}], ids=str)
@pytest.mark.parametrize("x", [None, torch.arange(8).flip(0), torch.randn(8, 8)])
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
@pytest.mark.parametrize("aggr", ["mean", "max", "softmax"])
def test_takes_features_as_rgcn_conv_does(kind, x, flow, aggr):
    peer, conv = (
        layer(8, 4, ROLES, aggr=aggr, flow=flow, **kind) for layer in (RGCNConv, RoleConv)
    )
    conv.load_state_dict(peer.state_dict())
    edges = graph(8, 8)
    assert_close(*(with_gradients(layer(x, *edges), layer) for layer in (conv, peer)))


def test_takes_rgcn_convs_arguments_in_their_order():
    theirs, ours = (list(inspect.signature(layer).parameters) for layer in (RGCNConv, RoleConv))
    assert ours[:9] == [name.replace("relations", "roles") for name in theirs[:9]]
    assert RoleConv(8, 8, ROLES, None, None, "mean", True, False).bias is not None
    conv = RoleConv(8, 8, ROLES, None, None, "mean", True, True, False)
    assert conv.is_sorted and conv.bias is None


AGGREGATIONS = {
    **{name: {"aggr": name} for name in ("mul", "var", "std", "median", "powermean")},
    "learnt": {"aggr": "softmax", "aggr_kwargs": {"learn": True}},
    "list": {"aggr": ["mean", "max"], "aggr_kwargs": {"mode": "sum"}},
    "fused module": {"aggr": pyg.MeanAggregation()},
    "in order": {"aggr": pyg.LSTMAggregation(8, 8)},
    "with a bias": {"aggr": pyg.DeepSetsAggregation(None, torch.nn.Linear(8, 8))},
}


@decompositions
@pytest.mark.parametrize("name", AGGREGATIONS)
def test_any_aggregation_equals_rgcn_convs(kind, name):
    peer, conv = (
        layer(8, 4, ROLES, **copy.deepcopy(AGGREGATIONS[name]), **kind).double()
        for layer in (RGCNConv, RoleConv)
    )
    conv.load_state_dict(peer.state_dict())
    x, (edge_index, role) = torch.rand(14, 8).double().requires_grad_(), graph()
    if name in ("in order", "median"):  # RGCNConv fails unless each role has edges into node 0.
        edge_index[1, :12], role[:12] = 0, torch.arange(12) % ROLES
    order = edge_index[1].argsort(stable=True)  # RGCNConv leaves that to its caller.
    expected = with_gradients(peer(x, edge_index[:, order], role[order]), peer, x)
    assert_close(with_gradients(conv(x, edge_index, role), conv, x), expected)


@pytest.mark.parametrize("edges", [0, 1, 4])
def test_a_median_of_few_edges(edges):
    conv, x = RoleConv(3, 2, ROLES, aggr="median", root_weight=False), torch.randn(9, 3)
    source, target = torch.arange(edges), torch.full((edges,), 5)
    expected = torch.zeros(9, 2)
    if edges:
        expected[5] = x[:edges].median(0).values @ conv.weight[2]
    assert_close(conv(x, torch.stack([source, target]), torch.full_like(source, 2)), expected)


def test_a_lazy_width_is_that_of_the_concatenated_aggregations():
    x, edges, aggr = torch.randn(14, 8), graph(), ["mean", "max"]
    conv, peer = RoleConv(-1, 4, ROLES, aggr=aggr), RGCNConv((16, 8), 4, ROLES, aggr=aggr)
    out = conv(x, *edges)
    peer.load_state_dict(conv.state_dict())
    assert_close(out, peer(x, *edges))


@decompositions
@pytest.mark.parametrize("size", [(70, 900), (900, 70)], ids=str)
@pytest.mark.parametrize("threads", [1, 3])
def test_many_tiles_and_threads(kind, size, threads, monkeypatch):
    # The kernel shares its work out among this many, however many really run.
    monkeypatch.setattr(
        gather_matmul_scatter, "cpu", SimpleNamespace(**vars(cpu) | {"threads": lambda: threads})
    )
    peer, conv = (layer((400, 1), 100, ROLES, **kind).double() for layer in (RGCNConv, RoleConv))
    conv.load_state_dict(peer.state_dict())
    x = torch.randn(size[0], 400).double().requires_grad_(), torch.randn(size[1], 1).double()
    edges = graph(*size, 3000)
    assert_close(*(with_gradients(layer(x, *edges), layer, x[0]) for layer in (conv, peer)))


@decompositions
@pytest.mark.parametrize("size", [(3, 6), (6, 3)], ids=str)
def test_first_and_second_derivatives(kind, size):
    conv, edges = RoleConv(4, 4, ROLES, root_weight=False, **kind).double(), graph(*size, 12)
    names, parameters = zip(*conv.named_parameters(), strict=True)

    def run(x, weight, *parameters):
        inputs = ((x, None), *edges, weight, size)
        return torch.func.functional_call(conv, dict(zip(names, parameters, strict=True)), inputs)

    inputs = [t.double().requires_grad_() for t in (torch.randn(size[0], 4), torch.rand(12) + 1)]
    assert torch.autograd.gradcheck(run, (*inputs, *parameters), fast_mode=True)
    assert torch.autograd.gradgradcheck(run, (*inputs, *parameters), fast_mode=True)


def test_a_graph_goes_backward_twice_and_with_frozen_weights():
    conv, x, edges = RoleConv(8, 8, ROLES, 2), torch.randn(14, 8, requires_grad=True), graph()
    out = conv(x, *edges).sum()
    first, second = (torch.autograd.grad(out, [x, conv.comp], retain_graph=True) for _ in range(2))
    assert_close(first, second)
    conv.weight.requires_grad_(False)
    assert_close(torch.autograd.grad(conv(x.detach(), *edges).sum(), conv.comp), first[1:])
    conv.comp.requires_grad_(False)
    assert_close(torch.autograd.grad(conv(x, *edges).sum(), x), first[:1])


def test_both_directions_of_a_fact_graph_in_hetero_conv():
    kb = random_kb()
    data = kb.to_hetero_data()
    x = {"entity": torch.randn(kb.num_entities, 8), "fact": torch.randn(len(kb), 6)}
    convs = {kind: RoleConv(-1, 4, kb.num_roles) for kind in data.edge_types}
    out = HeteroConv(convs)(x, data.edge_index_dict, role_dict=data.role_dict)
    for (source, _, target), store in data.edge_items():
        conv, ones = convs[source, _, target], torch.ones(len(store.role))
        assert_close(
            out[target], naive(conv, (x[source], x[target]), store.edge_index, store.role, ones)
        )


@pytest.mark.parametrize("aggr", ["mean", "degree", "max", "median"])
def test_zero_weight_deletes_an_edge(aggr):
    conv, x, (edge_index, role) = RoleConv(8, 8, ROLES, aggr=aggr), torch.randn(14, 8), graph()
    keep = torch.rand(len(role)) > 0.5
    assert_close(conv(x, edge_index, role, keep.float()), conv(x, edge_index[:, keep], role[keep]))


def test_explainer_masks_scale_messages_and_leave_counts_alone():
    conv, x, edges = RoleConv(8, 8, ROLES), torch.randn(14, 8), graph()
    mask = torch.rand(120)
    expected = conv(x, *edges, mask)
    set_masks(conv, mask, edges[0], apply_sigmoid=False)
    assert_close(conv(x, *edges), expected)


def test_edges_written_through_numpy_are_noticed():
    conv, x, (edge_index, role) = RoleConv(8, 8, ROLES), torch.randn(14, 8), graph()
    for array in (edge_index.numpy()[0], role.numpy()):
        before = conv(x, edge_index, role)
        array[:50] = 0
        assert not torch.allclose(before, conv(x, edge_index, role))
        assert_close(conv(x, edge_index, role), conv(x, edge_index.clone(), role.clone()))


def test_a_plan_is_made_once_and_dies_with_its_edges(monkeypatch):
    made = []
    monkeypatch.setattr(plan, "Plan", lambda *a, real=plan.Plan: made.append(1) or real(*a))
    gc.collect()
    before = len(plan._plans)
    conv, x, edges = RoleConv(8, 8, ROLES), torch.randn(14, 8), graph()
    for _ in range(2):
        conv(x, *edges).sum().backward()
    assert len(made) == 1
    del edges
    gc.collect()
    assert len(plan._plans) == before


@decompositions
def test_lazy_sizes_survive_a_state_dict(kind):
    conv, other = (RoleConv(-1, 8, ROLES, **kind) for _ in range(2))
    other.load_state_dict(conv.state_dict())
    x, edges = torch.randn(14, 12), graph()
    with torch.inference_mode():
        out = conv(x, *edges)
    conv(x, *edges).sum().backward()
    other.load_state_dict(conv.state_dict())
    assert_close(other(x, *edges), out)
    assert_close(copy.deepcopy(conv)(x, *edges), out)


@decompositions
def test_initial_variance_is_the_inputs(kind):
    nodes = torch.arange(2000)
    conv = RoleConv(64, 64, 200, root_weight=False, **kind)
    out = conv(torch.randn(2000, 64), nodes.expand(2, -1), nodes % 200)
    assert out.var().item() == pytest.approx(1, abs=0.15)


@decompositions
def test_a_start_near_the_identity_copies_the_sources(kind):
    conv = RoleConv(8, 8, ROLES, root_weight=False, **kind)
    conv.reset_near_identity(gain=2, noise=0)
    x, nodes = torch.randn(ROLES, 8), torch.arange(ROLES)
    assert_close(conv(x, nodes.expand(2, -1), nodes), 2 * x)


@decompositions
def test_compiles_and_exports(kind):
    conv, x, edges = RoleConv(8, 8, ROLES, **kind), torch.randn(14, 8, requires_grad=True), graph()
    expected = with_gradients(conv(x, *edges), conv, x)
    compiled = torch.compile(conv, fullgraph=True, backend="aot_eager")
    assert_close(with_gradients(compiled(x, *edges), conv, x), expected)
    assert_close(torch.export.export(conv, (x, *edges)).module()(x, *edges), expected[0])


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_traces_hold_for_other_graphs():
    conv = RoleConv(8, 8, ROLES)
    first, second = ((torch.randn(14, 8), *graph()) for _ in range(2))
    for traced in (torch.jit.trace(conv, first), make_fx(lambda *inputs: conv(*inputs))(*first)):
        assert_close(traced(*second), conv(*second))


def test_inductor():
    """With no root and no bias there is no C++ to build, and it still checks the layouts."""
    conv = RoleConv(8, 12, ROLES, num_bases=3, root_weight=False, bias=False)
    x, edges = torch.randn(14, 8, requires_grad=True), graph()
    layers = torch.compile(conv, fullgraph=True), conv
    assert_close(*(with_gradients(layer(x, *edges), conv, x) for layer in layers))


@pytest.mark.parametrize("aggr", ["degree", "max"])
def test_one_compilation_serves_graphs_of_any_size(aggr):
    conv = RoleConv(8, 8, ROLES, aggr=aggr)
    torch.compiler.reset()
    compiled = torch.compile(conv, fullgraph=True, dynamic=True, backend="aot_eager")
    for nodes, edges, stance in ((14, 120, "default"), (20, 50, "fail_on_recompile")):
        inputs = torch.randn(nodes, 8), *graph(nodes, nodes, edges), torch.randn(edges).relu()
        with torch.compiler.set_stance(stance):
            out = compiled(*inputs)
        assert_close(with_gradients(out, conv), with_gradients(conv(*inputs), conv))


@decompositions
def test_bfloat16_and_inference_mode(kind):
    conv, x, edges = RoleConv(8, 8, ROLES, **kind), torch.randn(14, 8), graph()
    expected = conv(x, *edges)
    with torch.autocast("cpu", torch.bfloat16):
        out = conv(x.bfloat16(), *edges)
        out.sum().backward()
    assert_close(out, expected, atol=0.1, rtol=0.05)
    with torch.inference_mode():
        out = conv.bfloat16()(x.bfloat16(), *(t.clone() for t in edges))
    assert_close(out, expected.bfloat16(), atol=0.1, rtol=0.05)


def test_mistakes_show_their_values():
    conv, x, (edge_index, role) = RoleConv(8, 8, ROLES), torch.randn(14, 8), graph()
    with pytest.raises(IndexError, match="role ids from 5 to 9, but there are 6"):
        conv(x, edge_index, role + 5)
    with pytest.raises(IndexError, match="source ids from -1"):
        conv(x, edge_index - 1, role)
    with pytest.raises(ValueError, match=r"\[2, 120\] and \[119\]"):
        conv(x, edge_index, role[1:])
    with pytest.raises(ValueError, match=r"\[N, 8\], not \[14, 7\]"):
        conv(x[:, 1:], edge_index, role)
    with pytest.raises(ValueError, match="give size="):
        conv((x, None), edge_index, role)
    with pytest.raises(ValueError, match="num_blocks=3 must divide the widths 8 and 9"):
        RoleConv(8, 9, ROLES, num_blocks=3)
    with pytest.raises(ValueError, match="Could not resolve 'typical'"):
        RoleConv(8, 8, ROLES, aggr="typical")
    with pytest.raises(ValueError, match=r"aggregated features of shape \[N, 8\], not \[14, 16\]"):
        RoleConv(8, 8, ROLES, aggr=["mean", "max"])(x, edge_index, role)
    with pytest.raises(IndexError, match="role ids from 2 to 6"):
        RoleConv(8, 8, ROLES, aggr="median")(x, edge_index, role + 2)
    with pytest.raises(IndexError, match="role ids from -1 to 3"):
        RoleConv(14, 8, ROLES, aggr="sum")(None, edge_index, role - 1)
    with pytest.raises(TypeError, match="one of role and edge_type"):
        conv(x, edge_index)
    with pytest.raises(TypeError, match=r"not torch\.int64 and torch\.float32"):
        conv(x, edge_index, role.float())
