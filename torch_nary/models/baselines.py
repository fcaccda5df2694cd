"""The baselines that papers on n-ary facts cite: HypE, RAM, StarE and GRAN."""

from torch_nary import nn
from torch_nary.data import KnowledgeBase
from torch_nary.train import Settings

_POSITIONS = 8  # Later ones, and qualifiers, share the last.
_PRODUCTS = Settings(epochs=40, lr=0.03, weight_decay=0.1, batch_size=1024, negatives=1024)
_TRANSFORMERS = Settings(
    epochs=24,
    lr=0.005,
    weight_decay=0.1,
    batch_size=512,
    negatives=1024,
    hard_negatives=0.6,
    bfloat16=True,
)


def hype(kb: KnowledgeBase, dim: int = 200) -> tuple[nn.Model, Settings]:
    head = nn.HypE(kb.num_relations, kb.num_roles, dim, positions(kb), dropout=0.5)
    encoder = nn.LookupEncoder(kb.num_entities, dim, std=0.3)
    return nn.Model(encoder, head, nn.SoftmaxLoss(smoothing=0.5)), _PRODUCTS.changed(lr=0.01)


def ram(kb: KnowledgeBase, dim: int = 256) -> tuple[nn.Model, Settings]:
    head = nn.RAM(kb.num_roles, dim, positions(kb), dropout=0.5)
    encoder = nn.LookupEncoder(kb.num_entities, dim, std=0.2)
    return nn.Model(encoder, head, nn.SoftmaxLoss(smoothing=0.5)), _PRODUCTS.changed(lr=0.06)


def stare(kb: KnowledgeBase, dim: int = 96) -> tuple[nn.Model, Settings]:
    encoder = nn.StarEEncoder(kb.num_entities, kb.num_roles, dim, positions(kb), dropout=0.1)
    head = nn.StarEDecoder(kb.num_relations, kb.num_roles, dim, positions(kb), 1, dropout=0.1)
    settings = _TRANSFORMERS.changed(lr=0.015, passes=24)
    return nn.Model(encoder, head, nn.SoftmaxLoss(smoothing=0.3)), settings


def gran(kb: KnowledgeBase, dim: int = 96) -> tuple[nn.Model, Settings]:
    head = nn.GRAN(kb.num_relations, kb.num_roles, dim, positions(kb), dropout=0.1)
    encoder = nn.LookupEncoder(kb.num_entities, dim, std=0.02)
    return nn.Model(encoder, head, nn.SoftmaxLoss(smoothing=0.6)), _TRANSFORMERS


def positions(kb: KnowledgeBase) -> list[int]:
    """Each role's place among its relation's roles. Qualifiers follow all of those."""
    own, places = kb.vocabulary.own_roles, [0] * kb.num_roles
    after = min(max(len(roles) for relation, roles in own.items() if relation >= 0), _POSITIONS - 1)
    for relation, roles in own.items():
        for place, role in enumerate(roles):
            places[role] = min(place, _POSITIONS - 1) if relation >= 0 else max(after, 2)
    return places
