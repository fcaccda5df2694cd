"""Filtered test MRR of the named models with their own settings.

    python benchmarks/accuracy.py [--data fb-auto ...] [--model default ...] [--seeds 3]
        [--effort best] [--with-valid]

Each finished run is kept under `--keep`, so a second call goes on where the first one stopped.
Empty that folder to measure again. See docs/benchmarks.md for the columns.
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
from calibration import calibration_error
from counts import count_ranks, new_pairs
from harness import header, isolated, row

import torch_nary as tn
from torch_nary.data import SHARED

PUBLISHED = {
    "fb-auto": "HySAE .893, RAM .830",
    "jf17k": "HySAE .596, HyConvE .580, RAM .539; on train + valid, HAHE .668, GRAN .656",
    "jf17k-3": "GRAN .806, GETD .732",
    "wikipeople-3": "GRAN .416",
    "m-fb15k": "ReAlE .801, HypE .777",
    "wd50k": "on train + valid, KREPE .389 (all positions .419), StarE .349",
    "fb15k-237": "DuetGraph .419, NBFNet .416, ComplEx-RP .388, TripleRE .345",
    "wn18rr": "DuetGraph .573, NBFNet .551",
    "icews14": "TNTComplEx .61",
    "hn-yg": "",
}
OTHERS = dict.fromkeys(["fb-auto", "jf17k"], ("distmult", "m-transh", "correlate"))
OTHERS["fb15k-237"] = ("triplere-nodepiece", "triplere-v2")


def run(data, model, seed, effort="normal", with_valid=False):
    train, valid, test = tn.datasets.load(data)
    if model == "counts":
        return {"ranks": count_ranks(train, valid, test)}
    if with_valid:
        train, valid = train.joined(valid), valid.select(slice(0))
    start = time.perf_counter()
    predictor = tn.fit(train, valid, model=model, effort=effort, seed=seed, progress=False)
    result = {"seconds": time.perf_counter() - start}
    result["ranks"] = (metrics := predictor.evaluate(test)).ranks
    if errors := [
        (e["error"] / e["median_error"], e["coverage"], e["cells"]) for e in metrics.errors.values()
    ]:
        result["values"] = errors
    result["memory"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    if predictor.evidence and predictor.model.members:
        blend = predictor.evidence.blend
        result["network"] = blend.blend[0].item() if blend else 0
        alone = tn.Predictor(predictor.model, train, valid, test, {})
        result["alone"] = alone.evaluate().ranks
        if seed == 0:
            result["error"] = [calibration_error(predictor, test, p) for p in (False, True)]
    return result


def kept(folder, *job):
    path = folder / f"{'_'.join(map(str, job))}.npz"
    if not path.exists():
        result = isolated(run, *job, seconds=3600)
        if isinstance(result, str):
            raise SystemExit(f"{job}: {result}")
        np.savez(path, **result)
    return dict(np.load(path))


def figures(runs, key, counted, new):
    ranks = np.array([run[key] for run in runs])
    mrr = (1 / ranks[:, counted]).mean(1)
    spread = f" ± {mrr.std(ddof=1):.3f}" if len(runs) > 1 else ""
    rest = (ranks[:, counted] <= 1, ranks[:, counted] <= 10, 1 / ranks[:, counted & new])
    return [f"{mrr.mean():.3f}{spread}", *(f"{values.mean():.3f}" for values in rest)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=list(PUBLISHED))
    parser.add_argument("--model", nargs="+")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--effort", default="normal")
    parser.add_argument("--with-valid", action="store_true", help="Train on valid too.")
    parser.add_argument("--keep", type=Path, default=Path("runs/accuracy"))
    args = parser.parse_args()
    args.keep.mkdir(parents=True, exist_ok=True)

    errors = {}
    header("data", "model", "MRR", "hits@1", "hits@10", "new pairs", "fit", "memory")
    for data in args.data:
        train, _, test = tn.datasets.load(data)
        # Published figures leave out qualifiers.
        counted = test.vocabulary.role_relation[test.role] != SHARED
        counted &= ~test.vocabulary.measured[test.role]
        masks = (counted, new_pairs(train, test))
        for model in args.model or ["counts", *OTHERS.get(data, ()), "default"]:
            if model == "counts":
                runs = [kept(args.keep, data, model, 0)]
                row([data, model, *figures(runs, "ranks", *masks), "", ""])
                continue
            job = (args.effort, args.with_valid)
            runs = [kept(args.keep, data, model, seed, *job) for seed in range(args.seeds)]
            if "alone" in runs[0]:
                errors[data] = runs[0]["error"]
                row([data, f"`{model}`, neural alone", *figures(runs, "alone", *masks), "", ""])
            cost = (f"{runs[0]['seconds']:.0f} s", f"{runs[0]['memory']:.1f} GB")
            row([data, f"`{model}`", *figures(runs, "ranks", *masks), *cost])
            if "values" in runs[0]:
                ratio, inside = np.average((own := runs[0]["values"])[:, :2], 0, own[:, 2])
                row(
                    [
                        data,
                        f"values: {ratio:.2f} of the median's error, {inside:.0%} in the interval",
                        *[""] * 6,
                    ]
                )
            elif not counted.all():
                every = figures(runs, "ranks", np.ones_like(counted), masks[1])
                row([data, f"`{model}`, all positions", *every, "", ""])
        if data in PUBLISHED:
            row([data, "published", PUBLISHED[data], *[""] * 5])

    print()
    header("data", "calibration error, whole queries", "partial queries")
    for data, both in errors.items():
        row([data, *(f"{error:.3f}" if np.isfinite(error) else "" for error in both)])
