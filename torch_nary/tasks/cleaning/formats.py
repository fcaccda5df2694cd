"""The cells of a column of numbers or dates that hold none, or write theirs in another way."""

import re
from collections import Counter

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from torch_nary.data.values import Form, detect_form
from torch_nary.data.values.form import sampled
from torch_nary.errors import quoted
from torch_nary.tasks.cleaning.cells import Cells, Doubt

_BOUND = re.compile(
    r"[<>≤≥~]|\+$|^\S+ ?(-|to) ?\S+$|^(under|over|below|above|less|more)|or (more|less)", re.I
)
_STRAYS = {"number": 0.08, "date": 0.4, "time": 0.4}  # With more, the column is one of labels.


def misformatted(cells: Cells, column: int) -> list[Doubt]:
    """A word that recurs, a bound such as ``<5``, and a regular kind of code are no errors."""
    labels, counts, code = cells.labels[column], cells.counts[column], cells.code[column]
    digits = np.array([bool(re.search(r"\d", label)) for label in labels], bool)
    if 2 * counts[digits].sum() <= counts.sum():
        return []
    sample = [labels[i] for i in sampled(code[np.append(digits, False)[code]])]
    if not (form := cells.forms.get(cells.names[column]) or detect_form(sample, day_first=True)):
        return []
    if not form.style:
        return []
    values = form.read(labels)
    read = np.isfinite(values)
    if counts[~read & digits].sum() > _STRAYS[form.kind] * counts[digits].sum():
        return []
    found = _strays(form, labels, counts, read, digits)
    if cells.names[column] in cells.forms or form.kind != "number":
        found |= _restyled(form, labels, counts, values)
    rows = np.flatnonzero(np.isin(code, list(found)))
    return [Doubt(row, column, *found[code[row]]) for row in rows.tolist()]


def _strays(
    form: Form, labels: list[str], counts: np.ndarray, read: np.ndarray, digits: np.ndarray
) -> dict[int, tuple[float, str, str]]:
    strays = np.flatnonzero(~read & (digits | (counts < 3))).tolist()
    shapes = {i: re.sub(r"\d+", "9", labels[i]) for i in strays}
    usual, sound = Counter(shapes.values()), {i: labels[i] for i in np.flatnonzero(read).tolist()}
    example = quoted(labels[(counts * read).argmax()], 40)
    why = f"it is no {form.kind} like the others, such as {example}"
    found: dict[int, tuple[float, str, str]] = {}
    for i in strays:
        regular = usual[shapes[i]] > max(0.8 * len(strays), 10) or _BOUND.search(labels[i])
        chance = 0.2 if regular and form.kind == "number" else 0.9 if digits[i] else 0.6
        near = (
            extract(labels[i], sound, scorer=OSA.distance, score_cutoff=3, limit=20)
            if len(found) < 5000
            else []
        )
        weights = np.array([counts[j] * 0.01**edits for _, edits, j in near])
        clear = len(near) and 2 * weights.max() > weights.sum()
        found[i] = chance, near[weights.argmax()][0] if clear else "", why
    return found


def _restyled(
    form: Form, labels: list[str], counts: np.ndarray, values: np.ndarray
) -> dict[int, tuple[float, str, str]]:
    """The values with another unit's spelling or another order than the column's own."""
    known = np.flatnonzero(np.isfinite(values))
    free = re.compile(
        r"[-+−(),.' ]*\d[\d,.' ]*([eE][-+]?\d+)?\)?|^-"
        if form.kind == "number"
        else r"\d|:\d\d(\.\d+)?"
    )
    found = {}
    for i, written, value in zip(known.tolist(), *_written(form, values[known]), strict=True):
        differs = free.sub("", written) != free.sub("", labels[i]) and not written.startswith(
            f"{labels[i]} 00:00"
        )
        if differs and abs(value - values[i]) <= 1e-12 * abs(value):
            found[i] = 0.8, written, f"the other rows would write it {quoted(written, 40)}"
    return found if 2 * counts[list(found)].sum() < counts.sum() or form.kind == "number" else {}


def _written(form: Form, values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The values in the column's own way, and what they would then be read as."""
    return (labels := form.write(values)), form.read(labels)
