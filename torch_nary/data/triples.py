"""Triples: relation ``r`` has its subject in the role ``2r``, and its object in the next."""

from collections.abc import Iterable, Sequence

import numpy as np

from torch_nary.data.vocabulary import Role

MAIN_ROLES = ("subject", "object")


def triple_roles(types: Iterable[Sequence[int]]) -> tuple[Role, ...]:
    """Each relation's subject and object, of these two types."""
    return tuple(
        Role(name, relation, kind)
        for relation, kinds in enumerate(types)
        for name, kind in zip(MAIN_ROLES, kinds, strict=True)
    )


def triple_arrays(
    ends: np.ndarray, relation: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """``relation``, ``ptr``, ``role`` and ``entity``, from subjects and objects as ``[2, F]``."""
    role = 2 * relation[:, None] + np.arange(2, dtype=relation.dtype)
    return relation, np.arange(0, role.size + 1, 2), role.ravel(), ends.T.ravel()
