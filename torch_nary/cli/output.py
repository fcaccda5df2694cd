"""Results on standard output, and remarks on standard error."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from torch_nary.errors import printable

if TYPE_CHECKING:
    import pandas as pd

    from torch_nary.evaluate import Metrics

_LISTED = 40  # The most rows of one kind in a summary.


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
        if grouping == "role" and metrics.columns:
            continue
        if 1 < len(groups) <= 8 or "trained on" in groups:
            prefix = "arity " if grouping == "arity" else ""
            rows += [(prefix + name, *figures.values()) for name, figures in groups.items()]
    print(f"Ranks: {metrics.protocol}.")
    show_table(["", *metrics], rows)
    show_lines(metrics.verdict, *metrics.in_words)


def check_out(out: Path | None, source: Path | None = None) -> None:
    """Refuses a file that :func:`deliver` could not write, before any work is done."""
    if out:
        from torch_nary.io.write import check_target

        check_target(source, out)


def deliver(
    frame: "pd.DataFrame",
    out: Path | None,
    json: bool,
    show: Callable[["pd.DataFrame"], None],
    name: str = "answers",
) -> None:
    """Prints a result, and writes it to ``out`` with its best reason as text."""
    if out:
        from torch_nary.io.write import write_frame

        best = (
            {"evidence": [_best(why) for why in frame["evidence"]]} if "evidence" in frame else {}
        )
        write_frame(out, frame.assign(**best), name)
    show_records(frame) if json else show(frame)


def show_answers(answers: "pd.DataFrame") -> None:
    """The table, and then the best reason for each answer that has one."""
    figures = answers.drop(columns="evidence", errors="ignore")
    show_table(list(figures.columns), figures.itertuples(index=False))
    if "evidence" in answers and (reasons := list(filter(None, map(_best, answers["evidence"])))):
        show_lines("", *reasons)
    if isinstance(answers.attrs.get("median"), str):
        show_lines("Median: {median}. The 80% interval: {low} to {high}.".format_map(answers.attrs))
    if isinstance(unseen := answers.attrs.get("unseen"), float):
        print(f"A value that no row has yet: {unseen:.3f}")


def show_facts(facts: "pd.DataFrame") -> None:
    """A line for each discovered fact, and one for its best reason."""
    for row in facts.to_dict("records"):
        relation, chance, why = (row.pop(name) for name in ("relation", "probability", "evidence"))
        held = ((role, v if isinstance(v, list) else [v]) for role, v in row.items())
        slots = (f"{role}={x}" for role, labels in held for x in labels if isinstance(x, str))
        show_lines(f"{chance:.3f} {relation}({', '.join(slots)})", *(f"      {r}" for r in why[:1]))


def _best(reasons: Sequence[Any]) -> str:
    """The first reason. That of a known answer is shown with its fact."""
    from torch_nary.evidence import in_words

    if not reasons or isinstance(reasons, str):
        return str(reasons or "")
    return str(best) if (best := reasons[0]).cases else f"{best}: {in_words(best.facts[0])}"


def show_doubts(doubts: "pd.DataFrame") -> None:
    """A paragraph per fact of an audit."""
    for row in doubts.to_dict("records"):
        doubt = f"  {row['role']}={row['entity']} has a probability of {row['probability']:.2g}"
        if not math.isnan(chance := row["likelier_probability"]):
            doubt += f". Likelier: {row['likelier']}, {chance:.2g}"
        because = [f"    {_best(row['evidence'])}"] if row["evidence"] else []
        show_lines(row["fact"], doubt + ".", *because, "")


def show_cells(doubts: "pd.DataFrame") -> None:
    """A line for each doubted cell of a table, and one for its reason."""
    from torch_nary.errors import quoted

    for cell in doubts.to_dict("records"):
        place = f"{cell['sheet']}, row" if "sheet" in cell else "Row"
        value = quoted(cell["value"]) if cell["value"] else "the empty cell"
        mend = f" It should be {quoted(cell['suggestion'])}." if cell["suggestion"] else ""
        show_lines(
            f"{place} {cell['row']}, {cell['column']}: {value} is wrong with a probability of "
            f"{cell['error_probability']:.2f}.{mend}",
            f"    {cell['evidence']}",
        )


def show_summary(summary: dict[str, Any]) -> None:
    """The counts, and then each role."""
    remark(*summary.pop("notes"))
    roles, unpredictable = summary.pop("by_role"), summary.pop("unpredictable")
    rows, joins = [], summary.pop("joins")
    for name, value in summary.items():
        if not isinstance(value, dict):
            rows.append((name, value))
        elif len(value) <= _LISTED:
            rows += [(f"{name.replace('_', ' ')}: {key}", n) for key, n in value.items()]
    show_table(["", "found"], rows)
    print()
    listed = list(roles.items())[:_LISTED]
    show_table(
        ["role", "type", "kind", "slots", "values"], [(name, *r.values()) for name, r in listed]
    )
    if len(roles) > _LISTED:
        print(f"These are {_LISTED} of {len(roles):,} roles. --json has all roles and relations.")
    for name, kind in unpredictable.items():
        show_lines(f"The column {name} cannot be predicted: it holds {kind}.")
    for join in joins:
        show_lines(
            "{column} seems to refer to {key}. Join them with --type {option}".format(**join)
        )


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}" if abs(value) >= 100 else f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else printable(str(value))
