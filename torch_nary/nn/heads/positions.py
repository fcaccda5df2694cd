"""For the heads whose papers give each slot a position in its fact, and not a role."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from torch_nary.nn.slots import OpenFacts


def position_table(positions: Sequence[int] | None, num_roles: int) -> Tensor:
    """Each role's position, from 0. Roles beyond the given ones take 0 and 1 in turn."""
    table = torch.arange(num_roles) % 2
    table[: len(positions or ())] = torch.tensor(positions or (), dtype=torch.long)
    return table


def by_shape(
    encode: Callable[[Tensor, Tensor], Tensor], facts: OpenFacts, shape: Tensor | int = 0
) -> Tensor:
    """``[B, dim]``, from ``encode(queries, slots)`` on each set of equally long queries.

    ``slots`` is ``[queries, visible]``, so nothing is padded. A set also shares its ``shape``.
    """
    size = torch.bincount(facts.fact, minlength=len(facts.relation))
    start, key = size.cumsum(0) - size, size << 16 | shape
    order, parts = key.argsort(stable=True), []
    for queries in order.split(key[order].unique_consecutive(return_counts=True)[1].tolist()):
        steps = torch.arange(int(size[queries[0]]), device=size.device)
        parts.append(encode(queries, start[queries, None] + steps))
    return torch.cat(parts).index_select(0, order.argsort())
