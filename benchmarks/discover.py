"""How many of the first 100 facts that `discover` lists are held-out ones, and its time.

    python benchmarks/discover.py [--data fb-auto ...] [--epochs N]

The model sees train only. A listed fact that is in neither valid nor test may still be true.
"""

import argparse

from harness import header, row, timed

import torch_nary as tn


def held_out_among(found, held):
    """How many rows of ``found`` are facts of ``held``."""
    known = {(name, frozenset(slots)) for name, slots in map(held.labels, range(len(held)))}
    rows = found.drop(columns=["probability", "evidence"]).set_index("relation").iterrows()
    return sum((name, frozenset(slots.dropna().items())) in known for name, slots in rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["fb-auto", "jf17k", "wn18rr"])
    parser.add_argument("--epochs", type=int)
    args = parser.parse_args()
    header("data", "facts", "held out, of the first 100", "mean probability", "time")
    for name in args.data:
        train, valid, test = tn.datasets.load(name)
        predictor = tn.fit(train, valid, epochs=args.epochs, progress=False).without_held_out()
        predictor.discover(1)  # Compiles, and builds the indexes.
        seconds, found = timed(predictor.discover)
        figures = (held_out_among(found, valid.joined(test)), f"{found.probability.mean():.2f}")
        row([name, f"{len(train):,}", *figures, f"{seconds:.0f} s"])
