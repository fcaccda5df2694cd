"""A command's SOURCE, and the readers' options that go with it."""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import torch_nary as tn
from torch_nary.errors import InputError

if TYPE_CHECKING:
    from torch_nary.data import KnowledgeBase

Command = Callable[..., None]


def _one(flag: str, metavar: str, text: str, kind: Any = str) -> Any:
    return Annotated[kind | None, Option(flag, metavar=metavar, help=text)]


def _many(flag: str, metavar: str, text: str) -> Any:
    return _one(flag, metavar, f"{text} Repeatable.", list[str])


FILE_OPTIONS = {
    "relation": _one("--relation", "NAME", "A table's relation. By default, its sheet or file."),
    "sheets": _many("--sheet", "NAME", "A sheet to read. By default, all."),
    "header_row": _one("--header-row", "N", "The header's line, from 1.", int),
    "delimiter": _one("--delimiter", "CHAR", "What stands between cells. Detected by default."),
    "encoding": _one("--encoding", "NAME", "If not UTF-8, UTF-16 or Windows-1252."),
}
READ_OPTIONS = {
    "layout": _one("--layout", "NAME", "table, tuples, statements or records."),
    **FILE_OPTIONS,
    "relation_column": _one("--relation-column", "COLUMN", "It names each row's relation."),
    "count_column": _one(
        "--count-column", "COLUMN", "It has each row's count. Without a header: 1, 2, ... or -1."
    ),
    "columns": _many("--column", "COLUMN", "A column to read. By default, all."),
    "exclude": _many("--exclude", "COLUMN", "A column not to read."),
    "keep": _many("--keep", "COLUMN", "A column to keep even if it cannot be predicted."),
    "types": _many("--type", "COLUMN=TYPE", "A column's type."),
    "kinds": _many("--kind", "COLUMN=KIND", "label, text, number, date, time, day-first, ..."),
    "multi": _many("--multi", "COLUMN=MARK", "What separates the values in a column's cells."),
    "bins": _many("--bins", "COLUMN=N", "Bins for numbers: how many, or edges such as 18,65."),
    "missing": _many("--missing", "LABEL", "A label that stands for an empty cell."),
    "not_missing": _many("--not-missing", "LABEL", "A label such as N/A that is a value."),
}


def taking(options: dict[str, Any]) -> Callable[[Command], Command]:
    """Gives a command these options, which reach its ``**reading`` as the readers take them."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            given = {name: v for name in options if (v := arguments.pop(name)) not in (None, [])}
            command(**arguments, **{name: _parsed(name, value) for name, value in given.items()})

        *own, _ = inspect.signature(command).parameters.values()
        more = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            for name, kind in options.items()
        ]
        vars(run)["__signature__"] = inspect.Signature([*own, *more])
        run.__annotations__ = {p.name: p.annotation for p in (*own, *more)}
        return run

    return decorate


def pairs(option: str, values: list[str] | None) -> list[tuple[str, str]]:
    """The two sides of each ``NAME=VALUE``."""
    parts = [value.partition("=") for value in values or []]
    for name, equals, _ in parts:
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE, not {name!r}.")
    return [(name, value) for name, _, value in parts]


def open_sources(sources: list[str], **reading: Any) -> "list[KnowledgeBase]":
    """The facts of some files, or else the train, valid and test of a folder or a benchmark."""
    first = Path(sources[0]).expanduser()
    if len(sources) > 1 or first.is_file():
        return [tn.read(sources, **reading)]
    if first.suffix and not first.exists():
        raise InputError(f"There is no file or folder {sources[0]}.")
    return list(tn.datasets.load(sources[0], **reading))


def _parsed(name: str, value: Any) -> Any:
    if name in ("types", "kinds", "multi"):
        return dict(pairs(f"--{name.removesuffix('s')}", value))
    if name == "bins":
        return {column: _bins(text) for column, text in pairs("--bins", value)}
    return "\t" if (name, value) == ("delimiter", r"\t") else value


def _bins(text: str) -> int | list[float]:
    try:
        return int(text) if text.isdigit() else [float(e) for e in text.rstrip(",").split(",")]
    except ValueError:
        raise InputError(f"--bins takes a count or edges such as 18,65, not {text!r}.") from None


def settings(changes: list[str] | None) -> dict[str, Any]:
    """The values of ``--set``: numbers, ``true``, ``false`` and ``null`` as in JSON, or text."""
    chosen = {}
    for name, text in pairs("--set", changes):
        try:
            chosen[name.replace("-", "_")] = json.loads(text.lower())
        except ValueError:
            chosen[name.replace("-", "_")] = text
    for name in chosen.keys() & inspect.signature(tn.fit).parameters.keys() - {"epochs"}:
        raise InputError(f"{name} is no setting. Give it as --{name}, if the command has that.")
    return chosen
