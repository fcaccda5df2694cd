"""Results on standard output, and remarks on standard error."""

import json
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

if TYPE_CHECKING:
    import pandas as pd

    from torch_nary.evaluate import Metrics


def printable(text: str) -> str:
    """The text with control characters spelt out, so that a label cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def remark(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=asdict))


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A table whose first column is text, and whose others are numbers."""
    columns = [Column(Text(header[0]), overflow="fold")]
    columns += [Column(Text(name), justify="right", no_wrap=True) for name in header[1:]]
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1)
    )
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console().print(table)


def show_metrics(metrics: "Metrics") -> None:
    """The figures as a whole, then for each grouping that is short and tells something."""
    rows = [("all", *metrics.values())]
    for grouping in ("position", "novelty", "arity", "role"):
        groups = metrics.by.get(grouping, {})
        if 1 < len(groups) <= 8 or "trained on" in groups:
            prefix = "arity " if grouping == "arity" else ""
            rows += [(prefix + name, *figures.values()) for name, figures in groups.items()]
    print(f"Ranks: {metrics.protocol}.")
    show_table(["", *metrics], rows)


def show_answers(answers: "pd.DataFrame") -> None:
    """The table, and then the best reason for each answer that has one."""
    figures = answers.drop(columns="evidence")
    show_table(list(figures.columns), figures.itertuples(index=False))
    for entity, reasons in zip(answers.entity, answers.evidence, strict=True):
        if reasons:
            first, *facts = reasons[0].lines()
            print("", *map(printable, (f"{entity} is {first}", *facts)), sep="\n")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else printable(value)
