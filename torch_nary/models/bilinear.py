"""The bilinear models: DistMult, ComplEx, ComplEx with relation prediction, and AutoSF."""

from torch_nary import nn
from torch_nary.data import KnowledgeBase
from torch_nary.models.translations import require_triples
from torch_nary.nn import DistMult, LookupEncoder, Model, SoftmaxLoss
from torch_nary.train import Settings

_SETTINGS = Settings(epochs=20, lr=0.01, batch_size=2048, negatives=1024, hard_negatives=0.5)


def complex_(kb: KnowledgeBase, dim: int = 256) -> tuple[nn.Model, Settings]:
    return _model(kb, dim, nn.ComplEx(kb.num_relations, dim, n3=0.03 * _size(kb)), nn.SoftmaxLoss())


def complex_rp(kb: KnowledgeBase, dim: int = 256) -> tuple[nn.Model, Settings]:
    head = nn.ComplEx(kb.num_relations, dim, reciprocal=True, n3=0.05 * _size(kb))
    return _model(kb, dim, head, nn.RelationPredictionLoss())


def autosf(kb: KnowledgeBase, dim: int = 256) -> tuple[nn.Model, Settings]:
    return _model(kb, dim, nn.AutoSF(kb.num_relations, dim, n3=0.02 * _size(kb)), nn.SoftmaxLoss())


def _model(kb: KnowledgeBase, dim: int, head: nn.Head, loss: nn.Loss) -> tuple[nn.Model, Settings]:
    require_triples(kb, type(head).__name__)
    settings = _SETTINGS.changed(lr=_SETTINGS.lr * min(_size(kb) ** -0.6, 3))
    return nn.Model(nn.LookupEncoder(kb.num_entities, dim, std=0.03), head, loss), settings


def _size(kb: KnowledgeBase) -> float:
    """Up to 1. A graph of few entities shows much of what is true, and needs less of a penalty."""
    return float(min(kb.num_entities / 5000, 1) ** 0.5)


def distmult(kb: KnowledgeBase, dim: int = 256) -> tuple[Model, Settings]:
    encoder = LookupEncoder(kb.num_entities, dim, std=0.2)
    head = DistMult(kb.num_relations, dim, dropout=0.6)
    settings = Settings(epochs=40, lr=0.1, weight_decay=0.1, batch_size=2048, negatives=1024)
    return Model(encoder, head, SoftmaxLoss(smoothing=0.7)), settings
