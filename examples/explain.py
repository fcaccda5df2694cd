"""Ask PyG's GNNExplainer which facts a prediction of CoRelatE rests on, and draw them.

pip install matplotlib
python examples/explain.py [--out FILE]
"""

import argparse

import networkx as nx
import torch
from matplotlib.figure import Figure
from torch_geometric.explain import Explainer, GNNExplainer

import torch_nary as tn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", default="explanation.png")
args = parser.parse_args()

kb = tn.read(tn.datasets.EXAMPLE)
model = tn.fit(kb, model="correlate", dim=32, epochs=3).model.requires_grad_(False)
words, data = kb.vocabulary, kb.to_hetero_data()
film, studio = (words.role_id(0, name) for name in ("film", "studio"))
given = words.entity_id(film, "Harbour Lights")
studios = words.candidates[words.roles[studio].type].tolist()
query = tn.nn.OpenFacts(*torch.tensor([[0], [studio], [0], [film]]))


class Question(torch.nn.Module):
    """Which studio made the film? The explainer finds each edge type's layers by their key."""

    def __init__(self):
        super().__init__()
        layers = {"entity__fills__fact": model.encoder.to_fact}
        self.layers = torch.nn.ModuleDict(layers | {"fact__has__entity": model.encoder.to_entity})

    def forward(self, x_dict, edge_index_dict):
        x = model.encoder.propagate(x_dict["entity"], data)
        return model.head(x[[given]], query, x[studios])


torch.manual_seed(0)
config = {"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"}
explainer = Explainer(Question(), GNNExplainer(50, lr=0.1), "model", config, None, "object")
explanation = explainer({"entity": model.encoder.inputs()}, data.edge_index_dict)
answer = words.entities[studios[explanation.target]]

# Edge `s` is slot `s`, and a fact matters as much as its strongest message to an entity.
mask = explanation["fact", "has", "entity"].edge_mask
weight = torch.zeros(len(kb)).scatter_reduce(0, torch.tensor(kb.fact), mask, "amax")
graph, facts = nx.Graph(), weight.topk(4).indices.tolist()
print(f"Harbour Lights is by {answer}, mostly because of:")
for fact in facts:
    _, slots = kb.labels(fact)
    print(f"{weight[fact]:.2f}", ", ".join(label for _, label in slots))
    graph.add_edges_from((fact, label, {"role": role}) for role, label in slots)

columns = {0: [], 1: facts, 2: []}  # Entities that the facts share, the facts, and the others.
for entity in (node for node in graph if node not in facts):
    columns[0 if graph.degree[entity] > 1 else 2].append(entity)
figure, place = Figure((11, 8)), nx.multipartite_layout(graph, columns)
axes = figure.add_subplot(title=f"Why is Harbour Lights by {answer}?")
colours = ["orange" if node in facts else "lightblue" for node in graph]
names = {node: "fact" if node in facts else node for node in graph}
nx.draw(graph, place, axes, labels=names, node_color=colours, node_size=900, edge_color="grey")
roles = {(fact, entity): role for fact, entity, role in graph.edges(facts, "role")}
nx.draw_networkx_edge_labels(graph, place, roles, label_pos=0.25, font_size=8, ax=axes)
figure.savefig(args.out)
