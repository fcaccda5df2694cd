"""Rendering the HTML report on a predictor."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from torch_nary.errors import InputError
from torch_nary.evidence import in_words
from torch_nary.files import write_atomically
from torch_nary.predictor import Predictor
from torch_nary.report.tables import column_figures, findings

_SAMPLES, _ANSWERS = 6, 3


def write_report(predictor: Predictor, path: str | os.PathLike[str]) -> None:
    """Writes the page of :func:`render_report` to an ``.html`` file."""
    if (path := Path(path).expanduser()).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report's name must end in .html, and {path} does not.")
    write_atomically(path, render_report(predictor).encode())


def render_report(predictor: Predictor) -> str:
    """One HTML page that runs no script and loads nothing."""
    try:
        from torch_nary.report import charts
    except ImportError as error:
        raise InputError(
            f"The report needs: pip install matplotlib scikit-learn. ({error})"
        ) from None
    pages = Environment(
        loader=PackageLoader("torch_nary.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    tested = len(predictor.test) > 0
    said, right = predictor.calibration().T.tolist() if tested else ([], [])
    return pages.get_template("page.html").render(
        predictor=predictor,
        vocabulary=predictor.train.vocabulary,
        metrics=(metrics := predictor.evaluate() if tested else None),
        columns=column_figures(metrics) if metrics else [],
        findings=findings(predictor) if predictor.train.is_table else None,
        curves=[
            charts.line_chart("epoch", *curve)
            for curve in _curves(predictor.record.get("history", []))
        ],
        calibration=charts.line_chart("probability", "share right", said, right, shares=True),
        calibration_error=np.abs(np.subtract(said, right)).sum() / max(len(said), 1),
        dots=charts.entity_map(predictor.entity_vectors, predictor.train)
        if predictor.model.members
        else [],
        samples=_samples(predictor),
        plane=charts,
    )


def _curves(history: list[dict[str, float]]) -> list[tuple[str, list[float], list[float]]]:
    curves = []
    for key, name in (("loss", "training loss"), ("valid_mrr", "valid MRR")):
        if epochs := [epoch for epoch in history if key in epoch]:
            x, y = ([epoch[field] for epoch in epochs] for field in ("epoch", key))
            curves.append((name, x, y))
    return curves


def _samples(predictor: Predictor) -> list[dict[str, Any]]:
    """Random test queries as ``evaluate`` sees them. Without any, answers to training ones."""
    kb = predictor.test or predictor.train
    asked, samples = predictor.without_held_out(), []
    for slot in np.random.default_rng(0).permutation(len(kb.role))[: 10 * _SAMPLES]:
        relation, given = kb.labels(fact := kb.fact[slot])
        role, truth = given.pop(place := slot - kb.ptr[fact])
        try:
            answers = asked.predict(relation, role, given, _ANSWERS)
        except InputError:  # The fact lacks a role that this model needs.
            continue
        query = in_words((relation, [*given[:place], (role, "?"), *given[place:]]))
        shown = {"rows": answers.to_dict("records"), "notes": answers.attrs["notes"]}
        samples.append({"query": query, "truth": truth if predictor.test else None} | shown)
        if len(samples) == _SAMPLES:
            break
    return samples
