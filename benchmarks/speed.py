"""Times every feature beside its fastest peer or its limit, with peak memory.

    python benchmarks/speed.py [--only REGEX] [--device cuda] [--keep runs/speed]

`--only` is matched against "feature | input | contender". Each figure is kept as it is measured, so
a second call goes on where the first one stopped; `--again` measures the matching ones anew. At the
end, the table and the plot are written beside the figures. See docs/speed.md for the method.
"""

import argparse
import logging
import os
import re
import warnings
from dataclasses import replace
from pathlib import Path

os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"  # Any other check would rule out forking.

import numpy as np
import torch
from features import conv, models, predicting, preparing, reading, starting, step
from features.inputs import SMALL, USUAL
from harness import isolated, measure, with_memory
from race import races
from speed_table import Figures

GROUPS = (starting, reading, preparing, conv, step, models, predicting)
PEER_SECONDS, OWN_SECONDS = 20, 600


def time_job(contender, data, warm_up, equal):
    """Seconds, peak memory, and a sample of the results. It runs in a process of its own."""
    torch.manual_seed(0)
    if warm_up and (job := contender(warm_up)):
        job.work()  # Loading code counts as neither time nor memory.
    torch.manual_seed(0)
    if not (job := contender(data)):
        return None
    seconds, memory, result = with_memory(job.work)
    if not job.once and seconds < 2:
        seconds = measure(job.work, 0.3)
    memory = result if job.once and isinstance(result, int) else memory
    sample = [t[:: len(t) // 500 + 1].cpu().numpy() for t in result] if equal else []
    return seconds / job.share, memory, sample


def close(a, b):
    return np.allclose(a, b, atol=1e-3 * np.abs(b).max())


def time_feature(feature, place, figures, wanted):
    for data in feature.inputs:
        peers, expected = feature.peers, None
        # Only the two peers that were fastest at the usual size go on to other generated inputs.
        if data != USUAL and USUAL in feature.inputs and not data.benchmark:
            peers = {name: peers[name] for name in figures.fastest(feature.name, USUAL.name, peers)}
        process = feature in starting.FEATURES or feature.name.startswith("command")
        small = None if process else replace(SMALL, **place)
        for kind, candidates in (
            ("ours", {"ours": feature.ours}),
            ("peer", peers),
            ("limit", feature.limits),
        ):
            for name, contender in candidates.items():
                if not wanted(feature.name, data.name, name):
                    continue
                job = (contender, replace(data, **place), small, feature.equal)
                seconds = PEER_SECONDS if kind == "peer" else OWN_SECONDS
                result = isolated(time_job, *job, seconds=seconds, fork=True)
                if isinstance(result, tuple):
                    *result, sample = result
                    expected = sample if kind == "ours" else expected
                    result = result if all(map(close, sample, expected or [])) else "differs"
                figures.add(feature.name, data.name, name, kind, result)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--again", action="store_true")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--keep", type=Path, default=Path("runs/speed"))
    args = parser.parse_args(arguments)
    figures = Figures(args.keep / f"speed-{args.device}.csv")

    def wanted(*key):
        return re.search(args.only, " | ".join(key)) and (args.again or key not in figures)

    place = {"device": args.device, "folder": args.keep / "inputs"}
    for feature in (feature for group in GROUPS for feature in group.FEATURES):
        if feature.on_gpu or args.device == "cpu":
            time_feature(feature, place, figures, wanted)
    if args.device == "cpu" and wanted("race `distmult`", "PyKEEN", "ours"):
        for name, peer, mrr, theirs, ours in races(args.keep / "race"):
            figures.add(f"race `{name}`", peer, "ours", "ours", (ours, None))
            figures.add(f"race `{name}`", peer, f"{peer}, to MRR {mrr:.3f}", "peer", (theirs, None))
    figures.publish()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    import pykeen.models  # noqa: F401  Forked processes then need not import it.

    main()
