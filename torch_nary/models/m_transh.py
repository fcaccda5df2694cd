"""m-TransH, on free entity vectors."""

from torch_nary.data import KnowledgeBase
from torch_nary.nn import LookupEncoder, Model, MTransH, SoftmaxLoss
from torch_nary.train import Settings

LOSS = {"smoothing": 0.5, "scale": 4.0}
SETTINGS = Settings(epochs=20, lr=0.02, batch_size=2048)


def m_transh(kb: KnowledgeBase, dim: int = 128, regularised: bool = True) -> tuple[Model, Settings]:
    encoder = LookupEncoder(kb.num_entities, dim)
    head = MTransH(kb.num_relations, kb.num_roles, dim, dropout=0.1 * regularised)
    return Model(encoder, head, SoftmaxLoss(**LOSS)), SETTINGS
