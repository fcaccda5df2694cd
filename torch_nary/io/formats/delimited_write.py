"""Writing delimited text, such as CSV, in which no new cell is a formula to a spreadsheet."""

import re
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

from torch_nary.data.schema import as_number
from torch_nary.io.formats.delimited import GUARDED, Delimited
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.values import as_one_text

_AMOUNT = re.compile(r"-[$€£¥]?\d[\d.,]* ?[%$€£¥]?")  # A spreadsheet reads it as a number.
_BREAK = "\0"  # Stands in for a new cell's line break while the file's own ones are restored.


def as_delimited(sheet: Sheet, suffix: str) -> bytes:
    """A sheet as text. Cells that came from such a file stay as they were."""
    source, delimiter = sheet.source, "," if suffix == ".csv" else "\t"
    if not isinstance(source, Delimited):
        texts = [[_guarded(cell) for cell in row] for row in sheet.rows()]
        always = delimiter == "\t" and _has_breaks(texts)
        rows = ([_quoted(text, delimiter, always) for text in row] for row in texts)
        return "".join((delimiter.join(row) or '""') + "\n" for row in rows).encode()

    if suffix != ".tsv" and not source.delimiter.isspace():
        delimiter = source.delimiter
    if delimiter == source.delimiter:
        cells = source.saved.to_lists()
    else:
        cells = [[_quoted(cell, delimiter) for cell in row] for row in source.grid.to_lists()]
    for i, line in enumerate(source.comments):
        cells[i] = [line if line.startswith("#") else f"sep={delimiter}"]
    for row in cells[len(sheet.above) :]:
        row += [""] * (sheet.body.shape[1] - len(row)) if row != [""] else []
    for i, j, value in sheet.changes():
        cells[i][j] = _quoted(_guarded(value), delimiter).replace("\n", _BREAK)
    text = source.text
    content = "\n".join(map(delimiter.join, cells)) + ("\n" if text.content.endswith("\n") else "")
    *lines, last = content.split("\n")
    content = "".join(map("".join, zip(lines, cycle(text.newlines)))) + last
    return content.replace(_BREAK, "\n").encode("utf-8-sig" if text.marked else "utf-8")


def as_lines(rows: Iterable[Sequence[str]]) -> bytes:
    """Rows of any length between tabs. Cells are in quotes only if some cannot do without."""
    cells = [[_guarded(cell) for cell in row] for row in rows]
    # A spreadsheet would take a label's own quotes off, and run what they hold.
    runs = any(re.match(r'"\s*[-=+@]', cell) for row in cells for cell in row if cell[:1] == '"')
    if runs or _has_breaks(cells) or cells[0][0].startswith(('"', "# ")):
        cells = [[_quoted(cell, "\t", always=True) for cell in row] for row in cells]
    return "".join("\t".join(row) + "\n" for row in cells).encode()


def _guarded(value: Any) -> str:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    text = as_one_text(value).replace("\r\n", "\n").replace("\r", "\n")
    if not text.lstrip().startswith(("=", "+", "-", "@", "'")) or len(text) == 1:
        return text
    guarded = f"'{text} " if text.endswith("'") else f"'{text}"  # Readers trim the space.
    harmless = as_number(text.strip()) is not None or _AMOUNT.fullmatch(text)
    return guarded if re.match(GUARDED, guarded) and not harmless else text


def _has_breaks(rows: list[list[str]]) -> bool:
    """Quotes between tabs may be a label's own, so a tab or line break needs all cells quoted."""
    return any("\t" in text or "\n" in text for text in map("".join, rows))


def _quoted(text: str, delimiter: str, always: bool = False) -> str:
    if always or delimiter in text or '"' in text or "\n" in text:
        return '"' + text.replace('"', '""') + '"'
    return text
