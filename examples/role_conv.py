"""RoleConv in a plain PyTorch loop: tell each film's director from its actors alone.

python examples/role_conv.py
"""

import pandas as pd
import torch
import torch.nn.functional as F

import torch_nary as tn

table = pd.read_csv(tn.datasets.EXAMPLE)
kb = tn.read(table[["actor", "film"]])
data = kb.to_hetero_data()
fills, has = data["entity", "fills", "fact"], data["fact", "has", "entity"]

director = table.groupby("film").director.first().astype("category")
film = torch.tensor([kb.vocabulary.entities.index(title) for title in director.index])
y = torch.tensor(director.cat.codes.to_list())
train = torch.arange(len(y)) % 4 > 0


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.x = torch.nn.Parameter(0.01 * torch.randn(kb.num_entities, 32))
        self.to_fact = tn.nn.RoleConv(32, 32, kb.num_roles, num_blocks=4)
        self.to_entity = tn.nn.RoleConv(32, len(director.cat.categories), kb.num_roles)

    def forward(self):
        size = (kb.num_entities, len(kb))
        fact = self.to_fact((self.x, None), fills.edge_index, fills.role, size=size).relu()
        return self.to_entity((fact, None), has.edge_index, has.role, size=size[::-1])[film]


torch.manual_seed(0)
net = Net()
optimizer = torch.optim.Adam(net.parameters(), lr=0.01)
for _ in range(60):
    optimizer.zero_grad()
    F.cross_entropy(net()[train], y[train]).backward()
    optimizer.step()
print(f"Accuracy {(net().argmax(1) == y)[~train].float().mean():.3f} on held-out films")
