"""Trains TripleRE on an OGB graph with its paper's recipe, and writes a leaderboard submission.

Started again, it goes on where it stopped. It also runs under torchrun. Needs the ogb package.
"""

import argparse

from torch_nary.leaderboard import run_ogb

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="ogbl-wikikg2")
parser.add_argument("--root", help="The folder that has OGB's data sets, or else it downloads.")
parser.add_argument("--seeds", type=int, default=10)
parser.add_argument("--steps", type=int, default=700_000)
parser.add_argument("--device", default="cpu")
args = parser.parse_args()

form = run_ogb(
    args.data,
    "triplere-v2",
    f"runs/{args.data}",
    seeds=args.seeds,
    root=args.root,
    device=args.device,
    steps=args.steps,
)
print(f"Test MRR {form['test_mrr']['mean']:.4f}, with {form['parameters']:,} parameters.")
print(f"The form's fields are in runs/{args.data}/submission.md.")
