"""What the report tells a table's owner: how well it can be filled, its doubts and its rules."""

from typing import Any

import numpy as np

from torch_nary.evaluate import Metrics
from torch_nary.predictor import Predictor
from torch_nary.tasks.cleaning.cells import NONE, Cells
from torch_nary.tasks.cleaning.checks import check

_DOUBTS = 200  # The most that are shown.
_NAMING = 3  # The cells that tell which row is meant.


def column_figures(metrics: Metrics) -> list[dict[str, Any]]:
    """For each column, its figure and that of guessing in words, and the ``gain`` from 0 to 1."""
    rows = [
        {
            "name": name,
            "ours": f"right in {own['right']:.0%}",
            "guess": f"right in {own['share']:.0%}",
            "gain": (own["right"] - own["share"]) / max(1 - own["share"], 1e-9),
        }
        for name, own in metrics.columns.items()
        if own["cells"]
    ]
    for name, own in metrics.errors.items():
        ours, guess = metrics.errors_in_words(name)
        gain = 1 - own["error"] / own["median_error"] if own["median_error"] else 0.0
        rows.append(
            {"name": name, "ours": f"off by {ours}", "guess": f"off by {guess}", "gain": gain}
        )
    return sorted(rows, key=lambda row: -row["gain"])


def findings(predictor: Predictor) -> dict[str, Any]:
    """The likeliest wrong cells of all of a model's rows, their ``count``, and the ``rules``."""
    kb = predictor.without_held_out().context.facts.joined(predictor.valid, predictor.test)
    doubts, rules = list[dict[str, Any]](), []
    for relation in np.unique(kb.relation).tolist():
        found, own = check(cells := Cells.of_facts(kb.select(kb.relation == relation)))
        rules += own
        telling = np.argsort(
            [
                -len(labels) * (name not in cells.forms)
                for name, labels in zip(cells.names, cells.labels, strict=True)
            ],
            kind="stable",
        )
        for doubt in (doubt for doubt in found if doubt.probability > 0.5):
            row = {
                j: cells.labels[j][code]
                for j in telling
                if (code := cells.code[j, doubt.row]) != NONE
            }
            value, name = row.pop(doubt.column, ""), cells.names[doubt.column]
            where = ", ".join(f"{cells.names[j]} {row[j]}" for j in list(row)[:_NAMING])
            doubts.append(doubt._asdict() | {"column": name, "value": value, "row": where})
    doubts.sort(key=lambda doubt: -doubt["probability"])
    return {"doubts": doubts[:_DOUBTS], "count": len(doubts), "rules": rules}
