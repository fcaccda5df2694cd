"""Lines with no header as facts, in the tuples or the statements layout."""

from dataclasses import replace

import numpy as np

from torch_nary.data import KnowledgeBase
from torch_nary.io.counts import take_counts
from torch_nary.io.layout import detect_layout
from torch_nary.io.rows import Rows
from torch_nary.io.statements import read_statements
from torch_nary.io.tuples import read_tuples


def read_lines(rows: Rows, layout: str | None, count_column: str | int | None) -> KnowledgeBase:
    """A fact per line. Without a ``layout``, it is the one that clearly fits."""
    count, notes = np.ones(len(rows)), list[str]()
    if count_column is not None:
        rows, count, notes = take_counts(rows, count_column)
    if layout is None:
        layout = detect_layout(rows)
        notes.insert(0, f"Read {rows.origin.name} in the {layout} layout.")
    kb = read_tuples(rows) if layout == "tuples" else read_statements(rows)
    return replace(kb, notes=tuple(notes), count=count)
