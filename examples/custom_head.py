"""A head of your own: check it, train it, evaluate it, save it and load it.

python examples/custom_head.py
"""

import torch
import torch.nn.functional as F

import torch_nary as tn
from torch_nary.testing import check_head


class RoleTranslation(tn.nn.Head):
    """The visible entities, scaled by role and shifted by the open role, land near the answer."""

    def __init__(self, num_roles, dim):
        super().__init__()
        self.scale = torch.nn.Embedding(num_roles, dim)
        self.shift = torch.nn.Embedding(num_roles, dim)
        torch.nn.init.zeros_(self.shift.weight)

    def candidates(self, x):
        return F.normalize(x)

    def query(self, x, facts):
        # `x` has a row per visible slot, and `facts.sum` adds up each query's rows.
        point = facts.sum(self.scale(facts.role) * x) + self.shift(facts.open_role)
        return tn.nn.Query.l2(torch.ones_like(point), -point, group=facts.open_role)


torch.manual_seed(0)
train, valid, test = tn.read(tn.datasets.EXAMPLE).split()
head = RoleTranslation(train.num_roles, 32)
check_head(head)

model = tn.Model(tn.nn.LookupEncoder(train.num_entities, 32), head)
tn.fit(train, valid, test, model=model, epochs=5, lr=0.05).save("runs/role-translation")

predictor = tn.load("runs/role-translation", head=RoleTranslation)
print(f"MRR {predictor.evaluate()['mrr']:.3f}")
