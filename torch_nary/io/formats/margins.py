"""The rows at a table's edges that are no data: units below the header, and totals at the end."""

import math
import re

import numpy as np

from torch_nary.data.schema import as_number
from torch_nary.io.formats.rows import EMPTY, number

_UNIT = re.compile(r"[$€£¥%]|°[CF]?|EUR|USD|GBP|[kmcµ]?[gmsl]|k?Wh?|min|[(\[][^\d]{1,12}[)\]]")
_TOTAL = re.compile(r"(?:(?:grand |sub-?)?totals?|sum)(?: ?:.*| \(?\d.*)?|```", re.IGNORECASE)


def margin_rows(code: np.ndarray, labels: np.ndarray) -> dict[int, str]:
    """What each such row of the ``[rows, columns]`` codes is."""
    found = {}
    if len(code) > 2:
        if _holds_units(code, labels):
            found[0] = "units"
        if _holds_totals(code, labels):
            found[len(code) - 1] = "totals"
    return found


def _holds_units(code: np.ndarray, labels: np.ndarray) -> bool:
    """Each cell of the first row is a unit above numbers."""
    filled = np.flatnonzero(code[0])
    if not all(map(_UNIT.fullmatch, labels[code[0, filled]])):
        return False
    below = ([*filter(None, number(code[1:, j], labels)[1])] for j in filled)
    return all(
        texts and 2 * sum(as_number(x) is not None for x in texts) > len(texts) for texts in below
    )


def _holds_totals(code: np.ndarray, labels: np.ndarray) -> bool:
    """The last row is ``Total`` and numbers. A firm has that name, so a full row must add up."""
    first, *rest = np.flatnonzero(last := code[-1])
    if not _TOTAL.fullmatch(labels[last[first]]) or (code[:-1, first] == last[first]).any():
        return False
    if not all(re.fullmatch(r"\W*\d[\d\W]*", label) for label in labels[last[rest]]):
        return False
    for j in rest:
        index, texts = number(code[:, j], labels)
        *parts, total = np.array([as_number(text) or 0.0 for text in texts])[index]
        if total and math.isclose(sum(parts), total, rel_tol=1e-3):
            return True
    return bool((last == EMPTY).any())
