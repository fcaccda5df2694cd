"""How a table's cells became labels, kept so that later tables are read the same way."""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from torch_nary.data.values import Form
from torch_nary.errors import InputError, quoted

# A comma before exactly three digits may be a decimal mark or group thousands, so it is neither.
_NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*|\.\d+|\d++,(?!\d{3}$)\d+)(?:[eE][-+]?\d{1,2})?")
WHOLE = re.compile(r"(-?\d+)(?:[.,]00?)?")
"""A whole number, perhaps saved as ``7.0``."""


def as_number(label: str) -> float | None:
    """The number that a label spells, with a decimal point or comma."""
    return float(label.replace(",", ".")) if _NUMBER.fullmatch(label) else None


@dataclass(frozen=True)
class Schema:
    """The choices made for a knowledge base's tables. Columns go by name.

    Attributes:
        relation_column: The column that names each row's relation.
        multi: The separator of each column whose cells have several values.
        bins: The rising edges between the bins of each column of numbers.
        missing: The labels that stand for an empty cell.
        left_out: The columns that were not read, or that ``fit`` left out.
        keep: The columns that ``fit`` must not leave out.
        count_column: The column that says how many rows each row stands for.
        not_missing: The labels that never stand for an empty cell.
        markers_as_values: For each column, the markers such as ``NA`` that are values there, even
            if ``missing`` has them. With ``None``, as in older models, no marker is recognised.
        forms: How each column of numbers, dates, times or free text writes them. In a graph, they
            go by the name of the entities' type.
        text_model: The sentence model that gives labels their vectors, in place of n-grams.
        labels: For RDF, the name that is shown for an IRI.
    """

    relation_column: str | None = None
    multi: Mapping[str, str] = field(default_factory=dict)
    bins: Mapping[str, Sequence[float]] = field(default_factory=dict)
    missing: Sequence[str] = field(default_factory=list)
    left_out: Sequence[str] = field(default_factory=list)
    keep: Sequence[str] = field(default_factory=list)
    count_column: str | None = None
    not_missing: Sequence[str] = field(default_factory=list)
    markers_as_values: Mapping[str, Sequence[str]] | None = None
    forms: Mapping[str, Form] = field(default_factory=dict)
    text_model: str | None = None
    labels: Mapping[str, str] = field(default_factory=dict)

    def binned(self, column: str, labels: Sequence[str]) -> Sequence[str]:
        """Each label's bin, if the column has bins. A bin includes its lower edge."""
        if column not in self.bins:
            return labels
        edges = self.bins[column]
        shown = [f"{edge:.15g}" for edge in edges]
        names = [f"below {shown[0]}", *map(" to ".join, pairwise(shown)), f"{shown[-1]} and up"]
        return [
            label if label in names else names[bisect_right(edges, number_in(column, label))]
            for label in labels
        ]


def number_in(column: str, label: str) -> float:
    """The number in a cell that must have one."""
    if (number := as_number(label)) is None:
        raise InputError(
            f"The column {column!r} has bins, but {quoted(label)} is not clearly a number. Write "
            "it as 1234.5, or name it with missing= (--missing) if it stands for an empty cell."
        )
    return number
