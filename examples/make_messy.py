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
start = {film: rng.integers(1500) for film in table.film.unique()}
days = table.film.map(start) + rng.integers(20, size=len(table))
table["signed"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
table["days"] = rng.integers(3, 40, len(table))
table["fee"] = (table.days * rng.normal(250, 10, len(table))).round(2)
table.loc[11, "fee"] *= 10  # A slipped digit.
for column in ("signed", "fee"):
    table.loc[rng.random(len(table)) < 0.04, column] = None

with pd.ExcelWriter("castings.xlsx", engine="openpyxl") as book:
    pd.concat([table, table[:3]]).to_excel(book, sheet_name="cast", index=False, startrow=2)
    book.sheets["cast"]["A1"] = "Castings, all seasons"
