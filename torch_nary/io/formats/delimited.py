"""Text, cut at its delimiters."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from torch_nary.data.ragged import pointers
from torch_nary.io.formats.rows import Grid
from torch_nary.io.formats.text import Text

_HOLE = "\0"  # Stands in for a quoted cell. No text has it.
_INSIDE = '(?:[^"]|"")*'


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
    if delimiter == "\t" and _is_rectangular(text.content):
        grid = _cut(text, text.content, delimiter)
    else:
        grid = _cut_around_quotes(text, delimiter)

    cells = pc.dictionary_encode(grid.cells)
    # `"Red" Adair` is a label, but `"Adair, Red` has lost a quote.
    unclosed = pc.match_substring_regex(cells.dictionary, f'^ *"{_INSIDE}$')
    if delimiter != "\t" and unclosed.true_count:
        first = pc.index(unclosed.take(cells.indices), True).as_py()
        row = np.searchsorted(grid.length.cumsum(), first, side="right")
        raise text.error(int(grid.line[row]), "a quoted cell is malformed")
    whole = f'^ *"({_INSIDE})" *$'
    inside = pc.replace_substring(
        pc.replace_substring_regex(cells.dictionary, whole, r"\1"), '""', '"'
    )
    labels = pc.if_else(pc.match_substring_regex(cells.dictionary, whole), inside, cells.dictionary)
    return grid._replace(cells=pa.DictionaryArray.from_arrays(cells.indices, labels))


def _cut_around_quotes(text: Text, delimiter: str) -> Grid:
    """Keeps in one piece each quoted cell that holds a delimiter or a line break."""
    edge, pad = re.escape(delimiter) + r"\n", "" if delimiter == " " else " *+"
    start, rest = rf'[^"{edge}]*+(?:""[^"{edge}]*+)*+', '[^"]*+(?:""[^"]*+)*+'
    cell = rf'([{edge}]){pad}("{start}[{edge}]{rest}"){pad}(?![^{edge}])'
    parts = re.split(cell, "\n" + text.content)
    held = pa.array(parts[2::3], pa.large_string())
    parts[2::3] = [_HOLE] * len(held)
    grid = _cut(text, "".join(parts)[1:], delimiter)
    if not len(held):
        return grid
    holes = pc.equal(grid.cells, _HOLE)
    breaks = pointers(pc.count_substring(held, "\n").to_numpy())
    above = np.searchsorted(np.flatnonzero(holes), pointers(grid.length)[:-1])
    cells = pc.replace_with_mask(grid.cells, holes, held)
    return Grid(text, grid.line + breaks[above], grid.length, cells)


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
