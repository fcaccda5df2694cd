"""Telling ids, postcodes and other codes from quantities, when both are written as numbers."""

import re
from collections.abc import Sequence

import numpy as np

from torch_nary.data.values import Form
from torch_nary.data.values.form import sampled
from torch_nary.data.values.numbers import NumberStyle
from torch_nary.io.layouts.columns import Column

_CODE = re.compile(
    r"\b(ids?|key|code|zip|(zip|post|bar)code|postal|plz|(tele)?phone|fax|sku|isbn|ean|upc|fips|ssn)\b"
    r"|(\b(no|nr|num|number|ref|\w{2,}[^aciluvmrpb\W]id|(user|order|customer)id)|#)$"
)
_QUANTITY = re.compile(
    r"\b(age|years?|months?|weeks?|days?|hours?|minutes?|count|amount|price|cost|total|qty|quantity"
    r"|score|weight|height|size|salary|income|distance|time|duration|date|timestamp)\b"
)
_PAIRS = 4000  # Of rows that are compared.
_COLUMNS = 32  # That they are compared in.


def named_as_code(name: str) -> bool:
    """Whether a column's name says that it holds ids or codes, as ``userID`` and ``zip`` do."""
    return bool(_CODE.search(_words(name)))


def spelt_as_codes(labels: Sequence[str]) -> bool:
    """Whether some of these numbers have leading zeros, or more digits than a float holds."""
    odd = [bool(re.match(r"0\d|\d{16}", label)) for label in sampled(labels)]
    return np.mean(odd).item() > 0.02


def are_ids(column: Column, values: np.ndarray, table: Sequence[Column], plain: bool) -> bool:
    """Whether the numbers of a column name things. ``values`` has that of each of its labels.

    Its name and its spelling are asked first. Then its rows are: equal ids go with alike rows,
    but unlike a quantity's neighbours, an id's do not. Only ``plain`` whole numbers are judged so.
    """
    style = NumberStyle.of(sampled(column.labels), ".")
    if named_as_code(column.name) and not (style and (style.prefix or style.suffix)):
        return plain or not _QUANTITY.search(_words(column.name))
    if not plain:
        return False
    known = np.isfinite(cells := values[column.value])
    levels, level, times = np.unique(cells[known], return_inverse=True, return_counts=True)
    low, high = levels[[0, -1]]
    if low < 0 or _QUANTITY.search(_words(column.name)) or 1500 <= low <= high <= 2100:
        return False
    if spelt_as_codes(column.labels):
        return True
    density, round_ = len(levels) / (high - low + 1), (levels % 5 == 0).mean() > 0.5
    if len(level) < 1.1 * len(levels):  # They number the rows, or are as long as account numbers.
        return bool(density > 0.9 or (low > 1e7 and high < 10 * low and not round_))
    even = low >= 1e4 and len(f"{low:.0f}") == len(f"{high:.0f}") and not round_
    if density < 0.15 and not even:
        return False
    same, near, fixed = _agreement(column.row[known], level, times, column, table)
    jumps = np.median(abs(np.diff(np.log(times)))) * np.median(times) ** 0.5  # Chance gives 1.
    erratic = jumps > 3 and np.median(abs(np.diff(np.log(times)))) > 0.4 and not round_
    counted = low <= 1 and density > 0.9 and len(levels) > 12
    return bool(
        (near < same / 4 and same > 0.1)
        or (erratic and near < 0.1)
        or (fixed and (even or counted))
    )


def _agreement(
    row: np.ndarray, level: np.ndarray, times: np.ndarray, own: Column, table: Sequence[Column]
) -> tuple[float, float, bool]:
    """How far above chance rows agree in another column, if their numbers are equal or adjacent.

    Also gives whether the number fixes some other column's label.
    """
    rng, order = np.random.default_rng(0), row[level.argsort(kind="stable")]
    start = times.cumsum() - times
    at = rng.choice(np.flatnonzero(times > 1), _PAIRS)
    first = rng.integers(times[at])
    second = (first + 1 + rng.integers(times[at] - 1)) % times[at]
    next_ = np.where(at + 1 < len(times), at + 1, at - 1)
    one, equal = order[start[at] + first], order[start[at] + second]
    others = (equal, order[start[next_] + rng.integers(times[next_])], rng.permutation(equal))
    same = near = 0.0
    fixed, noise = False, 2 / min(_PAIRS, int(times[times > 1].sum())) ** 0.5
    for column in [column for column in table if column is not own and column.labels][:_COLUMNS]:
        cell = np.full(max(row.max(), column.row.max()) + 1, -1)
        cell[column.row] = column.value
        used, index = np.unique(cell[np.stack([one, *others])], return_inverse=True)
        numbers = Form(NumberStyle()).read([column.labels[i] for i in used])
        ordered = np.isfinite(numbers).mean() > 0.9 and len(used) > 8
        rank = numbers.argsort().argsort()[index] if ordered else index
        filled = (used[index] >= 0).all(0)
        apart = abs(rank[1:] - rank[0]) if ordered else rank[1:] != rank[0]
        if filled.mean() > 0.2 and (apart := apart[:, filled].mean(1))[2] > 0.1:
            equal_gain, near_gain = 1 - apart[:2] / apart[2]
            same, near = max(same, equal_gain - noise), max(near, near_gain - noise)
            fixed |= not ordered and equal_gain > 0.97
    return same, near, fixed


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_.]", " ", name).lower().strip()
