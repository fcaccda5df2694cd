"""Reading and writing numbers with separators, currencies and units, such as ``$1,234.50``."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_SPACES = " \u00a0\u202f"
_GAPS = f"'\u2019{_SPACES}"  # Besides a comma or a point, these group thousands.
_NUMBER = (
    r"^(?P<minus>[-−(]?)\+?(?P<prefix>(?:[A-Z]{0,2}[$€£¥₹]|EUR|USD|GBP|CHF)"
    rf"[{_SPACES}]?)?(?P<later>[-−]?)(?P<digits>[.,]?[0-9](?:[0-9.,{_GAPS}]*[0-9])?)\.?"
    r"(?P<power>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<suffix>[{_SPACES}]?[^-+/:.,()0-9\s][^0-9()]{{0,11}}[23]?)?\)?$"
)
_PARTS = re.compile(_NUMBER)
_SYNONYMS = {"ounce": "oz", "pound": "lb", "percent": "%", "eur": "€", "usd": "$", "gbp": "£"}
_SIGNIFICANT = 6  # The most digits that a written number has, unless it is whole.


@dataclass(frozen=True)
class NumberStyle:
    """How a column writes its numbers.

    Attributes:
        prefix: What stands before the digits, such as a currency.
        suffix: What stands after them, such as a unit.
        decimal: The decimal mark.
        group: What stands between thousands, if anything.
        fewest: The fewest decimal places.
        most: The most decimal places.
    """

    prefix: str = ""
    suffix: str = ""
    decimal: str = "."
    group: str = ""
    fewest: int = 0
    most: int = 0

    @classmethod
    def of(cls, labels: list[str], decimal: str) -> Self | None:
        """The style of most of these labels. ``decimal`` is the mark, unless they show another."""
        if not (found := list(filter(None, map(_PARTS.match, labels)))):
            return None
        decimal = decimal_mark(labels) or decimal
        unit = Counter(_unit(parts["prefix"], parts["suffix"]) for parts in found).most_common(1)
        found = [parts for parts in found if _unit(parts["prefix"], parts["suffix"]) == unit[0][0]]
        prefix, suffix = Counter(
            (parts["prefix"] or "", parts["suffix"] or "") for parts in found
        ).most_common(1)[0][0]
        halves = [parts["digits"].partition(decimal) for parts in found]
        groups = Counter(mark for whole, *_ in halves for mark in re.findall(r"\D", whole))
        group = groups.most_common(1)[0][0] if groups else ""
        places = [
            max(len(fraction) - int((parts["power"] or "e0")[1:]), 0)
            for (*_, fraction), parts in zip(halves, found, strict=True)
        ]
        most, sizes = max(places), abs(cls(prefix, suffix, decimal).read(pa.array(labels)))
        if most > _SIGNIFICANT and (sizes > 0).any():
            most = int(np.clip(_SIGNIFICANT - np.log10(np.median(sizes[sizes > 0])), 1, most))
        return cls(prefix, suffix, decimal, group, min(*places, most), most)

    def read(self, labels: pa.Array) -> np.ndarray:
        """Each label's number. It is NaN for one with another unit, or that is no number."""
        if self.decimal == "." and not (self.prefix or self.suffix or self.group):
            with suppress(pa.ArrowInvalid):
                return _finite(labels.cast(pa.float64()))
        labels = pc.replace_substring_regex(labels, r"^([0-9.,]+)-$", r"-\1")  # As ledgers do.
        minus, prefix, later, digits, power, suffix = pc.extract_regex(labels, _NUMBER).flatten()
        marks = _GAPS + ",."[self.decimal == ","]
        fits = pc.match_substring_regex(digits, _valid(self.decimal))
        digits = pc.replace_substring(
            pc.replace_substring_regex(digits, f"[{marks}]", ""), self.decimal, "."
        )
        nothing = pa.scalar("", labels.type)
        units = pc.dictionary_encode(pc.binary_join_element_wise(prefix, suffix, nothing))
        own = ("", _unit(self.prefix, self.suffix))
        known = pa.array([_unit(unit) in own for unit in units.dictionary.to_pylist()], pa.bool_())
        plain = pc.binary_join_element_wise(digits, power, nothing)
        plain = pc.if_else(pc.and_(fits, known.take(units.indices)), plain, None)
        negative = pc.or_(pc.not_equal(minus, ""), pc.not_equal(later, "")).fill_null(False)
        return _finite(plain.cast(pa.float64())) * np.where(np.asarray(negative), -1, 1)

    def write(self, values: np.ndarray) -> list[str]:
        """The numbers, rounded to the ``most`` places."""
        labels = []
        for value in values.round(self.most).tolist():
            whole, _, fraction = f"{abs(value):,.{self.most}f}".partition(".")
            fraction = fraction.rstrip("0").ljust(self.fewest, "0")
            digits = whole.replace(",", self.group) + self.decimal * bool(fraction) + fraction
            labels.append(f"{'-' * (value < 0)}{self.prefix}{digits}{self.suffix}")
        return labels

    @property
    def step(self) -> float:
        """The least difference between two written numbers."""
        return 10.0**-self.most


def decimal_mark(labels: list[str]) -> str | None:
    """The mark under which more of these labels are numbers. ``1,234`` is one under both."""
    digits = [parts["digits"] for parts in map(_PARTS.match, labels) if parts]
    point, comma = (sum(map(bool, map(re.compile(_valid(m)).match, digits))) for m in ".,")
    return None if point == comma else ".,"[comma > point]


def _valid(decimal: str) -> str:
    """A pattern for digits with this decimal mark. India groups all but the last three in twos."""
    gap = f"[{_GAPS}{',.'[decimal == ',']}]"
    grouped = f"[1-9][0-9]{{0,2}}(?:(?:{gap}[0-9]{{3}})*|(?:,[0-9]{{2}})+){gap}[0-9]{{3}}"
    grouped = grouped if decimal == "." else grouped.replace("|(?:,[0-9]{2})+", "")
    return f"^(?:{grouped}|[0-9]*)(?:[{decimal}][0-9]+)?$"


def _unit(*affixes: str | None) -> str:
    """One name for the spellings of a unit, such as ``oz``, ``OZ.`` and ``ounces``."""
    name = re.sub(r"[\s.]", "", "".join(filter(None, affixes))).casefold()
    name = name.removesuffix("s") if len(name) > 2 else name
    return _SYNONYMS.get(name, name)


def _finite(numbers: pa.Array) -> np.ndarray:
    values = numbers.to_numpy(zero_copy_only=False)
    return np.where(abs(values) < 1e150, values, np.nan)  # Their squares must be finite too.
