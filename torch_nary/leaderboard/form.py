"""The fields of OGB's submission form."""

import json
import platform
import shlex
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import psutil
import torch

_SEEDS = 10
_TRIPLERE = "Yu et al., TripleRE: Knowledge Graph Embeddings via Triple Relation Vectors"
_YOURS = "to be filled in by you"


def hardware(device: torch.device, processes: int) -> str:
    """What a run had, in words."""
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        each = f"{card.name} ({card.total_memory / 2**30:.0f} GB)"
    else:
        name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
        memory = psutil.virtual_memory().total / 2**30
        each = f"CPU, {name}, {torch.get_num_threads()} threads ({memory:.0f} GB)"
        each = each if device.type == "cpu" else f"{device.type} beside a {each}"
    return each if processes == 1 else f"{processes} processes, each on {each}"


def fill_in(
    plan: dict[str, Any], results: list[dict[str, Any]], tuned: Mapping[str, Sequence[Any]]
) -> dict[str, Any]:
    """The form, from what was run, each seed's result, and the values that were ``tuned``."""
    model, last = plan["model"], results[-1]
    command = ["torch-nary", "ogb", plan["dataset"], "--model", model, "--seeds", str(len(results))]
    command += ["--dim", str(plan["dim"])] if plan["dim"] else []
    for name, value in plan["changed"].items():
        text = value if isinstance(value, str) else json.dumps(value)
        command += ["--effort", text] if name == "effort" else ["--set", f"{name}={text}"]
    command += ["--device", last["device"], "--out", "runs/ogb"]
    if last["processes"] > 1:
        command[:1] = ["torchrun", f"--nproc-per-node={last['processes']}", "-m", "torch_nary"]
    changed = plan["changed"] | ({"dim": plan["dim"]} if plan["dim"] else {})
    chosen = last["settings"] | changed
    return {
        "ogb_version": version("ogb"),
        "method": model,
        "officiality": "Official" if model == "default" else "Unofficial",
        "external_data": "No",
        "dataset": plan["dataset"],
        "test_mrr": _spread([result["test"]["mrr"] for result in results]),
        "valid_mrr": _spread([result["valid"]["mrr"] for result in results]),
        "seeds": len(results),
        "parameters": last["parameters"],
        "hardware": "; ".join(dict.fromkeys(result["hardware"] for result in results)),
        "tuned_hyperparameters": {
            name: _range(chosen.get(name), tuned.get(name, ())) for name in {**changed, **tuned}
        },
        "command": shlex.join(command),
        "versions": {name: version(name) for name in ("torch-nary", "torch")},
        "paper": _TRIPLERE if model.startswith("triplere") else _YOURS,
        "code": _YOURS,
        "contact": _YOURS,
    }


def as_markdown(form: dict[str, Any]) -> str:
    """The same as a list to copy from."""
    shown = dict(form)
    for key in ("test_mrr", "valid_mrr"):
        mean, std = form[key].values()
        shown[key] = f"{mean:.4f}" if std is None else f"{mean:.4f} ± {std:.4f}"
    if form["seeds"] != _SEEDS:
        shown["seeds"] = f"{form['seeds']}, where the leaderboard asks for {_SEEDS}"
    for key in ("tuned_hyperparameters", "versions"):
        shown[key] = ", ".join(f"{name}: {value}" for name, value in form[key].items()) or "none"
    shown["parameters"], shown["command"] = f"{form['parameters']:,}", f"`{form['command']}`"
    return "\n".join(f"- {key.replace('_', ' ')}: {value}" for key, value in shown.items())


def _range(chosen: Any, tried: Sequence[Any]) -> str:
    """In OGB's notation, which stars the chosen value: ``[0.001*, 0.01]``."""
    values = tried if chosen in tried or chosen is None else [*tried, chosen]
    return f"[{', '.join(f'{value}' + '*' * (value == chosen) for value in values)}]"


def _spread(values: list[float]) -> dict[str, float | None]:
    """The mean and the unbiased standard deviation, which one value lacks."""
    tensor = torch.tensor(values, dtype=torch.float64)
    return {"mean": tensor.mean().item(), "std": tensor.std().item() if values[1:] else None}
