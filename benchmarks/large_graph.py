"""CoRelatE on sampled neighbourhoods of a large generated table, for a limited time.

python benchmarks/large_graph.py [--rows 5200000] [--steps 200]
"""

import argparse
import resource
import time

from scale import orders

import torch_nary as tn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=5_200_000)
parser.add_argument("--steps", type=int, default=200)
args = parser.parse_args()

train, valid, test = tn.read(orders(args.rows).drop(columns="channel")).split(1e-4, 1e-4)
start = time.perf_counter()
predictor = tn.fit(train, valid, model="correlate", steps=args.steps, progress=False)
seconds, step = time.perf_counter() - start, predictor.record["history"][-1]["seconds"] / args.steps
by_role = predictor.evaluate(test).by["role"]
memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
print(f"{train}: fit {seconds:.0f} s, {step:.2f} s a step, {memory:.1f} GB")
print({role: round(figures["mrr"], 3) for role, figures in by_role.items()})
