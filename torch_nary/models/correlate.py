"""CoRelatE: the fact-graph encoder under the three correlations."""

from torch_nary.data import KnowledgeBase
from torch_nary.nn import CoRelatE, FactGraphEncoder, JointLoss, Model, SoftmaxLoss
from torch_nary.train import Settings


def correlate(kb: KnowledgeBase, dim: int = 128) -> tuple[Model, Settings]:
    encoder = FactGraphEncoder(kb.num_entities, kb.num_roles, dim, num_blocks=dim)
    head = CoRelatE(kb.num_relations, kb.num_roles, dim, (4, 4, 4), num_blocks=dim, dropout=0.2)
    loss = JointLoss((0, 0, 0.01), combined=SoftmaxLoss(smoothing=0.3))
    return Model(encoder, head, loss), Settings(epochs=40, lr=0.03, slot_dropout=0.1)
