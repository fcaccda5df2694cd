"""Text, cut at its delimiters."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_nary.data.ragged import pointers
from torch_nary.io.rows import Grid
from torch_nary.io.text import Text

_HOLE = "\0"  # Stands in for a quoted cell. No text has it.


def find_delimiter(text: Text, otherwise: str) -> str:
    """The delimiter that most lines have. Sniffers need lines of equal length; facts have none."""
    end = text.content.find("\n", 1 << 16)
    sample = text.content[:end] if end > 0 else text.content
    unquoted = re.sub(r'(?<![^\t|;, \n])"[^"]*+(?:""[^"]*+)*+"', "x", sample)
    lines = [line for line in unquoted.split("\n") if line.strip()]
    # One that is in the cells of a column, and so not in the header, is on fewer lines.
    count = {mark: sum(mark in line for line in lines) for mark in "\t|;,"}
    best = max(count, key=count.__getitem__)
    return best if 2 * count[best] >= len(lines) else otherwise


def split(text: Text, delimiter: str, quoted: bool) -> Grid:
    """Cuts at ``delimiter``, where a space stands for any white space.

    With ``quoted``, a cell that is wholly in quotes loses them and may hold anything. Other quotes
    are their label's own. The ``csv`` module would drop these, or refuse the file.
    """
    if not quoted or '"' not in text.content:
        return _cut(text, text.content, delimiter)
    # Tab-separated files are often written with no quoting. If every line has all of its cells,
    # two stray quotes must not make one cell of what lies between them.
    whole_lines = delimiter == "\t" and _is_rectangular(text.content)
    inner = r'[^"\t\n]*+' if whole_lines else r'[^"]*+'
    edge, pad = rf"[{re.escape(delimiter)}\n]", "" if delimiter == " " else " *+"
    cell = rf'({edge}){pad}"({inner}(?:""{inner})*+)"{pad}(?={edge}|\Z)'
    parts = re.split(cell, "\n" + text.content)
    inside = pa.array(parts[2::3], pa.large_string())
    parts[2::3] = [_HOLE] * len(inside)
    rest = "".join(parts)[1:]
    grid = _cut(text, rest, delimiter)

    holes = pc.equal(grid.cells, _HOLE)
    cells = pc.replace_with_mask(grid.cells, holes, pc.replace_substring(inside, '""', '"'))
    start = pointers(grid.length)[:-1]
    line = grid.line + pointers(pc.count_substring(cells, "\n").to_numpy())[start]
    if delimiter != "\t" and '"' in rest:
        # `"Red" Adair` is a label, but `"Adair, Red` has lost a quote.
        unclosed = pc.match_substring_regex(grid.cells, r'^ *"([^"]|"")*$')
        if (first := pc.index(unclosed, True).as_py()) >= 0:
            row = np.searchsorted(start, first, side="right") - 1
            raise text.error(int(line[row]), "a quoted cell is malformed")
    return Grid(text, line, grid.length, cells)


def _cut(text: Text, content: str, delimiter: str) -> Grid:
    content = content.removesuffix("\n")
    lines = pc.split_pattern(pa.array([content], pa.large_string()), "\n").flatten()
    if delimiter == " ":
        fields = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        fields = pc.split_pattern(lines, delimiter)
    length = pc.list_value_length(fields).to_numpy().astype(np.int64)
    return Grid(text, np.arange(1, len(lines) + 1), length, fields.flatten())


def _is_rectangular(content: str) -> bool:
    tabs = [line.count("\t") for line in content.split("\n") if line]
    return len(set(tabs[next((i for i, n in enumerate(tabs) if n), 0) :])) == 1  # Below a title.
