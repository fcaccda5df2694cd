"""Train CoRelatE on JF17K, and rank every slot of the test facts.

python examples/correlate_jf17k.py [--data NAME_OR_FOLDER] [--epochs N] [--dim N]
"""

import argparse

import torch_nary as tn

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", default="jf17k")
parser.add_argument("--epochs", type=int)
parser.add_argument("--dim", type=int)
args = parser.parse_args()

train, valid, test = tn.datasets.load(args.data)
predictor = tn.fit(train, valid, model="correlate", epochs=args.epochs, dim=args.dim)

metrics = predictor.evaluate(test)
print(f"MRR {metrics['mrr']:.3f} ({metrics.protocol})")
for arity, figures in metrics.by["arity"].items():
    print(f"arity {arity}: MRR {figures['mrr']:.3f} on {figures['queries']:,} queries")
