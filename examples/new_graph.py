"""Fit on one graph, and answer questions about another, whose entities are all new.

python examples/new_graph.py [--data fb-v1] [--model default | patterns | hcnet]
"""

import argparse

import torch_nary as tn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="fb-v1", choices=list(tn.datasets.INDUCTIVE))
parser.add_argument("--model", default="default")
args = parser.parse_args()

split = tn.datasets.load_inductive(args.data)
predictor = tn.fit(split.train, split.valid, model=args.model).on(split.graph)
print(f"MRR {(1 / split.ranks(predictor)).mean():.3f}: {split.protocol}")

relation, (*given, (role, truth)) = split.test.labels(0)
answers = predictor.predict(relation, role, given, k=3)
print(f"{relation}, given {dict(given)}: the held-out {role} is {truth}")
for entity, probability, reasons in zip(
    answers.entity, answers.probability, answers.evidence, strict=True
):
    print(f"  {entity} ({probability:.2f}):", *reasons[:1])
