"""The values that other facts give an entity, such as a product's price for an order of it."""

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase

_FOLDS = 6
_CLASSES = 8  # The most labels of a linked table's column that are told apart.
_MOST = 64  # Sources.


def linked_sources(kb: KnowledgeBase, relations: np.ndarray) -> np.ndarray:
    """``[sources, 3]``: a relation and a role whose values may tell something about ``relations``.

    The third entry is −1 for a role's coordinate, or else one of a linked table's common labels.
    """
    vocabulary, relation = kb.vocabulary, kb.relation[kb.fact]
    own = np.isin(relation, relations)
    usable = vocabulary.measured[kb.role]
    if kb.is_table:
        shared = np.bincount(kb.entity[own], minlength=kb.num_entities) > 0
        linked = np.bincount(kb.fact, shared[kb.entity] & ~usable, len(kb)) > 0
        usable = ~own & linked[kb.fact] & (usable | ~shared[kb.entity])
    label = np.where(vocabulary.measured[kb.role], -1, kb.entity)
    found, times = np.unique(
        np.stack([relation, kb.role, label], 1)[usable], axis=0, return_counts=True
    )
    found = found[order := np.lexsort((-times, found[:, 1]))]
    rank = np.arange(len(found)) - found[:, 1].searchsorted(found[:, 1])
    kept = (times[order] >= 3) & ((rank < _CLASSES) | (found[:, 2] < 0))
    return found[kept][np.lexsort((-times[order][kept], found[kept, 2] >= 0))[:_MOST]]


def linked_values(kb: KnowledgeBase, relations: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """``[entities, features]``: each source's mean in the facts that name an entity, or NaN.

    In a graph, the means over its neighbours and over theirs follow, and then how many facts it
    has. There, an entity's own facts of the ``relations`` never count: they are hidden by folds.
    """
    own = np.isin(kb.relation, relations)
    if kb.is_table:
        return _means(kb.select(~own), sources, 0).numpy()
    fold, parts = np.arange(kb.num_entities) % _FOLDS, []
    naming = ~kb.vocabulary.measured[kb.role]
    for f in range(_FOLDS):
        hidden = own & (np.bincount(kb.fact, naming & (fold[kb.entity] == f), len(kb)) > 0)
        parts.append(_means(rest := kb.select(~hidden), sources, 2)[f::_FOLDS].numpy())
        degree = np.bincount(rest.entity, minlength=kb.num_entities)[f::_FOLDS, None]
        parts[-1] = np.concatenate([parts[-1], degree], 1)
    return np.concatenate(parts)[fold.argsort(kind="stable").argsort()]


def _means(kb: KnowledgeBase, sources: np.ndarray, hops: int) -> Tensor:
    vocabulary, relation = kb.vocabulary, kb.relation[kb.fact]
    cells = np.full((len(kb), len(sources)), np.nan, np.float32)
    for j, (owner, role, label) in enumerate(sources.tolist()):
        own = kb.entity[at := np.flatnonzero((kb.role == role) & (relation == owner))]
        values = vocabulary.coordinates[own] if label < 0 else own == label
        cells[kb.fact[at], j] = np.arcsinh(values) if hops and _is_number(kb, role) else values
    naming = ~vocabulary.measured[kb.role]
    fact, entity = torch.from_numpy(kb.fact[naming]), torch.from_numpy(kb.entity[naming])

    def sums(values: Tensor, index: Tensor, size: int) -> Tensor:
        return values.new_zeros(size, values.size(1)).index_add_(0, index, values)

    def counted(values: Tensor) -> Tensor:
        return torch.cat([values.nan_to_num(), values.isfinite()], 1)

    def mean(totals: Tensor) -> Tensor:
        total, count = totals.chunk(2, 1)
        return (total / count).where(count > 1e-6, torch.nan)

    means = [mean(sums(counted(torch.from_numpy(cells))[fact], entity, kb.num_entities))]
    # A neighbour with many facts says less of each.
    weight = torch.from_numpy(np.bincount(kb.entity)[kb.entity[naming], None] ** -0.5).float()
    for _ in range(hops):
        sent = counted(means[-1])[entity] * weight
        means.append(mean(sums(sums(sent, fact, len(kb))[fact] - sent, entity, kb.num_entities)))
    return torch.cat(means, 1)


def _is_number(kb: KnowledgeBase, role: int) -> bool:
    """A graph's numbers, such as populations, span magnitudes, so their logs are averaged."""
    return kb.vocabulary.forms[kb.vocabulary.role_type[role]].kind == "number"
