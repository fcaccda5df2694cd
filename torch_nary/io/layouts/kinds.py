"""Deciding which columns of a table hold numbers, dates or times, and which hold labels."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from torch_nary.data.values import Form, detect_form
from torch_nary.data.values.dates import DateStyle, day_comes_first
from torch_nary.data.values.form import SAMPLE, conventions, sampled, unwrapped
from torch_nary.data.values.numbers import NumberStyle
from torch_nary.errors import InputError, quoted
from torch_nary.io.layouts.columns import Column
from torch_nary.io.layouts.ids import are_ids

ALL = "*"
"""In ``kinds``, stands for every column that is not named."""

_MOSTLY = 0.8  # The share of a column's cells that must be values. The others stay labels.
_LEVELS = 8  # So few values that recur are levels of a scale, and are answered as labels.


def column_forms(
    tables: Sequence[Sequence[Column]], kinds: Mapping[str, str], settled: Collection[str]
) -> tuple[dict[str, Form], list[str]]:
    """The form of each column of values, and notes on what is in doubt.

    Args:
        tables: The columns of each table. Those of one name are judged by the largest.
        kinds: What the user says of some columns.
        settled: The columns that are not judged, unless ``kinds`` names them.
    """
    largest: dict[str, tuple[Column, Sequence[Column]]] = {}
    for own, table in sorted(
        ((c, t) for t in tables for c in t), key=lambda pair: len(pair[0].row)
    ):
        largest[own.name] = own, table
    samples = {name: _sample(own.labels) for name, (own, _) in largest.items()}
    decimal, day_first = conventions(list(samples.values()))
    forms, notes = {}, []
    for name, (column, table) in largest.items():
        kind = kinds.get(name, "label" if name in settled else kinds.get(ALL))
        if kind == "label" or not column.labels:
            continue
        form = named_form(name, samples[name], kind, decimal, day_first)
        if not kind and not _holds_values(
            column, form or detect_form(samples[name], decimal, True), table
        ):
            continue
        if not form:
            notes.append(f"{_either_order(name, samples[name])} Until then, they are labels.")
            continue
        forms[name] = form
    return forms, notes


def named_form(
    name: str,
    labels: list[str],
    kind: str | None,
    decimal: str = ".",
    day_first: bool | None = None,
) -> Form | None:
    """The form of a sample of a column's labels. It must be of the ``kind``, if one is given."""
    if kind == "text":
        return Form()
    day_first = {"day-first": True, "month-first": False}.get(kind or "", day_first)
    decimal = {"decimal-point": ".", "decimal-comma": ","}.get(kind or "", decimal)
    form = detect_form(labels, decimal, day_first)
    if not kind:
        return form
    if not form and kind == "date" and detect_form(labels, decimal, True):
        raise InputError(_either_order(name, labels))
    style = form.style if form else None
    fits = {form.kind if form else ""}
    if isinstance(style, NumberStyle):
        fits.add("decimal-point" if style.decimal == "." else "decimal-comma")
    elif isinstance(style, DateStyle) and style.has_date:
        fits |= {"day-first" if style.day_first else "month-first"}
        fits |= {"month-first"} if style.pattern.startswith("%Y") else set()
    if kind not in fits:
        raise InputError(
            f"The column {name!r} cannot be read as {kind!r}: it has values such as "
            f"{quoted(labels[len(labels) // 2])}."
        )
    return form


def one_spelling(columns: Sequence[Column], form: Form) -> list[Column]:
    """Columns of one type, in which each value has its commonest spelling."""
    labels = np.array([label for column in columns for label in column.labels], object)
    values = form.read(labels.tolist())
    known = np.flatnonzero(np.isfinite(values))
    if (np.diff(np.sort(values[known])) > 0).all():
        return list(columns)
    times = np.concatenate([np.bincount(c.value, minlength=len(c.labels)) for c in columns])
    order = known[np.lexsort((-times[known], values[known]))]
    _, first, same = np.unique(values[order], return_index=True, return_inverse=True)
    labels[order] = labels[order[first]][same]
    parts = np.split(labels, np.cumsum([len(column.labels) for column in columns])[:-1])
    return [c._replace(labels=tuple(own)) for c, own in zip(columns, parts, strict=True)]


def strays(column: Column, form: Form) -> list[str]:
    """A note on the cells of a column of values that hold none."""
    if not form.style or not (bad := np.isnan(form.read(column.labels))[column.value]).any():
        return []
    return [
        f"Cells under {column.name!r} that hold no {form.kind} like the others, and stay labels: "
        f"{bad.sum():,}, such as {quoted(column.labels[column.value[bad.argmax()]])}."
    ]


def _sample(labels: Sequence[str]) -> list[str]:
    """Some labels, and of a long column, some that may show the order of day and month."""
    sample = sampled(labels)
    dates = labels[SAMPLE:] and re.match(r"\d\d?[-/]\d\d?[-/]\d\d", sample[len(sample) // 2])
    if dates and day_comes_first(unwrapped(sample)) is None:
        telling = re.compile(r"(\d\d?[-/])?(1[3-9]|[23]\d)[-/]")
        sample += sampled(list(filter(telling.match, labels)))
    return sample


def _holds_values(column: Column, form: Form | None, table: Sequence[Column]) -> bool:
    if not form:
        return False
    values = form.read(column.labels)
    if np.isfinite(values)[column.value].mean() < _MOSTLY:
        return False
    count = len(np.unique(values[np.isfinite(values)]))
    if count < 3 or (count <= _LEVELS and len(column.value) >= 2 * count):
        return False
    plain = form.style == replace(NumberStyle(), decimal=getattr(form.style, "decimal", "."))
    return form.kind != "number" or not are_ids(column, values, table, plain and not form.datatype)


def _either_order(name: str, labels: list[str]) -> str:
    return (
        f"The dates under {name!r}, such as {quoted(labels[-1])}, may start with the day or with "
        "the month: no day is above 12. Say which with kinds= (--kind), as 'day-first' or "
        "'month-first'."
    )
