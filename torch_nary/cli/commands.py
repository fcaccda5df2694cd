"""The commands. Each imports what it needs when it runs, so that ``--help`` is quick."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import torch_nary as tn
from torch_nary.cli.output import remark, show_answers, show_json, show_metrics, show_table
from torch_nary.cli.sources import open_source, pairs

app = Typer(
    help="Complete knowledge bases whose facts have any number of participants.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_SOURCE = "A file, a folder with train, valid and test files, or a benchmark's name."
Source = Annotated[str, Argument(help=_SOURCE)]
Saved = Annotated[Path, Argument(metavar="DIR", help="The folder of a saved model.")]
Layout = Annotated[str | None, Option(help="table, tuples or statements. Detected by default.")]
Types = Annotated[
    list[str] | None, Option("--type", metavar="COLUMN=TYPE", help="A column's type. Repeatable.")
]
TableName = Annotated[str | None, Option(help="A table's relation. By default, its file's name.")]
Device = Annotated[str, Option(help="Where to compute, such as cpu or cuda.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]


@app.command()
def fit(
    source: Source,
    out: Annotated[Path, Option(metavar="DIR", help="Where to save the model.")],
    model: Annotated[str, Option(help="The model's name.")] = "default",
    epochs: Annotated[int | None, Option(help="The most passes over the facts.")] = None,
    dim: Annotated[int | None, Option(help="The width of the vectors.")] = None,
    time_budget: Annotated[float | None, Option(help="The seconds that training may take.")] = None,
    evidence: Annotated[
        bool | None, Option(help="Rerank and explain with facts. The default model does.")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Seeds the training, and the split of a file.")] = 0,
    device: Device = "cpu",
    layout: Layout = None,
    types: Types = None,
    relation: TableName = None,
    json: Json = False,
) -> None:
    """Train a model, save it, and rank held-out facts. A file is split 80/10/10."""
    from torch_nary.predictor.storage import check_target

    check_target(out)
    parts = open_source(source, layout, types, relation)
    remark(*(note for kb in parts for note in kb.notes))
    train, valid, test = parts if len(parts) == 3 else parts[0].split(seed=seed)
    remark(f"Facts: {len(train):,} to train on, {len(valid):,} to validate, {len(test):,} to test.")
    predictor = tn.fit(
        train,
        valid,
        test,
        model=model,
        dim=dim,
        evidence=evidence,
        seed=seed,
        device=device,
        epochs=epochs,
        time_budget=time_budget,
    )
    predictor.save(out)
    remark(f"Saved the model in {out}.")
    metrics = predictor.evaluate()
    show_json(metrics.to_json()) if json else show_metrics(metrics)


@app.command()
def evaluate(
    folder: Saved,
    source: Annotated[str | None, Argument(help=_SOURCE + " Of a split, test is ranked.")] = None,
    raw: Annotated[bool, Option("--raw", help="Let other true answers compete.")] = False,
    device: Device = "cpu",
    layout: Layout = None,
    types: Types = None,
    relation: TableName = None,
    json: Json = False,
) -> None:
    """Rank every slot of some facts: by default, the test facts saved with the model."""
    predictor = tn.load(folder, device=device)
    facts, others = None, []
    if source is not None:
        layout = layout or predictor.train.vocabulary.layout
        *others, facts = open_source(source, layout, types, relation)
    metrics = predictor.evaluate(facts, filtered=not raw, also_true=others)
    show_json(metrics.to_json()) if json else show_metrics(metrics)


@app.command()
def predict(
    folder: Saved,
    relation: Annotated[str, Option(help="The fact's relation.")],
    role: Annotated[str, Option(help="The role to fill.")],
    given: Annotated[
        list[str] | None, Option(metavar="ROLE=LABEL", help="A known slot. Repeatable.")
    ] = None,
    k: Annotated[int, Option("-k", help="The most answers to list.")] = 10,
    include_known: Annotated[
        bool, Option("--include-known", help="Also list answers that the facts already give.")
    ] = False,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """List the best entities for one role of a fact."""
    slots = pairs("--given", given)
    answers = tn.load(folder, device=device).predict(relation, role, slots, k, include_known)
    show_json(answers.to_dict("records")) if json else show_answers(answers)


@app.command()
def inspect(
    source: Source,
    layout: Layout = None,
    types: Types = None,
    relation: TableName = None,
    json: Json = False,
) -> None:
    """Show how a source is understood."""
    from torch_nary.data.summary import summarize

    summary = summarize(open_source(source, layout, types, relation))
    if json:
        show_json(summary)
        return
    remark(*summary.pop("notes"))
    rows = []
    for name, value in summary.items():
        many = isinstance(value, dict)
        rows += [(f"{name}: {key}", n) for key, n in value.items()] if many else [(name, value)]
    show_table(["", "found"], rows)
