"""``load``: train, valid and test, from a name or a folder."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from torch_nary.data import SPLITS, KnowledgeBase, clean, share_vocabulary
from torch_nary.datasets.catalog import BENCHMARKS
from torch_nary.errors import InputError, unknown
from torch_nary.io import read

EXAMPLE = Path(__file__).with_name("cast.csv")
"""A small table of made-up films: who played which character, in what, under whom and where."""


def load(
    source: str | os.PathLike[str],
    *,
    layout: str | None = None,
    types: Mapping[str, str] | None = None,
    relation: str | None = None,
) -> tuple[KnowledgeBase, KnowledgeBase, KnowledgeBase]:
    """Train, valid and test, on one vocabulary.

    Args:
        source: A benchmark's name, or a folder with files named ``train``, ``valid`` and ``test``.
            A name wins over a folder of that name, which ``./name`` or a ``Path`` selects.
        layout: See :func:`torch_nary.read`.
        types: See :func:`torch_nary.read`.
        relation: The relation that a folder's tables share. By default, the folder's name.
    """
    named = isinstance(source, str) and source.lower() in BENCHMARKS
    if named:
        from torch_nary.datasets.download import locate

        name = str(source).lower()
        files, layout = locate(name), layout or BENCHMARKS[name].layout
    elif (folder := Path(source).expanduser()).is_dir():
        files = [_split_file(folder, split) for split in SPLITS]
    else:
        raise unknown("benchmark or folder", str(source), BENCHMARKS)

    # A benchmark stays as published, repeats included, so that its figures compare.
    train = read(files[0], layout=layout, types=types, relation=relation, deduplicate=not named)
    layout = train.vocabulary.layout
    if layout == "table" and relation is None:
        words = replace(train.vocabulary, relations=(clean(files[0].parent.resolve().name),))
        train = replace(train, vocabulary=words)
    rest = [read(file, layout=layout, deduplicate=not named) for file in files[1:]]
    train, valid, test = share_vocabulary(train, *rest)
    return train, valid, test


def _split_file(folder: Path, split: str) -> Path:
    files = [file for file in folder.iterdir() if file.stem.lower() == split and file.is_file()]
    if len(files) != 1:
        found = ", ".join(sorted(file.name for file in files)) or "none"
        raise InputError(
            f"{folder} needs one file named {split}, such as {split}.txt: found {found}."
        )
    return files[0]
