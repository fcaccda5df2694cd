"""What a PyG programmer does with ``RGCNConv``, done with ``RoleConv``."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import torch
import torch.distributed as dist
from helpers import random_kb
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import HeteroConv, RGCNConv, Sequential, to_hetero

from torch_nary.nn import RoleConv

ROLES = 5


def twins(build):
    """One model, made of each layer, with the same weights."""
    ours, peer = build(RoleConv), build(RGCNConv)
    ours.load_state_dict(peer.state_dict())
    return ours, peer


def stack(layer):
    convs = [layer(6, 6, num_relations=ROLES, is_sorted=False, num_bases=n) for n in (2, None)]
    flow = "x, edge_index, edge_type -> x"
    return Sequential(
        "x, edge_index, edge_type", [(convs[0], flow), torch.nn.Tanh(), (convs[1], flow)]
    )


def graph(nodes=10, edges=40):
    return torch.randn(nodes, 6), torch.randint(nodes, (2, edges)), torch.randint(ROLES, (edges,))


def fact_graph(seed=0):
    data = random_kb(seed, facts=10 + seed).to_hetero_data()
    for store in data.node_stores:
        store.x = torch.randn(store.num_nodes, 6)
    return data


def hetero(layer):
    return HeteroConv({kind: layer(6, 3, ROLES) for kind in fact_graph().edge_types})


def test_sequential_and_pickle():
    (ours, peer), inputs = twins(stack), graph()
    assert_close(ours(*inputs), peer(*inputs))
    assert_close(pickle.loads(pickle.dumps(ours[0]))(*inputs), peer[0](*inputs))


def test_edges_as_edge_index_objects_and_as_int32():
    (ours, peer), (x, edge_index, role) = twins(stack), graph()
    outputs = [
        ours(x, EdgeIndex(edge_index), role),
        ours(x, edge_index.int(), role.int()),
        ours(x.T.contiguous().T, edge_index.T.contiguous().T, role),
    ]
    expected = peer(x, edge_index, role)
    for out in outputs:
        assert_close(out, expected)
        assert_close(
            torch.autograd.grad(out.sum(), ours[0].weight),
            torch.autograd.grad(expected.sum(), peer[0].weight, retain_graph=True),
        )


class Net(torch.nn.Module):
    def __init__(self, layer, width=6):
        super().__init__()
        self.first, self.second = layer(width, 4, ROLES), layer(4, 3, ROLES)

    def forward(self, x, edge_index, edge_role):
        return self.second(self.first(x, edge_index, edge_role).relu(), edge_index, edge_role)


def test_to_hetero_with_lazy_widths():
    data = fact_graph()
    nets = Net(RoleConv, -1), Net(RGCNConv)
    ours, peer = (to_hetero(net, data.metadata()) for net in nets)
    inputs = data.x_dict, data.edge_index_dict, data.role_dict
    ours(*inputs)
    ours.load_state_dict(peer.state_dict())
    assert_close(ours(*inputs), peer(*inputs))


def test_a_batch_of_fact_graphs_gives_each_ones_outputs():
    (ours, peer), graphs = twins(hetero), [fact_graph(seed) for seed in range(3)]

    def run(conv, data):
        return conv(data.x_dict, data.edge_index_dict, edge_type_dict=data.role_dict)

    for kind, out in run(ours, Batch.from_data_list(graphs)).items():
        assert_close(out, torch.cat([run(peer, data)[kind] for data in graphs]))


def explainer(model, epochs):
    config = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    algorithm = GNNExplainer(epochs, lr=0.2, edge_size=0.1, edge_ent=0)
    return Explainer(model, algorithm, "model", config, "attributes", "object")


def test_gnn_explainer_finds_the_edge_that_matters():
    conv = RoleConv(1, 1, 2, root_weight=False)
    conv.weight.data = torch.tensor([0.01, 3]).view(2, 1, 1)
    # Node 0 hears from three nodes, of which 2 has the loud role. The last edge goes elsewhere.
    edge_index, role = torch.tensor([[1, 2, 3, 0], [0, 0, 0, 3]]), torch.tensor([0, 1, 0, 1])
    x, explain = torch.ones(4, 1), explainer(conv, 30)
    before = conv(x, edge_index, role)
    mask = explain(x, edge_index, role=role, index=0).edge_mask
    assert mask[1] > 0.8 and mask[[0, 2]].max() < 0.2 and mask[3] == 0
    masked = explain.get_masked_prediction(x, edge_index, edge_mask=1 - mask, role=role)
    assert masked[0] < 0.25 * before[0]
    assert_close(conv(x, edge_index, role), before)


def test_gnn_explainer_on_a_fact_graph():
    class Facts(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.conv = hetero(RoleConv)

        def forward(self, x, edge_index, role):
            out = self.conv(x, edge_index, role_dict=role)
            return out["fact"] + 0 * out["entity"].sum()

    data = fact_graph()
    found = explainer(Facts(), 2)(data.x_dict, data.edge_index_dict, role=data.role_dict, index=4)
    assert torch.equal(found["fills"].edge_mask > 0, data["fills"].edge_index[1] == 4)


def test_distributed_data_parallel_averages_the_gradients(tmp_path):
    inputs, peer = [graph(), graph(12, 30)], Net(RGCNConv)
    (sum(peer(*given).square().sum() for given in inputs) / 2).backward()
    torch.save((inputs, peer.state_dict(), [p.grad for p in peer.parameters()]), tmp_path / "job")
    command = [sys.executable, __file__, tmp_path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    replicas = [subprocess.Popen([*command, rank], env=environment) for rank in "01"]
    try:
        assert [process.wait(120) for process in replicas] == [0, 0]
    finally:
        for process in replicas:
            process.kill()


def replica(folder, rank):
    inputs, weights, expected = torch.load(folder / "job")
    dist.init_process_group("gloo", (folder / "store").as_uri(), rank=rank, world_size=2)
    net = Net(RoleConv)
    if rank == 0:
        net.load_state_dict(weights)
    model = DistributedDataParallel(net)
    for _ in range(2):  # The second step fails if the first left a parameter out.
        model.zero_grad()
        model(*inputs[rank]).square().sum().backward()
    assert_close([p.grad for p in model.parameters()], expected)
    dist.barrier()
    os._exit(0)  # An orderly exit now and then hangs, after the work is done.


if __name__ == "__main__":
    replica(Path(sys.argv[1]), int(sys.argv[2]))
