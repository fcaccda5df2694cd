"""The named models with their own settings, beside the best that ``tn.tune`` finds.

    python benchmarks/named_models.py [--data umls] [--model transe ...] [--trials 20]

UMLS and Kinships come with PyKEEN. With `--trials 0`, nothing is tuned.
"""

import argparse
from importlib.util import find_spec
from pathlib import Path

from harness import header, row, timed

import torch_nary as tn
from torch_nary.models.recipes import RECIPES


def load(name):
    if name not in ("umls", "kinships"):
        return tn.datasets.load(name)
    return tn.datasets.load(
        Path(find_spec("pykeen").origin).parent / "datasets" / name, layout="statements"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="umls")
    parser.add_argument(
        "--model", nargs="+", default=[*RECIPES["ogbl-wikikg2"], "transh", "transr", "ntn"]
    )
    parser.add_argument("--trials", type=int, default=20)
    args = parser.parse_args()
    train, valid, test = load(args.data)
    header("model", "MRR", "fit", "tuned", "with")
    for model in args.model:
        seconds, own = timed(lambda m=model: tn.fit(train, valid, model=m, progress=False))
        cells = [f"`{model}`", f"{own.evaluate(test)['mrr']:.3f}", f"{seconds:.0f} s"]
        if args.trials:
            best = tn.tune(train, valid, model=model, trials=args.trials, progress=False)
            chosen = ", ".join(f"{k} {v:.2g}" for k, v in best.study.best_params.items())
            cells += [f"{best.evaluate(test)['mrr']:.3f}", chosen]
        row(cells)
