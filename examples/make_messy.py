"""Writes castings.xlsx: the example table as someone might keep it, for docs/tutorial.md.

python examples/make_messy.py
"""

import numpy as np
import pandas as pd

import torch_nary as tn

rng = np.random.default_rng(0)
table = pd.read_csv(tn.datasets.EXAMPLE)
table.loc[5, "studio"] = "Old Mill"  # A mistake.
table.loc[::9, "actor"] += " "
for column in ("character", "director", "studio"):
    table.loc[rng.random(len(table)) < 0.04, column] = None
table.insert(0, "booking", 1000 + table.index)
table["fee"] = rng.uniform(500, 5000, len(table)).round(2)

with pd.ExcelWriter("castings.xlsx", engine="openpyxl") as book:
    pd.concat([table, table[:3]]).to_excel(book, sheet_name="cast", index=False, startrow=2)
    book.sheets["cast"]["A1"] = "Castings, all seasons"
