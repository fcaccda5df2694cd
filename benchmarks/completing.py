"""`complete` beside a loop of `predict`, and `audit`, on a generated table, in CPU time.

python benchmarks/completing.py [--rows 20000]
"""

import argparse
import time

import numpy as np
import pandas as pd
from harness import header, row

import torch_nary as tn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rows", type=int, default=20_000)
rows = parser.parse_args().rows

# Each user keeps to one of 50 tastes, and each taste has its own items and shops.
rng = np.random.default_rng(0)
user = rng.integers(rows // 10, size=rows)
item, shop = (user % 50 + 50 * rng.integers(n, size=rows) for n in (20, 2))
table = pd.DataFrame(
    {"user": user, "item": item, "shop": shop, "day": rng.integers(365, size=rows)}
)
table = table.astype(str).mask(rng.random(table.shape) < 0.05)
predictor = tn.fit(tn.read(table), epochs=1, progress=False)
cells = np.argwhere(table.isna().to_numpy())


def one_by_one():
    for i, j in cells[:200]:
        predictor.predict("table", table.columns[j], table.iloc[i].dropna().to_dict(), k=1)


header("work", "queries", "per query")
for name, queries, work in (
    ("predict, in a loop", 200, one_by_one),
    ("complete", len(cells), lambda: predictor.complete(table)),
    ("audit", len(predictor.train.role), predictor.audit),
):
    work()  # Builds the index, and fits the audit's reranker.
    start = time.process_time()
    work()
    row([name, f"{queries:,}", f"{1e3 * (time.process_time() - start) / queries:.2f} ms"])
