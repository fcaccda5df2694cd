"""Reading and writing dates and times. Their coordinate is in days, from 1970 or from midnight."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_EPOCH = datetime(1970, 1, 1)
_RANGE = ((datetime.min - _EPOCH).days, (datetime.max - _EPOCH).days)
_ISO = re.compile(r"\d{4}-\d\d?(?P<day>-\d\d?(?P<clock>[T ]\d\d:\d\d(:\d\d)?)?(?P<zone>.*))?$")
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p", "%I %p")
_DAY_FIRST = ("%d/%m/%Y", "%d/%m/%y", "%d-%m-%Y", "%d-%m-%y")
_MONTH_FIRST = tuple(
    day.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m") for day in _DAY_FIRST
)
_NAMED = (
    "%d %b %Y",
    "%d %b %y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d %Y",
    "%b %d, %Y",
    "%d %b, %Y",
    "%b %Y",
)
_CLEAR = (
    "%Y/%m/%d",
    "%Y.%m.%d",
    "%d.%m.%Y",
    "%d.%m.%y",
    *_NAMED,
    *(p.replace("%b", "%B") for p in _NAMED),
)
_MERIDIEM = r"(?i)\s?([ap])\.?m\.?$"
_SHAPES = 16  # The most ways of writing that one column is read in.


@dataclass(frozen=True)
class DateStyle:
    """How a column writes its dates, or its times of day.

    Attributes:
        pattern: The usual way, as ``strftime`` takes it.
        padded: Whether days, months and hours have a leading zero.
        meridiem: How ``AM`` is written, with any space before it.
    """

    pattern: str = "%Y-%m-%d"
    padded: bool = True
    meridiem: str = " AM"

    @classmethod
    def of(cls, labels: list[str], day_first: bool) -> Self | None:
        """The style of most of these labels."""
        found = [(label, _pattern(label, day_first)) for label in labels]
        if not (patterns := Counter(pattern for _, pattern in found if pattern)):
            return None
        # Midnight is often written as a bare date.
        pattern = usual = patterns.most_common(1)[0][0]
        pattern = max((p for p in patterns if p.startswith(usual)), key=len)
        own = [label for label, its in found if its == pattern]
        padded = not any(re.search(r"(?<![\d:])\d(?!\d)", label) for label in own)
        if pattern == "%d.%m.%y" and not padded:  # A version, such as 1.2.10.
            return None
        half = re.search(_MERIDIEM, own[0])
        return cls(pattern, padded, half[0].translate(str.maketrans("pP", "aA")) if half else " AM")

    @property
    def has_date(self) -> bool:
        """Whether it has more than a time of day."""
        return "%y" in self.pattern.lower()

    @property
    def day_first(self) -> bool:
        """Whether ``1/2/2024`` is in February."""
        return not self.pattern.startswith(("%m", "%b", "%B"))

    @property
    def step(self) -> float:
        """The least difference between two written values, in days."""
        for field, steps in (("%S", 86400), ("%M", 1440), ("%I", 24)):
            if field in self.pattern:
                return 1 / steps
        return 1.0

    def read(self, labels: pa.Array) -> np.ndarray:
        """Each label's coordinate, or NaN. ISO dates are always read, and a zone goes to UTC."""
        import pandas as pd

        def parsed(at: np.ndarray, pattern: str) -> np.ndarray:
            moments = pd.to_datetime(texts[at], format=pattern, errors="coerce", utc=True)
            return (moments.to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")

        days, labels = (
            np.full(len(labels), np.nan),
            pc.replace_substring_regex(labels, _MERIDIEM, r" \1M"),
        )
        iso = np.asarray(pc.match_substring_regex(labels, r"^\d{4}-\d\d?(-|$)"))
        texts = np.array(labels.to_pylist(), object)
        if self.has_date and iso.any():
            days[iso] = parsed(iso, "ISO8601")
        rest = np.flatnonzero(~iso)
        shapes = pc.replace_substring_regex(labels.take(rest), r"\d+", "9")
        shapes = np.array(pc.replace_substring_regex(shapes, "[A-Za-z]+", "a").to_pylist(), object)
        for shape, _ in Counter(shapes).most_common(_SHAPES):
            own = rest[shapes == shape]
            for pattern in _by_shape(self.day_first).get(shape, ()):
                if DateStyle(pattern).has_date == self.has_date and len(own):
                    days[own] = parsed(own, pattern)
                    own = own[np.isnan(days[own])]
        # A time of day is parsed onto a date. Equal times must still give equal numbers.
        return days if self.has_date else (days % 1 * 86400).round(3) / 86400

    def write(self, values: np.ndarray) -> list[str]:
        """The dates or times, rounded to a ``step``."""
        labels, half_month = [], 14 * ("%d" not in self.pattern and self.has_date)
        bounds = _RANGE if self.has_date else (0, 1 - self.step)
        steps = ((values + half_month).clip(*bounds) / self.step).round()
        for seconds in (steps * round(self.step * 86400)).tolist():
            moment = _EPOCH + timedelta(seconds=seconds)
            half = (
                self.meridiem.translate(str.maketrans("aA", "pP"))
                if moment.hour > 11
                else self.meridiem
            )
            label = moment.strftime(
                self.pattern.replace(" %p", half).replace("%Y", f"{moment.year:04}")
            )
            labels.append(label if self.padded else re.sub(r"(?<![\d:])0(?=\d\b(?!$))", "", label))
        return labels


def day_comes_first(labels: list[str]) -> bool | None:
    """Whether these dates start with the day. It is ``None`` if both orders fit as many."""
    day, month = ([_pattern(label, first) for label in labels] for first in (True, False))
    return None if day.count(None) == month.count(None) else day.count(None) < month.count(None)


def needs_order(style: DateStyle) -> bool:
    """Whether dates in this style could start with the day or with the month."""
    return style.pattern.startswith(_DAY_FIRST + _MONTH_FIRST)


def _pattern(label: str, day_first: bool) -> str | None:
    if not label[:20].strip("0123456789") or len(label) > 40:
        return None
    if iso := _ISO.match(label):
        clock = iso["clock"] and iso["clock"][0] + _CLOCKS[len(iso["clock"]) > 6]
        zone = re.search(r"Z$|[-+]\d\d:?\d\d$", iso["zone"] or "") if clock else None
        utc = "" if not zone else "Z" if zone[0] == "Z" else "+00:00"
        return f"%Y-%m{'-%d' * bool(iso['day'])}{clock or ''}{utc}"
    label = re.sub(_MERIDIEM, r" \1M", label)
    for pattern in _by_shape(day_first).get(_shape(label), ()):
        try:
            datetime.strptime(label, pattern)
        except ValueError:
            continue
        return pattern
    return None


@cache
def _by_shape(day_first: bool) -> dict[str, list[str]]:
    """The patterns that may fit a label, by its runs of digits and letters."""
    days = (*_CLEAR, *(_DAY_FIRST if day_first else _MONTH_FIRST))
    patterns: dict[str, list[str]] = {}
    for pattern in (*_CLOCKS, *days, *(f"{day} {clock}" for day in days for clock in _CLOCKS)):
        patterns.setdefault(_shape(_EPOCH.strftime(pattern)), []).append(pattern)
    return patterns


def _shape(label: str) -> str:
    return re.sub("[A-Za-z]+", "a", re.sub(r"\d+", "9", label))
