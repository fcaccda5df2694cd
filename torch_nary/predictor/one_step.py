"""``complete``: fitting on a table and filling it, in one step."""

import os
from collections.abc import Iterable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch_nary.errors import InputError
from torch_nary.io import Options, read
from torch_nary.io.sources import open_source
from torch_nary.predictor.fitting import fit

if TYPE_CHECKING:
    import pandas as pd

    from torch_nary.io.sources import Source
    from torch_nary.tasks.complete import Completion


def complete(
    table: "Source",
    *,
    fill: str | Iterable[str] | None = None,
    min_probability: float = 0.0,
    **options: Any,
) -> "pd.DataFrame":
    """Fits the default model on all rows of a table, and gives a copy with its empty cells filled.

    Args:
        table: A DataFrame or a file.
        fill: The columns to fill. By default, all but those that are mostly empty.
        min_probability: A cell whose best answer is less likely stays empty.
        **options: Those of :func:`torch_nary.read`, and those of :func:`torch_nary.fit`.
    """
    return fit_and_complete(table, None, fill, min_probability, options).to_frame()


def fit_and_complete(
    table: "Source",
    out: str | os.PathLike[str] | None,
    fill: str | Iterable[str] | None,
    min_probability: float,
    options: dict[str, Any],
) -> "Completion":
    """The same, written to ``out`` if that is given. Mistakes are refused before the fit."""
    from torch_nary.io.write import check_target
    from torch_nary.tasks import complete as task

    reading: dict[str, Any] = {
        f.name: options.pop(f.name) for f in fields(Options) if f.name in options
    }
    if out is not None:
        check_target(table, out := Path(out).expanduser())
    reading["layout"] = reading.get("layout") or "table"
    if not isinstance(table, str | os.PathLike):
        open_source(table, Options(layout="table"))  # Refuses several tables.
    kb = read(table, **reading)
    if out is None and kb.num_relations > 1 and not kb.vocabulary.schema.relation_column:
        raise InputError(
            f"Choose one of {', '.join(map(repr, kb.vocabulary.relations))} with sheets=, "
            "or complete them all with predictor.complete_file."
        )
    names = task.check_request(kb.vocabulary, fill, min_probability)
    if names:  # A column that is asked for is not left out.
        schema = replace(kb.vocabulary.schema, keep=[*kb.vocabulary.schema.keep, *names])
        kb = kb.with_vocabulary(replace(kb.vocabulary, schema=schema))
    predictor = fit(kb, **options)
    own = {name: value for name, value in reading.items() if name in task.FILE_OPTIONS}
    done = task.complete(table, predictor.context, names, min_probability, own, out)
    done.notes[:] = dict.fromkeys([*kb.notes, *done.notes])
    return done
