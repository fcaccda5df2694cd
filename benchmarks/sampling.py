"""The neighbourhood sampler on generated graphs of growing size, with hubs.

    python benchmarks/sampling.py [--facts 50000 500000 5000000]

Facts have three slots and 50 relations, and one entity is in a fifth of them. A call hides 1,024
facts and draws up to 10 others for each of their entities.
"""

import argparse
import time

import numpy as np
from harness import header, measure, row

from torch_nary.data import KnowledgeBase, Role, Vocabulary
from torch_nary.loader import FactNeighborSampler


def generate(facts, rng):
    count = facts // 5
    roles = tuple(Role(str(i), r) for r in range(50) for i in range(3))
    names = [tuple(map(str, range(n))) for n in (50, count)]
    words = Vocabulary("tuples", names[0], roles, ("entity",), names[1], (0,) * count)
    relation = rng.integers(50, size=facts)
    entity = (count * rng.random((facts, 3)) ** 3).astype(np.int64)
    entity[::5, 0] = 0
    role = 3 * relation[:, None] + np.arange(3)
    return KnowledgeBase(words, relation, 3 * np.arange(facts + 1), role.ravel(), entity.ravel())


def report(kb, rng):
    start = time.perf_counter()
    sampler = FactNeighborSampler(kb, [10])
    indexing = time.perf_counter() - start
    hidden = rng.choice(len(kb), 1024, replace=False)
    seeds = np.unique(kb.entity[kb.slots_of(hidden)])
    seconds = measure(lambda: sampler.sample(seeds, hidden, rng), 1)
    drawn = sampler.sample(seeds, hidden, rng)["fact"].num_nodes
    sizes = (f"{n:,}" for n in (len(kb), np.bincount(kb.entity).max(), drawn))
    row([*sizes, f"{indexing:.2f} s", f"{seconds * 1e3:.1f} ms"])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--facts", type=int, nargs="+", default=[50_000, 500_000, 5_000_000])
sizes, rng = parser.parse_args().facts, np.random.default_rng(0)
FactNeighborSampler(generate(100, rng), [1]).sample([0])  # Loads the compiled code.
header("facts", "largest hub", "facts drawn", "indexing", "a call")
for facts in sizes:
    report(generate(facts, rng), rng)
