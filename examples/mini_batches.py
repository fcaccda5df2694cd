"""Train a fact-graph encoder on sampled neighbourhoods, in a plain PyG loop.

python examples/mini_batches.py [--data NAME_OR_FOLDER] [--epochs N] [--batch-size N]
"""

import argparse

import torch
import torch.nn.functional as F

import torch_nary as tn
from torch_nary.loader import FactNeighborLoader

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="fb-auto")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--batch-size", type=int, default=256)
args = parser.parse_args()

torch.manual_seed(0)
train, valid, test = tn.datasets.load(args.data)
# Each entity of a batch's facts draws up to 10 other facts. The batch's own facts are hidden.
loader = FactNeighborLoader(train.to_hetero_data(), [10], batch_size=args.batch_size, shuffle=True)

encoder = tn.nn.FactGraphEncoder(train.num_entities, train.num_roles, 64, num_blocks=16)
head = tn.nn.SlotMixer(train.num_relations, train.num_roles, 64, dropout=0.2)
model = tn.Model(encoder, head)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

for _ in range(args.epochs):
    for batch in loader:
        # The batch's own facts come first, and so do their slots and their entities.
        fills = batch["entity", "fills", "fact"]
        slots = torch.arange(fills.num_sampled_edges[0])
        entity, fact = fills.edge_index[:, slots]
        x = encoder(batch)[: batch["entity"].num_sampled_nodes[0]]

        # Every slot is a query, and the batch's entities are its candidates.
        queries, visible = tn.nn.Facts(batch["fact"].relation, fact, fills.role[slots]).open(slots)
        scores = head(x.index_select(0, entity[visible]), queries, x)
        optimizer.zero_grad()
        F.cross_entropy(scores, entity, label_smoothing=0.1).backward()
        optimizer.step()

predictor = tn.Predictor(model, train, valid, test, record={})
print(f"MRR {predictor.evaluate()['mrr']:.3f}, with the full graph")
