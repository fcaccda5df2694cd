"""How well `audit` finds corrupted facts among those that the model was fitted on.

    python benchmarks/audit.py [--data jf17k] [--seed 0]

In 2% of the training facts one entity is replaced, and the result is audited.
The AUC is the chance that a corrupted fact is listed before a sound one.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from harness import header, row
from scipy.stats import mannwhitneyu

import torch_nary as tn
from torch_nary.evidence import in_words

SHARE = 0.02
DRAWS = {
    "any entity": lambda kb, slot: np.arange(kb.num_entities),
    "another fact's entity in that role": lambda kb, slot: kb.entity[kb.role == kb.role[slot]],
}


def corrupted(kb, draw, rng):
    """The facts with one entity replaced in some of them."""
    facts, entity = rng.permutation(len(kb))[: round(SHARE * len(kb))], kb.entity.copy()
    for slot in kb.ptr[facts] + rng.integers(kb.arity[facts]):
        pool = draw(kb, slot)
        if len(pool := pool[pool != entity[slot]]):
            entity[slot] = rng.choice(pool)
    return replace(kb, entity=entity).unique()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="jf17k")
parser.add_argument("--draw", nargs="+", choices=DRAWS, default=list(DRAWS))
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
train, *_ = tn.datasets.load(args.data)

header("replaced by", "facts", "corrupted", "AUC", "corrupted in the first 100", "audit, CPU time")
for name in args.draw:
    facts = corrupted(train, DRAWS[name], np.random.default_rng(args.seed))
    wrong = {in_words(facts.labels(f)) for f in np.flatnonzero(~facts.among(train))}
    predictor = tn.fit(facts, model="distmult", steps=1, progress=False)  # No vector is used.
    start = time.process_time()
    listed = predictor.audit(k=None)
    seconds = time.process_time() - start
    is_wrong = listed.fact.isin(wrong)
    sound, bad = listed.plausibility[~is_wrong], listed.plausibility[is_wrong]
    auc = mannwhitneyu(sound, bad).statistic / len(sound) / len(bad)
    row([name, len(listed), len(bad), f"{auc:.3f}", is_wrong[:100].sum(), f"{seconds:.0f} s"])
