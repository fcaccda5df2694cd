"""Checks that tensors' shapes fit each other, before a kernel reads past the end of one.

A signature such as ``"x[rows,dim] index:int[n] -> out[n,dim]"`` names each operand and its
dimensions. Dimensions of one name have one size. A dimension may also be a number, or a sum of
products of the others. A ``?`` before the brackets lets the operand be absent: ``None``, or of
the shape ``(0,)``. The CPU launcher also reads the kind of dtype after the colon, and takes the
operands after the arrow to be written.
"""

import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

Shape = Sequence[int] | None


class Operand(NamedTuple):
    """One tensor of a signature."""

    name: str
    kind: str
    optional: bool
    dims: tuple[str, ...]
    written: bool


@cache
def operands(signature: str) -> tuple[Operand, ...]:
    """The operands that a signature names, in its order."""
    found, written = [], False
    for word in signature.split():
        if word == "->":
            written = True
        elif match := re.fullmatch(r"(\w+)(?::(\w+))?(\??)\[(.+)\]", word):
            name, kind, optional, dims = match.groups("float")
            found.append(Operand(name, kind, bool(optional), tuple(dims.split(",")), written))
        else:
            raise ValueError(f"{word!r} is no operand of a signature.")
    return tuple(found)


def check_shapes(signature: str, *tensors: Tensor | None) -> None:
    """Raises a ``ValueError`` with two shapes that disagree, if the tensors break the signature."""
    if not torch.compiler.is_compiling():
        match_shapes(signature, tuple([None if t is None else t.shape for t in tensors]))


def check_width(queries: Tensor, candidates: Tensor) -> None:
    """Refuses vectors of different widths, also where PyTorch would broadcast a width of 1."""
    if queries.size(-1) != candidates.size(-1):
        raise ValueError(
            f"Queries of the shape {tuple(queries.shape)} cannot score candidates of the shape "
            f"{tuple(candidates.shape)}: their widths differ."
        )


@lru_cache(maxsize=256)
def match_shapes(
    signature: str, shapes: tuple[Shape, ...], sizes: tuple[tuple[str, int], ...] = ()
) -> None:
    """:func:`check_shapes` for bare shapes, where ``sizes`` fixes some dimensions beforehand."""
    known = {dim: (size, f"{dim}={size}") for dim, size in sizes}  # Each size, and who set it.
    axes = []
    for operand, shape in zip(operands(signature), shapes, strict=True):
        if shape is None or (operand.optional and tuple(shape) == (0,)):
            continue
        shown = f"{operand.name} of the shape {tuple(shape)}"
        wanted = f"{operand.name}[{', '.join(operand.dims)}]"
        if len(shape) != len(operand.dims):
            raise ValueError(f"Expected {wanted}, but got {shown}.")
        for dim, size in zip(operand.dims, shape, strict=True):
            axes.append((dim, size, shown, wanted))
            if dim.isidentifier():
                known.setdefault(dim, (size, shown))
    for dim, size, shown, wanted in axes:
        terms = [term.split("*") for term in dim.split("+")]
        if size != sum(math.prod(known[f][0] if f in known else int(f) for f in t) for t in terms):
            others = dict.fromkeys(known[f][1] for term in terms for f in term if f in known)
            raise ValueError(f"Expected {wanted}, but got {' and '.join([shown, *others])}.")
