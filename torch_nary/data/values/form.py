"""``Form``: whether a column holds numbers, dates, times or text, and how it writes them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_nary.data.values.dates import DateStyle, day_comes_first, needs_order
from torch_nary.data.values.numbers import NumberStyle, decimal_mark

KINDS = (
    "label",
    "text",
    "number",
    "decimal-point",
    "decimal-comma",
    "date",
    "day-first",
    "month-first",
    "time",
)
"""What a user may say that a column holds."""

LITERAL = re.compile(r'^"\+?(.*)"(\^\^\S+)$')
"""A typed literal of RDF, such as ``"73.3"^^xsd:decimal``."""

SAMPLE = 200
"""The labels of a column that its form is judged by."""


@dataclass(frozen=True)
class Form:
    """The values of one column. A value is an entity with a coordinate; free text has none.

    Attributes:
        style: How the values are written, or ``None`` for free text.
        datatype: What follows them, such as ``^^xsd:date``, if they are typed literals.
    """

    style: NumberStyle | DateStyle | None = None
    datatype: str = ""

    @property
    def kind(self) -> str:
        """``"number"``, ``"date"``, ``"time"`` or ``"text"``."""
        if isinstance(self.style, DateStyle):
            return "date" if self.style.has_date else "time"
        return "number" if self.style else "text"

    @property
    def step(self) -> float:
        """The least difference between the coordinates of two written values."""
        return self.style.step if self.style else 0.0

    def read(self, labels: Sequence[str]) -> np.ndarray:
        """Each label's coordinate: the number, or the days since 1970 or midnight; or NaN."""
        if not self.style or not len(labels):
            return np.full(len(labels), np.nan)
        texts = pa.array(labels, pa.large_string())
        if pc.any(pc.starts_with(texts, '"')).as_py():
            texts = pc.replace_substring_regex(texts, LITERAL.pattern, r"\1")
        return self.style.read(texts) + 0.0  # So that −0 is 0.

    def write(self, values: np.ndarray) -> list[str]:
        """Labels for these coordinates."""
        assert self.style
        labels = self.style.write(np.asarray(values, float))
        return [f'"{label}"{self.datatype}' for label in labels] if self.datatype else labels

    def amount(self, difference: float) -> str:
        """A difference between coordinates, in words."""
        if isinstance(style := self.style, NumberStyle):
            digits = f"{difference:,.0f}" if difference >= 100 else f"{difference:.3g}"
            return f"{style.prefix}{digits}{style.suffix}"
        units = (("year", 365.25), ("day", 1), ("hour", 1 / 24), ("minute", 1 / 1440))
        name, size = next(
            (u for u in units if difference >= u[1] * (2 if u[1] > 1 else 0.999)), units[-1]
        )
        count = (
            f"{difference / size:.3g}" if difference < 100 * size else f"{difference / size:,.0f}"
        )
        return f"{count} {name}{'s' * (count != '1')}"

    def as_in(self, labels: Sequence[str], finer: bool = False) -> "Form":
        """The form of other labels of this kind, with this one's ways where they could be either.

        With ``finer``, it writes at least as many decimal places as this one.
        """
        style = self.style
        decimal = style.decimal if isinstance(style, NumberStyle) else "."
        day_first = style.day_first if isinstance(style, DateStyle) and needs_order(style) else None
        own = detect_form(sampled(labels), decimal, day_first) if style else None
        if not own or own.kind != self.kind:
            return self
        if finer and isinstance(own.style, NumberStyle) and isinstance(style, NumberStyle):
            return replace(own, style=replace(own.style, most=max(own.style.most, style.most)))
        return own

    def agrees_with(self, other: "Form") -> bool:
        """Whether a label that both can read means the same to both."""
        ways = ("decimal", "day_first")
        return all(
            getattr(self.style, way, None) == getattr(other.style, way, None) for way in ways
        )

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """The inverse of ``dataclasses.asdict``."""
        style = saved["style"]
        style = style and (DateStyle if "pattern" in style else NumberStyle)(**style)
        return cls(style, saved["datatype"])


def sampled(labels: Sequence[Any] | np.ndarray) -> list[Any]:
    """Up to ``SAMPLE`` of the labels, spread evenly."""
    return list(labels[:: len(labels) // SAMPLE + 1])


def detect_form(
    labels: list[str], decimal: str = ".", day_first: bool | None = None
) -> Form | None:
    """The form that reads the most of these labels, if it reads any.

    ``decimal`` and ``day_first`` settle what the labels leave open. With neither a day above 12 nor
    ``day_first``, dates such as ``1/2/2024`` have no form.
    """
    bare = unwrapped(labels)
    if not any(re.search(r"\d", label) for label in bare):
        return None
    datatypes = Counter(found[2] for found in map(LITERAL.match, labels) if found)
    datatype = datatypes.most_common(1)[0][0] if 2 * datatypes.total() > len(labels) else ""
    shown = day_comes_first(bare)
    dates = DateStyle.of(bare, bool(day_first if shown is None else shown))
    if dates and needs_order(dates) and shown is None and day_first is None:
        return None
    forms = [Form(style, datatype) for style in (dates, NumberStyle.of(bare, decimal)) if style]
    read = [np.isfinite(form.read(labels)).sum() for form in forms]
    return forms[int(np.argmax(read))] if any(read) else None


def conventions(columns: Sequence[list[str]]) -> tuple[str, bool | None]:
    """The decimal mark and the order of day and month that samples of a table's columns show."""
    bare = [unwrapped(labels) for labels in columns]
    marks, orders = set(map(decimal_mark, bare)) - {None}, set(map(day_comes_first, bare)) - {None}
    return "," if marks == {","} else ".", orders.pop() if len(orders) == 1 else None


def unwrapped(labels: list[str]) -> list[str]:
    """The labels without the quotes and types of literals."""
    return [LITERAL.sub(r"\1", label) for label in labels]


def calendar(days: np.ndarray, form: Form) -> list[np.ndarray]:
    """Where dates stand in the year and the week, and times in the day. Numbers have no parts."""
    parts = []
    if form.kind == "date":
        turn = 2 * np.pi * days / 365.2425
        parts += [np.sin(turn), np.cos(turn), (np.floor(days) + 3) % 7]  # From Monday.
    if form.kind == "date" and form.step < 1:
        parts.append(days % 1)
    return parts
