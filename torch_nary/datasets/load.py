"""``load``: train, valid and test, from a name or a folder."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from torch_nary.data import SPLITS, KnowledgeBase, clean, share_vocabulary
from torch_nary.data.splits import check_overlap
from torch_nary.datasets.catalog import BENCHMARKS, INDUCTIVE, OGB
from torch_nary.datasets.inductive import load_inductive
from torch_nary.datasets.ogb import load_ogb
from torch_nary.errors import InputError, unknown
from torch_nary.io import read
from torch_nary.io.formats.text import unzipped

EXAMPLE = Path(__file__).with_name("cast.csv")
"""A small table of made-up films: who played which character, in what, under whom and where."""


def load(
    source: str | os.PathLike[str],
    **options: Any,
) -> tuple[KnowledgeBase, KnowledgeBase, KnowledgeBase]:
    """Train, valid and test, on one vocabulary.

    Args:
        source: A benchmark's name, or a folder with files named ``train``, ``valid`` and ``test``.
            A name wins over a folder of that name, which ``./name`` or a ``Path`` selects.
            Of an inductive benchmark, these are the parts of its new graph.
        **options: See :func:`torch_nary.read`. The files of a folder share one relation, by
            default the folder's name, unless they have several each. Bins come from train.
    """
    if isinstance(source, str) and source.lower() in OGB:
        return load_ogb(source.lower())
    if isinstance(source, str) and source.lower() in INDUCTIVE:
        split = load_inductive(source)
        return split.graph, split.new_valid, split.test
    named = isinstance(source, str) and source.lower() in BENCHMARKS
    if named:
        from torch_nary.datasets.download import locate

        name = str(source).lower()
        files = locate(name)
        # A benchmark stays as published, repeats included, so that its figures compare.
        options |= {"layout": options.get("layout") or BENCHMARKS[name].layout}
        options |= {"deduplicate": False}
        options = options if BENCHMARKS[name].values else {"kinds": {"*": "label"}} | options
        if first_day := BENCHMARKS[name].first_day:
            files = [_dated(file, first_day) for file in files]
    elif (folder := Path(source).expanduser()).is_dir():
        files = [_split_file(folder, split) for split in SPLITS]
    else:
        raise unknown("benchmark or folder", str(source), [*BENCHMARKS, *INDUCTIVE, *OGB])

    train = read(files[0], **options)
    vocabulary = replace(train.vocabulary, benchmark=named)
    if vocabulary.layout == "table" and vocabulary.relations == (unzipped(files[0]).stem,):
        name = options.get("relation") or files[0].parent.resolve().name
        vocabulary = replace(vocabulary, relations=(clean(name),))
    train = replace(train, vocabulary=vocabulary)
    options.update(like=train, bins=None)
    rest = [read(file, **options) for file in files[1:]]
    train, valid, test = share_vocabulary(train, *rest)
    for part, file, held_out in zip(SPLITS[1:], files[1:], (valid, test), strict=True):
        check_overlap(train, held_out, part if named else str(file))
    return train, valid, test


def _dated(file: Path, first_day: str) -> Any:
    """The lines `s r o day` of a file of ids, with dates in place of the days."""
    ids = np.loadtxt(file, np.int64, ndmin=2)
    return np.c_[ids[:, :3].astype(str), (np.datetime64(first_day) + ids[:, 3]).astype(str)]


def _split_file(folder: Path, split: str) -> Path:
    files = [f for f in folder.iterdir() if unzipped(f).stem.lower() == split and f.is_file()]
    if len(files) != 1:
        found = ", ".join(sorted(file.name for file in files)) or "none"
        raise InputError(
            f"{folder} needs one file named {split}, such as {split}.txt: found {found}."
        )
    return files[0]
