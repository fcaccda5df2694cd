"""`add_facts` between its two ends, and the time of `predict` for one query and for many.

    python benchmarks/adding.py [--data jf17k]

The default model is fitted on 80% of train, and is then given the rest. In every row the ranks are
filtered by all facts.
"""

import argparse
import time

import numpy as np
from harness import header, row, timed

import torch_nary as tn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="jf17k")
train, valid, test = tn.datasets.load(parser.parse_args().data)
most, rest, _ = train.split(valid=0.2, test=0)
untrained = np.isin(test.entity, np.setdiff1d(rest.entity, most.entity))
new = np.isin(test.fact, test.fact[untrained])


def report(name, predictor, seconds):
    ranks = predictor.evaluate(test, also_true=[train]).ranks
    row([name, f"{np.mean(1 / ranks):.3f}", f"{np.mean(1 / ranks[new]):.3f}", f"{seconds:.1f} s"])


def fit(name, facts):
    start = time.perf_counter()
    predictor = tn.fit(facts, valid, progress=False)
    report(name, predictor, time.perf_counter() - start)
    return predictor


def ask(predictor, fact):
    """The seconds that one query takes."""
    relation, ((role, _), *given) = test.labels(fact)
    start = time.perf_counter()
    predictor.predict(relation, role, given)
    return time.perf_counter() - start


header("facts", "MRR", "MRR where an entity is only in the 20%", "time")
predictor = fit("fitted on 80%", most)
start = time.perf_counter()
predictor.add_facts(rest)
ask(predictor, 0)  # The first query builds the index.
report("and 20% added", predictor, time.perf_counter() - start)
predictor = fit("fitted on all", train)
times = [1e3 * ask(predictor, fact) for fact in range(0, len(test), len(test) // 500 + 1)]
median, most = np.percentile(times, [50, 95])
print(f"\nOne predict: median {median:.1f} ms, 95% within {most:.1f} ms")

facts = map(test.labels, np.flatnonzero(test.relation == np.bincount(test.relation).argmax()))
relations, slots = zip(*facts, strict=True)
asked, given = (relations[0], slots[0][0][0]), [dict(own[1:]) for own in slots[:2000]]
many, _ = timed(lambda: predictor.predict(*asked, given))
loop, _ = timed(lambda: [predictor.predict(*asked, one) for one in given])
print(f"{len(given):,} at once: {1e3 * many / len(given):.2f} ms each, {loop / many:.0f}× a loop")
