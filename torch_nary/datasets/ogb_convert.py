"""Turns an OGB folder's pickled splits into int32 arrays that can be memory-mapped.

It runs as a process of its own, because a split's pickle must be held whole, and ogbl-wikikg2's
largest has 4.8 GB of negatives. It writes:

- ``<split>.npy``, ``[facts, 3]``: subject, relation and object, with ids that run across the types;
- ``<split>-negatives.npy``, ``[2 · facts, negatives]``: for each subject, then its object;
- ``types.json``, last: each type's number of entities, each role's type, and the peak memory.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from torch_nary.data import SPLITS
from torch_nary.datasets.arrays import as_array, blocks, read_arrays
from torch_nary.errors import InputError
from torch_nary.files import write_atomically

_SIDES = ("head", "tail")


def convert(splits: Path, out: Path) -> None:
    """``splits`` is the data set's folder ``split/time`` or ``split/random``."""
    counts = _entity_counts(splits.parents[1] / "raw")
    out.mkdir(parents=True, exist_ok=True)
    roles = [_convert(_split(splits, split), counts, out / split) for split in SPLITS]
    role, kind = np.divmod(np.unique(np.concatenate(roles)), len(counts))
    if len(np.unique(role)) < len(role):
        raise InputError(f"In {splits}, a relation links entities of several types.")
    role_types = np.zeros(role.max() + 1, np.int64)
    role_types[role] = kind
    found = {"entities": counts, "roles": role_types.tolist(), "peak_memory": peak_memory()}
    write_atomically(out / "types.json", json.dumps(found).encode())


def peak_memory() -> int:
    """The most bytes that this process has had resident."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << (sys.platform != "darwin") * 10


def _entity_counts(raw: Path) -> dict[str, int]:
    if (typed := raw / "num-node-dict.csv.gz").exists():
        return {str(name): int(count) for name, count in sorted(pd.read_csv(typed).iloc[0].items())}
    return {"entity": int(pd.read_csv(raw / "num-node-list.csv.gz", header=None).to_numpy()[0, 0])}


def _split(folder: Path, split: str) -> dict[str, Any]:
    if (together := folder / "split_dict.pt").exists():
        return read_arrays(together)[split]
    return read_arrays(folder / f"{split}.pt")


def _convert(arrays: dict[str, Any], counts: dict[str, int], stem: Path) -> np.ndarray:
    """Writes one split. Returns ``role · types + type`` for the pairs of them that it has."""
    relation, size = as_array(arrays["relation"]), np.array(list(counts.values()))
    kind = np.zeros((2, len(relation)), np.int64)
    for i, side in enumerate(_SIDES if len(counts) > 1 else ()):
        kind[i] = pd.Index(list(counts)).get_indexer(pd.Index(as_array(arrays[f"{side}_type"])))

    def numbered(ids: np.ndarray, own: np.ndarray) -> np.ndarray:
        if ((ids < 0) | (ids >= size[own]) | (own < 0)).any():
            raise InputError(f"The {stem.name} split has an entity that the graph lacks.")
        return (ids + (size.cumsum() - size)[own]).astype(np.int32)

    head, tail = (numbered(as_array(arrays[side]), kind[i]) for i, side in enumerate(_SIDES))
    np.save(f"{stem}.npy", np.column_stack([head, relation.astype(np.int32), tail]))
    if stem.name != "train":
        shape = (2 * len(relation), arrays["head_neg"].state[1][1])
        with Path(f"{stem}-negatives.npy").open("wb") as file:
            header = {"descr": np.dtype(np.int32).str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(file, header)
            start = 0
            for pair in zip(*(blocks(arrays[f"{side}_neg"]) for side in _SIDES), strict=True):
                own = kind.T[start : (start := start + len(pair[0])), :, None]
                file.write(numbered(np.stack(pair, 1), own).data)
    return np.unique((2 * relation + np.arange(2)[:, None]) * len(counts) + kind)


if __name__ == "__main__":
    try:
        convert(*map(Path, sys.argv[1:]))
    except (InputError, OSError) as error:
        sys.exit(str(error))
