"""Learn from a table, measure on held-out rows, ask for a missing value, and fill a table.

python examples/complete_table.py
"""

import pandas as pd

import torch_nary as tn

kb = tn.read(tn.datasets.EXAMPLE)
train, valid, test = kb.split(valid=0.1, test=0.1, seed=0)

predictor = tn.fit(train, valid=valid, seed=0)
metrics = predictor.evaluate(test)
print(f"MRR {metrics['mrr']:.3f} on {metrics['queries']} held-out queries")

answers = predictor.predict("cast", role="actor", given={"film": "Harbour Lights"}, k=5)
print(answers.drop(columns="evidence"))
print(answers.evidence[0][0])

table = pd.DataFrame({"film": ["Harbour Lights", "Salt Lights"], "director": None})
print(predictor.complete(table).drop(columns="director evidence"))
