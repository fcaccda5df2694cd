"""Filtered MRR on graphs of entities that training never saw, under each benchmark's protocol.

    python benchmarks/new_graphs.py [--data fb-v1 ...] [--way patterns ...]

Each finished run is kept under `--keep`, so a second call goes on where the first one stopped.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from harness import header, row, timed

import torch_nary as tn

WAYS = {  # A model, and whether it is fitted on train.txt and then put on the new graph.
    "patterns": ("patterns", False),
    "default": ("default", False),
    "default-on": ("default", True),
    "hcnet-on": ("hcnet", True),
}
GRAIL = ["fb-v1", "fb-v2", "wn-v1", "wn-v2", "nell-v1", "nell-v2"]
BOTH_WAYS = ["jf-ind", "wp-ind"]  # Their papers differ on whether train is part of the new graph.


def run(data, way):
    """The MRR, the seconds of the fit, and those of `on`, for each graph that papers use."""
    (model, moves), results, predictor = WAYS[way], [], None
    for with_train in (False, True) if data in BOTH_WAYS else (None,):
        split = tn.datasets.load_inductive(data, with_train)
        parts = (split.train, split.valid) if moves else (split.graph,)
        if not (moves and predictor):
            fitting, predictor = timed(lambda p=parts: tn.fit(*p, model=model, progress=False))
        try:
            moving, there = timed(lambda p=predictor, s=split: p.on(s.graph) if moves else p)
        except tn.InputError:  # HCNet has no weights for new relations.
            results.append(None)
            continue
        results.append([float((1 / split.ranks(there)).mean()), fitting, moving])
    return results


def kept(folder, data, way):
    if not (path := folder / f"{data}_{way}.json").exists():
        path.write_text(json.dumps(run(data, way)))
    return json.loads(path.read_text())


def cell(result):
    if result is None:
        return "cannot"
    mrr, *seconds = result
    return f"{mrr:.3f} ({' + '.join(f'{s:.0f}' for s in seconds if s > 0.01)} s)"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=list(tn.datasets.INDUCTIVE))
    parser.add_argument("--way", nargs="+", default=list(WAYS), choices=list(WAYS))
    parser.add_argument("--keep", type=Path, default=Path("runs/new-graphs"))
    args = parser.parse_args()
    args.keep.mkdir(parents=True, exist_ok=True)

    small = tn.datasets.load_inductive(args.data[0]).graph.select(slice(50))
    tn.fit(small, epochs=1, progress=False)  # Compiles.
    header("data", *args.way)
    for data in args.data:
        results = [kept(args.keep, data, way) for way in args.way]
        names = [f"{data}, on msg", f"{data}, with train"] if data in BOTH_WAYS else [data]
        for name, *own in zip(names, *results, strict=True):
            row([name, *map(cell, own)])
    if set(GRAIL) <= set(args.data):
        means = [np.mean([kept(args.keep, data, way)[0][0] for data in GRAIL]) for way in args.way]
        row(["mean of the first six", *(f"{mean:.3f}" for mean in means)])
