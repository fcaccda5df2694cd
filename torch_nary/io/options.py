"""The options of ``read``, and the checks on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

from torch_nary.data import KnowledgeBase, clean
from torch_nary.data.values import KINDS
from torch_nary.errors import InputError, unknown

LAYOUTS = ("table", "tuples", "statements", "records")
_FOR_ANY_LAYOUT = ("layout", "delimiter", "encoding", "like", "count_column", "kinds")


@dataclass(frozen=True)
class Options:
    """The options of :func:`torch_nary.read`. ``sheets`` to ``not_missing`` are for tables.

    Attributes:
        layout: One of ``LAYOUTS``. By default, what the file's name or content shows.
        delimiter: The character between the cells of a text file.
        encoding: That of a text file, if it is not UTF-8, UTF-16 or Windows-1252.
        like: Facts whose layout, bins, separators and other choices these should share.
        sheets: The sheets of a workbook to read. By default, the visible ones.
        header_row: The header's line or row, from 1.
        relation: The relation's name. By default the sheet's, the file's stem, or ``"table"``.
        relation_column: The column that names each row's relation.
        columns: The only columns to read. ``fit`` keeps them all.
        exclude: Columns not to read.
        keep: Columns that ``fit`` keeps, even if it cannot predict them.
        types: The entity type of some columns.
        multi: For some columns, the separator between the values of one cell.
        bins: For some columns of numbers, how many equally full bins to make, or their edges.
        missing: Labels that stand for an empty cell, beside ``N/A`` and the like.
        not_missing: Labels that are values, though they look like such markers.
        count_column: What holds each row's count or each fact's weight: a column's name, or in
            tuples and statements a field's position from 1, with -1 for the last.
        kinds: What some columns or roles hold, in place of what they seem to: ``"label"``,
            ``"text"``, ``"number"``, ``"date"`` or ``"time"``; or to settle how they are written,
            ``"decimal-point"``, ``"decimal-comma"``, ``"day-first"`` or ``"month-first"``.
            The name ``"*"`` stands for all others.
    """

    layout: str | None = None
    delimiter: str | None = None
    encoding: str | None = None
    like: KnowledgeBase | None = None
    sheets: Sequence[str] = ()
    header_row: int | None = None
    relation: str | None = None
    relation_column: str | None = None
    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    keep: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    multi: Mapping[str, str] = field(default_factory=dict)
    bins: Mapping[str, int | Sequence[float]] = field(default_factory=dict)
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    count_column: str | int | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.layout is not None and self.layout not in LAYOUTS:
            raise unknown("layout", self.layout, LAYOUTS)
        for kind in set(self.kinds.values()) - set(KINDS):
            raise unknown("kind", kind, KINDS)
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\n'):
            raise InputError(f"The delimiter must be one character, not {self.delimiter!r}.")
        if not all(self.multi.values()):
            raise InputError("multi= (--multi) needs a separator for each of its columns.")
        for label in set(self.missing) & set(self.not_missing):
            raise InputError(f"{label!r} is in both missing= and not_missing=.")
        if self.relation and self.relation_column:
            raise InputError("Give relation= or relation_column=, not both.")

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """From keyword arguments, with names cleaned as labels are. ``None`` means the default."""
        defaults = {option.name: option.default for option in fields(cls)}
        values = {name: value for name, value in given.items() if value is not None}
        for name, value in values.items():
            if name not in defaults:
                raise unknown("option", name, defaults)
            if isinstance(value, Mapping):
                values[name] = {clean(column): setting for column, setting in value.items()}
            elif defaults[name] == ():
                values[name] = [clean(v) for v in ([value] if isinstance(value, str) else value)]
            elif name in ("relation", "relation_column", "count_column"):
                values[name] = clean(value)
        return cls(**values)

    @property
    def known_layout(self) -> str | None:
        """The layout that is given, or else that of ``like``."""
        return self.layout or (self.like.vocabulary.layout if self.like else None)

    def reads(self, column: str) -> bool:
        """Whether ``columns`` and ``exclude`` leave this column in."""
        return column not in self.exclude and (not self.columns or column in self.columns)

    def for_tables(self) -> list[str]:
        """The given options that lines with no header cannot follow."""
        return [name for name, value in vars(self).items() if name not in _FOR_ANY_LAYOUT and value]
