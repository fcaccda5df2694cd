"""Converting facts to and from the graphs of PyG and PyKEEN."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from torch_nary.data.facts import FactArrays
from torch_nary.data.ragged import pointers
from torch_nary.data.vocabulary import SHARED, Role, Vocabulary, clean, triple_arrays, triple_roles
from torch_nary.errors import InputError

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData

FILLS, HAS = ("entity", "fills", "fact"), ("fact", "has", "entity")

Labels = int | Sequence[str] | None
Fields = tuple[Vocabulary, np.ndarray, np.ndarray, np.ndarray, np.ndarray, tuple[str, ...]]
"""The arguments of a ``KnowledgeBase``."""


def to_hetero_data(kb: FactArrays) -> "HeteroData":
    import torch
    from torch_geometric.data import HeteroData

    data = HeteroData()
    data["entity"].num_nodes = kb.num_entities
    data["fact"].num_nodes = len(kb)
    data["fact"].relation = torch.tensor(kb.relation)
    for kind, ends in ((FILLS, (kb.entity, kb.fact)), (HAS, (kb.fact, kb.entity))):
        data[kind].edge_index = torch.from_numpy(np.stack(ends))
        data[kind].role = torch.tensor(kb.role)
    return data


def from_hetero_data(data: "HeteroData", vocabulary: Vocabulary | None) -> Fields:
    if not hasattr(data, "edge_types"):
        raise InputError(f"Expected a HeteroData, not {type(data).__name__}: see from_edge_index.")
    if FILLS not in data.edge_types:
        if vocabulary is not None:
            raise InputError(f"A vocabulary goes with a fact graph, which has {FILLS} edges.")
        return _from_typed_edges(data)
    relation, ptr, role, entity, _ = slots_of_graph(data)
    count = data["entity"].num_nodes
    if "n_id" in data["entity"]:
        entity, count = as_ids("entity", data["entity"].n_id)[entity], None
    if vocabulary is None:
        # Which relation owns a role could differ between two graphs, which then would not match.
        roles = tuple(Role(name, SHARED) for name in _labels("role", None, role))
        relations = _labels("relation", None, relation)
        vocabulary = _untyped("tuples", relations, roles, _labels("entity", count, entity))
    return vocabulary, relation, ptr, role, entity, ()


def from_edge_index(edge_index: Any, edge_type: Any, entities: Labels, relations: Labels) -> Fields:
    relation = as_ids("relation", edge_type)
    if tuple(np.shape(edge_index)) != (2, len(relation)):
        raise InputError(
            "Expected edge_index of shape [2, E] and edge_type of shape [E], "
            f"not {list(np.shape(edge_index))} and {list(relation.shape)}."
        )
    ends = np.stack([as_ids("entity", end) for end in edge_index])
    names = _labels("relation", relations, relation)
    roles = triple_roles([(0, 0)] * len(names))
    vocabulary = _untyped("statements", names, roles, _labels("entity", entities, ends))
    return vocabulary, *triple_arrays(ends, relation), ()


def from_pykeen(factory: Any) -> Fields:
    if not hasattr(factory, "mapped_triples"):
        raise InputError(f"Expected a triples factory, such as dataset.training, not {factory!r}.")
    # `num_relations` counts the inverses too, which `mapped_triples` does not hold.
    entities, relations = factory.num_entities, factory.real_num_relations
    if hasattr(factory, "entity_id_to_label"):
        entities = [factory.entity_id_to_label[i] for i in range(entities)]
        relations = [factory.relation_id_to_label[i] for i in range(relations)]
    triples = factory.mapped_triples.T
    return from_edge_index(triples[::2], triples[1], entities, relations)


def slots_of_graph(data: "HeteroData") -> tuple[np.ndarray, ...]:
    """A fact graph's ``relation``, ``ptr``, ``role`` and ``entity``, and each slot's edge."""
    if "role" not in data[FILLS] or "relation" not in data["fact"]:
        raise InputError(
            f"A fact graph needs role on its {FILLS} edges, and relation on its facts."
        )
    relation, (entity, fact) = as_ids("relation", data["fact"].relation), data[FILLS].edge_index
    entity = as_ids("entity", entity, data["entity"].num_nodes)
    fact, role = as_ids("fact", fact, len(relation)), as_ids("role", data[FILLS].role)
    if len(role) != len(fact):
        raise InputError(f"There are {len(role):,} roles for {len(fact):,} edges.")
    order = fact.argsort(kind="stable")
    ptr = pointers(np.bincount(fact, minlength=len(relation)))
    return relation, ptr, role[order], entity[order], order


def as_ids(kind: str, values: Any, bound: int | None = None) -> np.ndarray:
    """A tensor, array or list of ids as a flat array, or an error that shows what is wrong."""
    ids = np.asarray(values.cpu() if hasattr(values, "cpu") else values)
    if ids.ndim != 1 or (len(ids) and ids.dtype.kind not in "iu"):
        raise InputError(f"Expected a row of {kind} ids, not {ids.dtype} of {list(ids.shape)}.")
    if len(ids) and (ids.min() < 0 or (bound is not None and ids.max() >= bound)):
        limit = "" if bound is None else f" to {bound - 1}"
        raise InputError(f"Found {kind} ids from {ids.min()} to {ids.max()}, not from 0{limit}.")
    return ids.astype(np.int64)


def _from_typed_edges(data: "HeteroData") -> Fields:
    """A relation per edge type. Node ``i`` of a type is the entity ``"i"`` of that type."""
    sizes = {kind: data[kind].num_nodes for kind in data.node_types}
    edges = {}
    for kind in data.edge_types:
        if None in (sizes.get(kind[0]), sizes.get(kind[2])) or "edge_index" not in data[kind]:
            raise InputError(f"The edges {kind} need an edge_index, and num_nodes at both ends.")
        sides = zip(kind[::2], data[kind].edge_index, strict=True)
        edges[kind] = np.stack([as_ids(side, ids, sizes[side]) for side, ids in sides])
    if not edges:
        raise InputError("The graph has no edges.")
    # A copy that `ToUndirected` made would put a test fact's reverse among the training facts.
    copies = [(b, f"rev_{name}", a) for a, name, b in edges]
    copies = [
        (b, name, a)
        for b, name, a in copies
        if np.array_equal(edges.get((b, name, a), ()), edges[a, name[4:], b][::-1])
    ]
    notes = tuple(f"Left out {kind}, which reverses other edges." for kind in copies)
    kinds = [kind for kind in edges if kind not in copies]

    types, counts = list(sizes), [size or 0 for size in sizes.values()]
    sides_of = [(types.index(a), types.index(b)) for a, _, b in kinds]
    uses = Counter(name for _, name, _ in kinds)
    vocabulary = Vocabulary(
        "statements",
        tuple(clean(kind[1] if uses[kind[1]] == 1 else "__".join(kind)) for kind in kinds),
        triple_roles(sides_of),
        tuple(types),
        tuple(str(i) for count in counts for i in range(count)),
        tuple(np.repeat(np.arange(len(types)), counts).tolist()),
    )
    relation = np.repeat(np.arange(len(kinds)), [edges[kind].shape[1] for kind in kinds])
    first = pointers(np.array(counts))[np.array(sides_of)[relation].T]
    ends = np.hstack([edges[kind] for kind in kinds]) + first
    return vocabulary, *triple_arrays(ends, relation), notes


def _labels(kind: str, labels: Labels, ids: np.ndarray) -> tuple[str, ...]:
    if labels is None or isinstance(labels, int | np.integer):
        return tuple(map(str, range(ids.max(initial=-1) + 1 if labels is None else labels)))
    cleaned = tuple(map(clean, labels))
    for label, count in Counter(cleaned).most_common(1):
        if count > 1:
            raise InputError(f"{count} {kind} ids have the label {label!r}.")
    return cleaned


def _untyped(
    layout: str, relations: tuple[str, ...], roles: tuple[Role, ...], entities: tuple[str, ...]
) -> Vocabulary:
    return Vocabulary(layout, relations, roles, ("entity",), entities, (0,) * len(entities))
