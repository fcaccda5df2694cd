"""The ``ogb`` command."""

import json as jsonlib
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from torch_nary.cli.commands import Device, Json, app
from torch_nary.cli.output import remark, show_json
from torch_nary.cli.sources import pairs

Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="SETTING=VALUE", help="A setting, such as lr=0.001. Repeatable."),
]


@app.command()
def ogb(
    name: Annotated[str, Argument(help="ogbl-wikikg2 or ogbl-biokg.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where results and checkpoints go.")],
    model: Annotated[str, Option(help="The model's name.")] = "triplere-v2",
    seeds: Annotated[int, Option(help="How many runs, with the seeds from 0.")] = 10,
    steps: Annotated[int | None, Option(help="The steps of each run.")] = None,
    dim: Annotated[int | None, Option(help="The width of the vectors.")] = None,
    changes: Changes = None,
    root: Annotated[Path | None, Option(help="The folder that has OGB's data sets.")] = None,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Train and rank each seed, and write an OGB leaderboard submission. Resumes if stopped."""
    from torch_nary.leaderboard import run_ogb
    from torch_nary.leaderboard.form import as_markdown

    chosen: dict[str, Any] = settings(changes) | ({} if steps is None else {"steps": steps})
    form = run_ogb(name, model, out, seeds=seeds, dim=dim, root=root, device=device, **chosen)
    remark(f"Wrote {out / 'submission.md'}.")
    show_json(form) if json else print(as_markdown(form))


def settings(changes: list[str] | None) -> dict[str, Any]:
    """The values of ``--set``: numbers, ``true``, ``false`` and ``null`` as in JSON, or text."""
    chosen = {}
    for name, text in pairs("--set", changes):
        try:
            chosen[name.replace("-", "_")] = jsonlib.loads(text.lower())
        except ValueError:
            chosen[name.replace("-", "_")] = text
    return chosen
