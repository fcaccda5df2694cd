"""A command's SOURCE: a file, a folder with a split, or a benchmark's name."""

from pathlib import Path
from typing import TYPE_CHECKING

import torch_nary as tn
from torch_nary.errors import InputError

if TYPE_CHECKING:
    from torch_nary.data import KnowledgeBase


def pairs(option: str, values: list[str] | None) -> list[tuple[str, str]]:
    """The two sides of each ``NAME=VALUE``."""
    parts = [value.partition("=") for value in values or []]
    for name, equals, _ in parts:
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, not {name!r}.")
    return [(name, value) for name, _, value in parts]


def open_source(
    source: str, layout: str | None, types: list[str] | None, relation: str | None
) -> "list[KnowledgeBase]":
    """A file's facts, or else train, valid and test."""
    type_of = dict(pairs("--type", types))
    if Path(source).is_file():
        return [tn.read(source, layout=layout, types=type_of, relation=relation)]
    if Path(source).suffix and not Path(source).exists():
        raise InputError(f"There is no file or folder {source}.")
    return list(tn.datasets.load(source, layout=layout, types=type_of, relation=relation))
