"""A generated graph of ogbl-wikikg2's size, through the `ogb` command and NodePiece's tokeniser.

    python benchmarks/ogb_scale.py [--root runs/generated] [--steps 3000]

It writes about 15 GB. The scores are those of made-up data, and say nothing about OGB's.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch_nary as tn
from torch_nary.datasets.ogb_convert import peak_memory

NAME = "ogbl-wikikg2"


def command(root, steps):
    with TemporaryDirectory(dir=root) as out:
        words = f"-m torch_nary ogb {NAME} --seeds 1 --steps {steps} --set lr=0.02".split()
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *words, f"--root={root}", f"--out={out}"])
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        result = json.loads(Path(out, "seed-0.json").read_text())
    print(f"command: {time.perf_counter() - start:.0f} s, {usage.ru_maxrss / 1e6:.1f} GB")
    print(f"step: {result['history'][-1]['seconds'] / steps * 1e3:.1f} ms")
    print(
        f"valid and test: {result['ranking_seconds']:.0f} s, test MRR {result['test']['mrr']:.3f}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--root", type=Path, default=Path("runs/generated"))
    parser.add_argument("--steps", type=int, default=3000)
    args = parser.parse_args()
    if not (args.root / "ogbl_wikikg2").exists():
        maker = Path(__file__).with_name("make_ogb.py")
        subprocess.run([sys.executable, maker, args.root], check=True)

    start = time.perf_counter()
    train = tn.datasets.load_ogb(NAME, args.root)[0]
    print(f"loading: {time.perf_counter() - start:.0f} s.", *train.notes)
    command(args.root, args.steps)

    start = time.perf_counter()
    tn.nn.NodePiece(train.num_entities, train.num_roles, 200).tokenize(train.to_hetero_data())
    print(f"tokens: {time.perf_counter() - start:.0f} s, {peak_memory() / 1e9:.1f} GB")
