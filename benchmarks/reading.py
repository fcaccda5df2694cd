"""Reading FB15k-237's train file beside PyKEEN, and a generated table of a million rows.

python benchmarks/reading.py
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from harness import header, measure, row
from pykeen.triples import TriplesFactory

import torch_nary as tn
from torch_nary.datasets.download import locate

triples = locate("fb15k-237")[0]
assert len(tn.read(triples)) == TriplesFactory.from_path(triples).num_triples

header("input", "reader", "time")
for name, work in {
    "tn.read": lambda: tn.read(triples),
    "tn.read, given the layout": lambda: tn.read(triples, layout="statements"),
    "PyKEEN": lambda: TriplesFactory.from_path(triples),
}.items():
    row(["FB15k-237 train", name, f"{measure(work)[1]:.2f} s"])

with TemporaryDirectory() as folder:
    rng, table = np.random.default_rng(0), Path(folder, "table.csv")
    sizes = {"user": 200_000, "item": 50_000, "shop": 2_000, "day": 365, "channel": 5}
    columns = {
        name: np.char.add(name, rng.integers(n, size=10**6).astype(str))
        for name, n in sizes.items()
    }
    pd.DataFrame(columns).to_csv(table, index=False)
    row(["1M rows, 5 columns", "tn.read", f"{measure(lambda: tn.read(table))[1]:.2f} s"])
