"""DistMult for any arity, on free entity vectors."""

from torch_nary.data import KnowledgeBase
from torch_nary.nn import DistMult, LookupEncoder, Model, SoftmaxLoss
from torch_nary.train import Settings


def distmult(kb: KnowledgeBase, dim: int = 256) -> tuple[Model, Settings]:
    encoder = LookupEncoder(kb.num_entities, dim, std=0.2)
    head = DistMult(kb.num_relations, dim, dropout=0.6)
    settings = Settings(epochs=40, lr=0.1, weight_decay=0.1, batch_size=2048, negatives=1024)
    return Model(encoder, head, SoftmaxLoss(smoothing=0.7)), settings
