"""Facts as triples: by star-to-clique, and by reification."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from torch_nary.data.fact_nodes import with_node_type
from torch_nary.data.facts import FactArrays
from torch_nary.data.ragged import expand
from torch_nary.data.vocabulary import SHARED, Vocabulary, triple_arrays, triple_roles

Pair = tuple[int, int, int]
"""A relation and two of its roles, the lower id first."""


def star_to_clique(kb: FactArrays) -> FactArrays:
    """See :meth:`KnowledgeBase.star_to_clique`."""
    first, second, pairs, relation = _pairs(kb)
    vocabulary = kb.vocabulary
    types = [(vocabulary.roles[a].type, vocabulary.roles[b].type) for _, a, b in pairs]
    names = [pair_label(vocabulary, pair) for pair in pairs]
    return _triples(
        vocabulary, names, types, kb.entity[first], relation, kb.entity[second]
    ).unique()


def role_pairs(kb: FactArrays) -> list[Pair]:
    """What each relation of ``star_to_clique(kb)`` stands for."""
    return _pairs(kb)[2]


def pair_label(vocabulary: Vocabulary, pair: Pair) -> str:
    """``relation/role.role``."""
    relation, a, b = pair
    return f"{vocabulary.relations[relation]}/{vocabulary.roles[a].name}.{vocabulary.roles[b].name}"


def reify(kb: FactArrays) -> FactArrays:
    """See :meth:`KnowledgeBase.reify`."""
    kb = kb.unique()
    vocabulary, node = with_node_type(kb.vocabulary, kb.keys)
    codes, relation = np.unique(kb.relation[kb.fact] * kb.num_roles + kb.role, return_inverse=True)
    used = [
        (r, vocabulary.roles[role]) for r, role in zip(*np.divmod(codes, kb.num_roles), strict=True)
    ]
    names = [f"{vocabulary.relations[r]}/{role.name}" for r, role in used]
    types = [(len(vocabulary.types) - 1, role.type) for _, role in used]
    return _triples(vocabulary, names, types, node[kb.fact], relation, kb.entity)


def _pairs(kb: FactArrays) -> tuple[np.ndarray, np.ndarray, list[Pair], np.ndarray]:
    """Each two slots of a fact, the pairs of roles, and which of those the two slots fill."""
    order = (kb.fact << 32 | kb.role).argsort(kind="stable")  # The slots' order means nothing.
    after = np.arange(1, len(order) + 1)
    first, second = (order[i] for i in expand(after, kb.ptr[kb.fact + 1] - after))
    same = kb.role[first] == kb.role[second]  # Neither of two such slots comes first.
    first, second = np.r_[first, second[same]], np.r_[second, first[same]]
    shape = (kb.num_relations, kb.num_roles, kb.num_roles)
    code = np.ravel_multi_index(
        (kb.relation[kb.fact[first]], kb.role[first], kb.role[second]), shape
    )
    codes, index = np.unique(code, return_inverse=True)
    found = list(zip(*(ids.tolist() for ids in np.unravel_index(codes, shape)), strict=True))

    # All pairs of a relation's own roles come first, so that the splits of one set agree on ids.
    owned = [(r, roles) for r, roles in kb.vocabulary.own_roles.items() if r != SHARED]
    listed = [(r, *two) for r, roles in owned for two in combinations(roles, 2)]
    ids = {pair: i for i, pair in enumerate(dict.fromkeys([*listed, *found]))}
    return first, second, list(ids), np.array([ids[pair] for pair in found], np.int64)[index]


def _triples(
    vocabulary: Vocabulary,
    names: list[str],
    types: list[tuple[int, int]],
    subject: np.ndarray,
    relation: np.ndarray,
    object_: np.ndarray,
) -> FactArrays:
    vocabulary = replace(
        vocabulary, layout="statements", relations=tuple(names), roles=triple_roles(types)
    )
    return FactArrays(vocabulary, *triple_arrays(np.stack([subject, object_]), relation))
