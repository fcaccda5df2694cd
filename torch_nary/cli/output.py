"""Results on standard output, and remarks on standard error."""

import json
import math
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

_LISTED = 40  # The most rows of one kind in a summary.


def printable(text: str) -> str:
    """The text with control characters spelt out, so that a label cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def remark(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def show_lines(*lines: str) -> None:
    print(*map(printable, lines), sep="\n")


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=asdict))


def show_records(frame: "pd.DataFrame") -> None:
    """A JSON object per row, with ``null`` for what is missing."""
    show_json(frame.astype(object).where(frame.notna(), None).to_dict("records"))


def show_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A table whose first column is text, and whose others are numbers."""
    columns = [Column(Text(header[0]), overflow="fold")]
    columns += [Column(Text(name), justify="right", overflow="fold") for name in header[1:]]
    table = Table(
        *columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1)
    )
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)  # No pipe needs wrapping.


def show_metrics(metrics: "Metrics") -> None:
    """The figures as a whole, then for each grouping that is short and tells something."""
    rows = [("all", *metrics.values())]
    if baseline := metrics.baseline:
        rows.append(("counting alone", *(baseline[name] for name in metrics)))
    for grouping in ("position", "novelty", "arity", "role"):
        groups = metrics.by.get(grouping, {})
        if 1 < len(groups) <= 8 or "trained on" in groups:
            prefix = "arity " if grouping == "arity" else ""
            rows += [(prefix + name, *figures.values()) for name, figures in groups.items()]
    print(f"Ranks: {metrics.protocol}.")
    show_table(["", *metrics], rows)
    print(metrics.verdict)


def show_answers(answers: "pd.DataFrame") -> None:
    """The table, and then the best reason for each answer that has one."""
    figures = answers.drop(columns="evidence")
    show_table(list(figures.columns), figures.itertuples(index=False))
    for entity, reasons in zip(answers.entity, answers.evidence, strict=True):
        if reasons:
            first, *facts = reasons[0].lines()
            show_lines("", f"{entity} is {first}", *facts)


def show_doubts(doubts: "pd.DataFrame") -> None:
    """A paragraph per fact of an audit."""
    for row in doubts.to_dict("records"):
        doubt = f"  {row['role']}={row['entity']} has a probability of {row['probability']:.2g}"
        if not math.isnan(chance := row["likelier_probability"]):
            doubt += f". Likelier: {row['likelier']}, {chance:.2g}"
        because = (f"    {line}" for reason in row["evidence"] for line in reason.lines())
        show_lines(row["fact"], doubt + ".", *because, "")


def show_summary(summary: dict[str, Any]) -> None:
    """The counts, and then each role."""
    remark(*summary.pop("notes"))
    roles, unpredictable = summary.pop("by_role"), summary.pop("unpredictable")
    rows = []
    for name, value in summary.items():
        if not isinstance(value, dict):
            rows.append((name, value))
        elif len(value) <= _LISTED:
            rows += [(f"{name.replace('_', ' ')}: {key}", n) for key, n in value.items()]
    show_table(["", "found"], rows)
    print()
    listed = list(roles.items())[:_LISTED]
    show_table(["role", "type", "slots", "values"], [(name, *r.values()) for name, r in listed])
    if len(roles) > _LISTED:
        print(f"These are {_LISTED} of {len(roles):,} roles. --json has all roles and relations.")
    for name, kind in unpredictable.items():
        show_lines(f"The column {name} cannot be predicted: it holds {kind}.")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else printable(value)
