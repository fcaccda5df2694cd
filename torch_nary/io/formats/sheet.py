"""A table as it was saved, for writing it again with nothing changed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from torch_nary.io.formats.text import Text

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Sheet:
    """Every cell of a table, used or not.

    Attributes:
        name: The sheet's name, or the file's stem.
        body: The rows below the header, empty ones too, with the header's cells as its columns.
        above: The rows above the header.
        source: The text or the workbook that it is from, if either.
        delimiter: That of the text.
        index: The columns that were a DataFrame's index.
        changed: The cells of ``body`` that are not the source's, as rows by column position.
    """

    name: str
    body: "pd.DataFrame"
    above: list[list[Any]] = field(default_factory=list)
    source: Text | Path | None = None
    delimiter: str | None = None
    index: list[Any] = field(default_factory=list)
    changed: dict[int, list[int]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        name: str,
        rows: list[list[Any]],
        top: int,
        source: Text | Path,
        delimiter: str | None = None,
    ) -> Self:
        """From all rows, of which ``top`` is the header."""
        import pandas as pd

        width = max(map(len, rows[top:]))
        header, *body = (row + [""] * (width - len(row)) for row in rows[top:])
        frame = pd.DataFrame(body, columns=header, dtype=object)
        return cls(name, frame, rows[:top], source, delimiter)
