"""Writes a generated graph in OGB's layout on disk: made-up data, with structure to learn.

    python benchmarks/make_ogb.py ROOT      # ogbl-wikikg2's full size, about 10 GB

Entities lie on a ring of groups, and a relation leads a fixed way round it. A few entities are in
very many triples, as in Wikidata.
"""

import gzip
import pickle
import sys
import zipfile
from pathlib import Path

import numpy as np
import torch

WIKIKG2 = {
    "types": {"entity": 2_500_604},
    "relations": 535,
    "sizes": (16_109_182, 429_456, 598_543),
    "negatives": 500,
    "groups": 1000,
}


def write_ogb(root, name, types, relations, sizes, negatives, groups, save=torch.save):
    """Returns the data set's folder. ``types`` gives each type's number of entities."""
    rng, folder = np.random.default_rng(0), Path(root, name.replace("-", "_"))
    typed, names, counts = len(types) > 1, np.array(list(types)), np.array(list(types.values()))
    splits = folder / "split" / ("random" if typed else "time")
    splits.mkdir(parents=True)
    (folder / "raw").mkdir()
    (folder / "RELEASE_v1.txt").touch()
    rows = [names, counts] if typed else [counts]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    file = folder / "raw" / f"num-node-{'dict' if typed else 'list'}.csv.gz"
    file.write_bytes(gzip.compress(text.encode()))

    kinds = rng.integers(len(types), size=(2, relations))
    turn = rng.integers(groups, size=relations)
    for split, size in zip(("train", "valid", "test"), sizes, strict=True):
        relation = (relations * rng.random(size) ** 2).astype(np.int64)
        group, arrays = rng.integers(groups, size=size), {"relation": relation}
        for side, kind, skew in zip(("head", "tail"), kinds[:, relation], (1, 6), strict=True):
            member = (counts[kind] // groups * rng.random(size) ** skew).astype(np.int64)
            arrays[side], group = member * groups + group, (group + turn[relation]) % groups
            if typed:
                arrays[f"{side}_type"] = names[kind].tolist()
            if split != "train":
                drawn = Negatives(rng, counts[kind], negatives)
                arrays[f"{side}_neg"] = drawn if save is save_streaming else drawn.array()
        save(arrays, splits / f"{split}.pt")
    return folder


class Negatives:
    """Pickles as an array, which is drawn only then."""

    def __init__(self, rng, bound, count):
        self.array = lambda: rng.integers(bound[:, None], size=(len(bound), count))

    def __reduce__(self):
        return self.array().__reduce__()


def save_streaming(value, path):
    """The pickle that ``torch.save`` writes. At full size, that function needs about 25 GB."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/version", "3\n")
        with archive.open("archive/data.pkl", "w", force_zip64=True) as member:
            pickler = pickle.Pickler(member, 2)
            pickler.fast = True  # Holds on to nothing that it has written.
            pickler.dump(value)


if __name__ == "__main__":
    print(write_ogb(sys.argv[1], "ogbl-wikikg2", **WIKIKG2, save=save_streaming))
