"""The default model beside TripleRE under OGB's protocol, on benchmarks written in OGB's layout.

    python benchmarks/ogb_protocol.py [--data codex-m fb15k-237] [--effort normal]

Each held-out triple gets 500 fixed negatives on each side, none of which makes a known fact. Both
models are fitted on train alone, with their own settings, and ranked by OGB's evaluator.
"""

import argparse
import gzip
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from harness import header, row, timed

import torch_nary as tn
from torch_nary.data import SPLITS
from torch_nary.evaluate.ranking import official_metrics

NAME, NEGATIVES = "ogbl-wikikg2", 500


def write_layout(root, parts):
    folder, rng, known = (
        Path(root, "ogbl_wikikg2"),
        np.random.default_rng(0),
        parts[0].joined(*parts[1:]),
    )
    (folder / "split/time").mkdir(parents=True)
    (folder / "raw").mkdir()
    (folder / "RELEASE_v1.txt").touch()
    (folder / "raw/num-node-list.csv.gz").write_bytes(
        gzip.compress(f"{known.num_entities}\n".encode())
    )
    for split, kb in zip(SPLITS, parts, strict=True):
        arrays = {"head": kb.entity[::2], "relation": kb.relation, "tail": kb.entity[1::2]}
        if split != "train":
            drawn, slots = (
                np.zeros(len(kb.role) * NEGATIVES, np.int64),
                np.arange(len(kb.role)).repeat(NEGATIVES),
            )
            left = np.arange(len(drawn))
            while len(left):
                drawn[left] = rng.integers(kb.num_entities, size=len(left))
                left = left[known.has_keys(kb.keys_with(slots[left], drawn[left]))]
            arrays["head_neg"], arrays["tail_neg"] = drawn.reshape(-1, 2, NEGATIVES).swapaxes(0, 1)
        torch.save(
            {key: np.array(array) for key, array in arrays.items()},
            folder / f"split/time/{split}.pt",
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["codex-m", "fb15k-237"])
    parser.add_argument("--effort", default="normal")
    args = parser.parse_args()
    header("data", "model", "test MRR", "fit")
    for data in args.data:
        with TemporaryDirectory() as root:
            write_layout(root, tn.datasets.load(data))
            train, _, test = tn.datasets.load_ogb(NAME, root)
            for options in ({"model": "default", "effort": args.effort}, {"model": "triplere-v2"}):
                seconds, fitted = timed(partial(tn.fit, train, progress=False, **options))
                mrr = official_metrics(NAME, fitted.context.scorer, test)["mrr"]
                row([data, f"`{options['model']}`", f"{mrr:.3f}", f"{seconds:.0f} s"])
