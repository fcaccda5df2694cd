"""The default model on generated tables of five columns, from small to large.

    python benchmarks/scale.py [--rows 200 10000 1000000]

A user has a taste in items and a shop, an item has a channel, and a day is random.
"""

import argparse
import resource
import time

import numpy as np
import pandas as pd
from harness import header, isolated, row

import torch_nary as tn


def orders(rows):
    rng = np.random.default_rng(0)
    users, items, shops, tastes = (max(rows // share, 2) for share in (5, 20, 500, 400))
    user = rng.integers(users, size=rows)
    item = (user % tastes + tastes * rng.zipf(1.5, rows)) % items
    shop = np.where(rng.random(rows) < 0.8, user * 7919 % shops, rng.integers(shops, size=rows))
    day = rng.integers(min(365, rows // 10), size=rows)
    return pd.DataFrame({"user": user, "item": item, "shop": shop, "day": day, "channel": item % 5})


def run(rows):
    share = min(0.1, 3000 / rows)
    train, valid, test = tn.read(orders(rows)).split(share, share)
    start = time.perf_counter()
    predictor = tn.fit(train, valid, progress=False)
    seconds, mrr = time.perf_counter() - start, predictor.evaluate(test, filtered=True)["mrr"]
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    alone = tn.Predictor(predictor.model, train, valid, test, {}).evaluate(filtered=True)["mrr"]
    cost = (f"{seconds:.0f} s", f"{memory:.1f} GB")
    return [f"{train.num_entities:,}", *cost, f"{alone:.3f}", f"{mrr:.3f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[200, 10_000, 1_000_000])
    header("rows", "entities", "fit", "memory", "MRR, neural alone", "MRR")
    for rows in parser.parse_args().rows:
        result = isolated(run, rows, seconds=3600)
        row([f"{rows:,}", *([result] if isinstance(result, str) else result)])
