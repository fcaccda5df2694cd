"""Wikidata statements: how much their qualifiers help to predict the object.

python examples/qualifiers.py [--data NAME_OR_FOLDER] [--epochs N]

A line of the files is `subject relation object [qualifier value]...`.
"""

import argparse

import numpy as np

import torch_nary as tn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="wd50k-100")
parser.add_argument("--epochs", type=int)
args = parser.parse_args()

train, valid, test = tn.datasets.load(args.data, layout="statements")
predictor = tn.fit(train, valid, epochs=args.epochs)
for position, figures in predictor.evaluate(test).by["position"].items():
    print(f"MRR {figures['mrr']:.3f} on {position} slots")

# `given` takes pairs as well as a mapping, because a qualifier may occur twice in a statement.
hits = {"with qualifiers": [], "without": []}
for fact in np.random.default_rng(0).permutation(len(test))[:100]:
    relation, (subject, (_, answer), *qualifiers) = test.labels(fact)
    for name, given in zip(hits, ([subject, *qualifiers], [subject]), strict=True):
        best = predictor.predict(relation, "object", given, k=1)
        hits[name].append(answer in best.entity.to_list())
for name, found in hits.items():
    print(f"The first new object is right in {np.mean(found):.0%} of the queries {name}")
