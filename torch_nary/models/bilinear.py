"""ComplEx, ComplEx with relation prediction, and AutoSF, on free entity vectors."""

from torch_nary import nn
from torch_nary.data import KnowledgeBase
from torch_nary.models.triples import require_triples
from torch_nary.train import Settings

_SETTINGS = Settings(epochs=20, lr=0.01, batch_size=2048, negatives=1024, hard_negatives=0.5)


def complex_(kb: KnowledgeBase, dim: int = 256) -> tuple[nn.Model, Settings]:
    return _model(kb, dim, nn.ComplEx(kb.num_relations, dim, n3=0.03), nn.SoftmaxLoss())


def complex_rp(kb: KnowledgeBase, dim: int = 256) -> tuple[nn.Model, Settings]:
    head = nn.ComplEx(kb.num_relations, dim, reciprocal=True, n3=0.05)
    return _model(kb, dim, head, nn.RelationPredictionLoss())


def autosf(kb: KnowledgeBase, dim: int = 256) -> tuple[nn.Model, Settings]:
    return _model(kb, dim, nn.AutoSF(kb.num_relations, dim, n3=0.02), nn.SoftmaxLoss())


def _model(kb: KnowledgeBase, dim: int, head: nn.Head, loss: nn.Loss) -> tuple[nn.Model, Settings]:
    require_triples(kb, type(head).__name__)
    return nn.Model(nn.LookupEncoder(kb.num_entities, dim, std=0.03), head, loss), _SETTINGS
