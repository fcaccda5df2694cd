"""Reading delimited text, such as CSV, as rows of cells."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from torch_nary.data.ragged import pointers
from torch_nary.io.formats.rows import Grid, Matrix, Rows, encode
from torch_nary.io.formats.text import Text

if TYPE_CHECKING:
    from torch_nary.io.formats.sheet import Sheet

GUARDED = r"(?s)^'('*\s*[-=+@](?:.*[^'])?)$"
"""A cell whose first apostrophe keeps a spreadsheet from running it, and opens no quotation."""

_HOLE = "\0"  # Stands in for a quoted cell. No text has it.
_INSIDE = '(?:[^"]|"")*'
_COMMENTS = re.compile(r"(?:sep=(.)\n|# .*\n)+")  # Excel takes the delimiter from `sep=;`.
_WIDEST = 1000  # Columns. Beyond, Arrow's cost for each outweighs its speed.


@dataclass(frozen=True)
class Delimited:
    """Text with a row per line.

    Attributes:
        text: The file, with its ``comments`` made empty lines.
        delimiter: What stands between cells. A space stands for any white space.
        quoted: Whether a cell that is wholly in quotes loses them, and may hold anything. Other
            quotes are their label's own. CSV libraries would drop these, or refuse the file.
        comments: The opening lines that hold no cells.
    """

    text: Text
    delimiter: str
    quoted: bool
    comments: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, text: Text, delimiter: str | None, otherwise: str, table: bool, comments: bool
    ) -> Self:
        """Finds the delimiter, which is ``otherwise`` if none shows, and the ``comments``."""
        found = _COMMENTS.match(text.content) if comments else None
        skipped = found[0].split("\n")[:-1] if found else []
        rest = text.content[found.end() :] if found else text.content
        delimiter = delimiter or (found and found[1]) or _find_delimiter(rest, otherwise)
        if skipped and _is_header(skipped[-1], rest.partition("\n")[0], delimiter, table):
            rest = f"{skipped.pop()}\n{rest}"
        # Between tabs or spaces, a list of facts may hold RDF literals, whose quotes are their own.
        quoted = table or delimiter in ",;" or (rest.startswith('"') and f'"{delimiter}"' in rest)
        return cls(
            replace(text, content="\n" * len(skipped) + rest), delimiter, quoted, (*skipped,)
        )

    @cached_property
    def saved(self) -> Grid:
        """The cells exactly as they were saved, with their quotes."""
        content = self.text.content
        # Tab-separated files are often written with no quoting. If every line has all of its cells,
        # two stray quotes must not make one cell of what lies between them.
        if '"' in content and not (self.delimiter == "\t" and _is_rectangular(content)):
            return _cut_around_quotes(self.text, self.delimiter, across_lines=self.quoted)
        return _cut(self.text, content, self.delimiter)

    @cached_property
    def grid(self) -> Grid:
        """The cells without their quotes."""
        if not self.quoted or '"' not in self.text.content:
            return self.saved
        cells = pc.dictionary_encode(self.saved.cells)
        # `"Red" Adair` is a label, but `"Adair, Red` has lost a quote.
        unclosed = pc.match_substring_regex(cells.dictionary, f'^ *"{_INSIDE}$')
        if self.delimiter != "\t" and unclosed.true_count:
            first = pc.index(unclosed.take(cells.indices), True).as_py()
            row = np.searchsorted(self.saved.length.cumsum(), first, side="right")
            raise self.text.error(int(self.saved.line[row]), "a quoted cell is malformed")
        whole = f'^ *"({_INSIDE})" *$'
        inside = pc.replace_substring_regex(cells.dictionary, whole, r"\1")
        is_whole = pc.match_substring_regex(cells.dictionary, whole)
        labels = pc.if_else(is_whole, pc.replace_substring(inside, '""', '"'), cells.dictionary)
        return self.saved._replace(cells=pa.DictionaryArray.from_arrays(cells.indices, labels))

    @cached_property
    def rows(self) -> Rows:
        """The cells as labels, in rows of any length."""
        return Rows.of(self.grid._replace(cells=self._unguarded(self.grid.cells)))

    def matrix(self) -> Matrix:
        """The cells as labels, in rows of one length."""
        matrix = self.regular_matrix()
        return self.rows.matrix() if matrix is None else matrix

    def regular_matrix(self) -> Matrix | None:
        """The same by Arrow's faster reader, if all rows are full and all quotes are CSV's."""
        content, mark = self.text.content, self.delimiter
        width = content.count(mark, 0, max(content.find("\n"), 0)) + 1
        if mark not in ",;|\t" or not 1 < width <= _WIDEST or content.startswith("\ufeff"):
            return None
        data, plain = content.encode(), '"' not in content
        cell = f'(?:"{_INSIDE}"|[^"{mark}\n]*)'
        regular = f"^{cell}(?:[{mark}\n]{cell})*$"
        if not plain and (mark == "\t" or not pc.match_substring_regex(data, regular).as_py()):
            return None
        kind = pa.dictionary(pa.int32(), pa.large_string())
        try:
            table = csv.read_csv(
                pa.BufferReader(data),
                csv.ReadOptions(autogenerate_column_names=True, block_size=1 << 24),
                csv.ParseOptions(
                    delimiter=mark, newlines_in_values=not plain, ignore_empty_lines=False
                ),
                csv.ConvertOptions(column_types={f"f{j}": kind for j in range(width)}),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_columns > width:
            return None
        columns = [column.combine_chunks() for column in table.unify_dictionaries().columns]
        codes, labels = encode(self._unguarded(pa.concat_arrays([c.dictionary for c in columns])))
        code, lines = np.empty(table.shape, np.int64, "F"), np.ones(len(table), np.int64)
        starts = pointers(np.array([len(column.dictionary) for column in columns]))
        for j, column in enumerate(columns):
            code[:, j] = codes[starts[j] :][index := column.indices.to_numpy()]
            if (
                not plain
                and (breaks := pc.count_substring(column.dictionary, "\n").to_numpy()).any()
            ):
                lines += breaks[index]
        return Matrix.of(self.text, np.arange(len(code)), pointers(lines)[:-1] + 1, code, labels)

    def sheet(self, name: str, top: int) -> "Sheet":
        """All cells, of which row ``top`` is the header."""
        from torch_nary.io.formats.sheet import Sheet

        rows = self.grid.to_lists()
        rows[: len(self.comments)] = [line.split(self.delimiter) for line in self.comments]
        cells = np.full((len(rows) - top, max(map(len, rows[top:]))), "", object)
        for i, row in enumerate(rows[top:]):
            cells[i, : len(row)] = row
        return Sheet.of(name, rows[:top], cells, self)

    @cached_property
    def guarded(self) -> list[str]:
        """The cells that lose their first apostrophe."""
        if not re.search(r"'\s*[-=+@]", self.text.content):
            return []
        cells = self.grid.cells.cast(pa.large_string())
        return cells.filter(pc.match_substring_regex(cells, GUARDED)).to_pylist()

    def _unguarded(self, cells: pa.Array) -> pa.Array:
        if not self.guarded:
            return cells
        cells = pc.dictionary_encode(cells)
        labels = pc.replace_substring_regex(cells.dictionary, GUARDED, r"\1")
        return pa.DictionaryArray.from_arrays(cells.indices, labels)


def _find_delimiter(content: str, otherwise: str) -> str:
    """The delimiter that most lines have. Sniffers need lines of equal length; facts have none."""
    end = content.find("\n", 1 << 16)
    sample = content[:end] if end > 0 else content
    unquoted = re.sub(r'(?<![^\t|;, \n])"[^"]*+(?:""[^"]*+)*+"', "x", sample)
    lines = [line for line in unquoted.split("\n") if line.strip()]
    # One that is in the cells of a column, and so not in the header, is on fewer lines.
    count = {mark: sum(mark in line for line in lines) for mark in "\t|;,"}
    best = max(count, key=count.__getitem__)
    return best if 2 * count[best] >= len(lines) else otherwise


def _is_header(comment: str, below: str, delimiter: str, table: bool) -> bool:
    """Whether a line such as ``# of seats,city`` names the cells of the line below it."""
    names, cells = comment.split(delimiter), re.sub('"[^"]*"', "", below).split(delimiter)
    prose = f"{delimiter} " in comment and f"{delimiter} " not in below
    fits = delimiter != " " and 1 < len(names) == len(cells) and all(names[:2]) and not prose
    worded = all(re.search(r"[^\W\d]", name) for name in names if name)  # Unlike `# Saved,2020`.
    return fits and comment.lower().startswith("# " if table and worded else "# of ")


def _cut_around_quotes(text: Text, delimiter: str, across_lines: bool) -> Grid:
    """Keeps in one piece each quoted cell that holds a delimiter or, if allowed, a line break."""
    edge, pad = re.escape(delimiter) + r"\n", "" if delimiter == " " else " *+"
    inner, other = (edge, '[^"]') if across_lines else (re.escape(delimiter), r'[^"\n]')
    start, rest = rf'[^"{edge}]*+(?:""[^"{edge}]*+)*+', f'{other}*+(?:""{other}*+)*+'
    cell = rf'([{edge}])({pad}"{start}[{inner}]{rest}"{pad})(?![^{edge}])'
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
    """Whether the lines below any title have as many tabs, and not all cells are in quotes."""
    if content.startswith('"') and '"\t"' in content:
        return False
    tabs = [line.count("\t") for line in content.split("\n") if line]
    return len(set(tabs[next((i for i, n in enumerate(tabs) if n), 0) :])) == 1
