"""The commands. Each imports what it needs when it runs, so that ``--help`` is quick."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import torch_nary as tn
from torch_nary.cli.output import (
    check_out,
    deliver,
    remark,
    show_answers,
    show_cells,
    show_doubts,
    show_facts,
    show_json,
    show_metrics,
    show_records,
    show_summary,
    show_table,
)
from torch_nary.cli.sources import READ_OPTIONS, open_sources, pairs, settings, taking

app = Typer(
    help="Complete knowledge bases whose facts have any number of participants.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_SOURCE = "Files, a folder with train, valid and test files, or a benchmark's name."
_FORMATS = "a .csv, .tsv, .xlsx, .parquet or .jsonl file."
Sources = Annotated[list[str], Argument(metavar="SOURCE...", help=_SOURCE)]
Saved = Annotated[Path, Argument(metavar="DIR", help="The folder of a saved model.")]
Count = Annotated[int, Option("-k", help="The most to list.")]
Device = Annotated[str, Option(help="Where to compute, such as cpu or cuda.")]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="SETTING=VALUE", help="Such as lr=0.001 or dropout=0.2. Repeatable."),
]
Out = Annotated[Path | None, Option(metavar="FILE", help=f"Also write {_FORMATS}")]
Files = Annotated[list[Path], Argument(metavar="FILE...", help="Files of facts.")]
Effort = Annotated[str, Option(help="The time that goes into accuracy: quick, normal or best.")]
Text = Annotated[
    str | None,
    Option(metavar="MODEL", help="A sentence model that reads text, in place of n-grams."),
]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]


@app.command()
@taking(READ_OPTIONS)
def fit(
    sources: Sources,
    out: Annotated[Path, Option(metavar="DIR", help="Where to save the model.")],
    model: Annotated[str, Option(help="The model's name.")] = "default",
    effort: Effort = "normal",
    epochs: Annotated[int | None, Option(help="The most passes over the facts.")] = None,
    dim: Annotated[int | None, Option(help="The width of the vectors.")] = None,
    time_budget: Annotated[float | None, Option(help="The seconds that training may take.")] = None,
    evidence: Annotated[
        bool | None, Option(help="Rerank and explain with facts. The default model does.")
    ] = None,
    paper: Annotated[
        bool, Option("--paper", help="Take the paper's loss and settings, not the tuned ones.")
    ] = False,
    checkpoint: Annotated[
        Path | None, Option(metavar="DIR", help="Where to keep the run's state, to resume from.")
    ] = None,
    start: Annotated[
        Path | None, Option(metavar="DIR", help="A saved model to train on from.")
    ] = None,
    split_by: Annotated[
        str | None, Option(metavar="ROLE", help="Hold out the latest facts, by these dates.")
    ] = None,
    tensorboard: Annotated[
        Path | None, Option(metavar="DIR", help="Where to log each epoch for TensorBoard.")
    ] = None,
    text: Text = None,
    changes: Changes = None,
    seed: Annotated[int, Option(min=0, help="Seeds the training, and the split of a file.")] = 0,
    seeds: Annotated[int, Option(min=1, help="Fit this often, and give the mean and spread.")] = 1,
    trials: Annotated[
        int, Option("--tune", metavar="TRIALS", min=0, help="Search the settings on valid first.")
    ] = 0,
    study: Annotated[
        Path | None, Option(metavar="FILE", help="Where a search keeps its trials, to resume from.")
    ] = None,
    device: Device = "cpu",
    json: Json = False,
    **reading: Any,
) -> None:
    """Train a model, save it, and rank held-out facts. A file is split 80/10/10."""
    from torch_nary.ops import Shard
    from torch_nary.predictor.storage import FILE, check_target

    check_target(out)
    if checkpoint and checkpoint.resolve().is_relative_to(out.resolve()):
        raise tn.InputError("--checkpoint must lie outside --out, which holds only the model.")
    chosen: dict[str, Any] = {
        "epochs": epochs,
        "time_budget": time_budget,
        "checkpoint": checkpoint,
    }
    chosen |= settings(changes)
    earlier = tn.load(start) if start else None
    parts = open_sources(sources, **reading | ({"like": earlier.train} if earlier else {}))
    remark(*(note for kb in parts for note in kb.notes))
    train, valid, test = parts if len(parts) == 3 else parts[0].split(seed=seed, by=split_by)
    sizes = (f"{kb.num_rows if kb.is_table else len(kb):,}" for kb in (train, valid, test))
    what = "Rows" if train.is_table else "Facts"
    remark("{}: {} to train on, {} to validate, {} to test.".format(what, *sizes))
    chosen = {name: value for name, value in chosen.items() if value is not None}
    chosen |= {"dim": dim} if dim is not None else {}
    if trials:
        if earlier or checkpoint or paper:
            raise tn.InputError("--tune does not go with --start, --checkpoint or --paper.")
        shared: dict[str, Any] = chosen | {
            "effort": effort,
            "evidence": evidence,
            "text": text,
            "device": device,
        }
        found = tn.tune(train, valid, model=model, trials=trials, study=study, seed=seed, **shared)
        chosen |= found.record["tuned"]["best"]
        remark(f"The best settings: {found.record['tuned']['best']}")
    predictor = tn.fit(
        train,
        valid,
        test,
        model=model,
        start=earlier,
        effort=effort,
        callbacks=[tn.TensorBoard(tensorboard)] if tensorboard else [],
        evidence=evidence,
        seed=seed,
        seeds=seeds,
        device=device,
        paper=paper,
        text=text,
        **chosen,
    )
    interrupted = predictor.record.get("interrupted")
    while interrupted and (out / FILE).exists():  # A finished model must not give way to this one.
        out = out.resolve().with_name(f"{out.resolve().name}-interrupted")
    if not Shard.current().index:
        predictor.save(out)
        remark(f"Saved the model in {out}.")
    if interrupted:
        raise Exit(130)
    metrics, spread = predictor.evaluate(), predictor.record.get("seeds")
    if json:
        return show_json(metrics.to_json() | ({"seeds": spread} if spread else {}))
    show_metrics(metrics)
    if spread:
        print("Over {} seeds, the MRR is {mean:.3f} ± {std:.3f}.".format(seeds, **spread["mrr"]))
    return None


@app.command()
@taking(READ_OPTIONS)
def evaluate(
    folder: Saved,
    sources: Annotated[
        list[str] | None,
        Argument(metavar="[SOURCE...]", help=_SOURCE + " Of a split, test is ranked."),
    ] = None,
    filtered: Annotated[
        bool | None,
        Option(
            "--filtered/--raw", help="Leave other true answers out. Only a table is raw by default."
        ),
    ] = None,
    device: Device = "cpu",
    json: Json = False,
    **reading: Any,
) -> None:
    """Rank every slot of some facts: by default, the test facts saved with the model."""
    predictor = tn.load(folder, device=device)
    facts, others = None, []
    if sources:
        *others, facts = open_sources(sources, like=predictor.train, **reading)
        remark(*facts.notes)
    metrics = predictor.evaluate(facts, filtered=filtered, also_true=others)
    show_json(metrics.to_json()) if json else show_metrics(metrics)


@app.command()
def predict(
    folder: Saved,
    relation: Annotated[str, Option(help="The fact's relation.")],
    role: Annotated[list[str], Option(help="The role to fill. Repeatable, for a joint ranking.")],
    given: Annotated[
        list[str] | None, Option(metavar="ROLE=LABEL", help="A known slot. Repeatable.")
    ] = None,
    queries: Annotated[
        Path | None,
        Option(metavar="FILE", help="A table with a query per row, in place of --given."),
    ] = None,
    among: Annotated[
        list[str] | None, Option(metavar="LABEL", help="An entity to list. Repeatable.")
    ] = None,
    k: Count = 10,
    include_known: Annotated[
        bool | None,
        Option("--include-known/--new-only", help="List known answers. By default, in a table."),
    ] = None,
    reasons: Annotated[bool | None, Option(help="Give reasons. By default, for one query.")] = None,
    out: Out = None,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """List the best entities for a role of a fact."""
    from torch_nary.tasks.questions import read_queries

    if given and queries:
        raise tn.InputError("Give --given or --queries, not both.")
    check_out(out, queries)
    predictor = tn.load(folder, device=device)
    slots = (
        read_queries(queries, predictor.train.vocabulary) if queries else pairs("--given", given)
    )
    answers = predictor.predict(
        relation, role, slots, k, include_known, among=among or None, reasons=reasons
    )
    remark(*answers.attrs["notes"])
    deliver(answers, out, json, show_answers)


@app.command()
def discover(
    folder: Saved,
    k: Count = 100,
    relation: Annotated[str | None, Option(help="The only relation to look in.")] = None,
    out: Out = None,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """List the likeliest facts that are not known yet. --out also takes RDF: .ttl or .nt."""
    from torch_nary.io.rdf.terms import FORMATS, inner_suffix

    rdf = out if out and inner_suffix(out) in FORMATS else None
    check_out(out := None if rdf else out)
    facts = tn.load(folder, device=device).discover(k, relation)
    if rdf:
        tn.write_rdf(facts, rdf)
    deliver(facts, out, json, show_facts)


@app.command()
@taking(READ_OPTIONS)
def on(
    folder: Saved,
    sources: Files,
    out: Annotated[Path, Option(metavar="DIR", help="Where to save the moved model.")],
    **reading: Any,
) -> None:
    """Put a model on another graph, whose entities become the only candidates."""
    if out.resolve() == folder.resolve():
        raise tn.InputError("--out must be another folder, or the model would lose its vectors.")
    predictor = tn.load(folder)
    facts = predictor.read(sources, **reading)
    predictor.on(facts).save(out)
    remark(*facts.notes, f"Saved the model on {len(facts):,} facts in {out}.")


@app.command()
@taking(READ_OPTIONS)
def add(folder: Saved, sources: Files, **reading: Any) -> None:
    """Make more facts known to a saved model, with no training."""
    _change(folder, sources, reading, tn.Predictor.add_facts)


@app.command()
@taking(READ_OPTIONS)
def remove(folder: Saved, sources: Files, **reading: Any) -> None:
    """Stop facts from serving a saved model as evidence and as known answers."""
    _change(folder, sources, reading, tn.Predictor.remove_facts)


def _change(
    folder: Path, sources: list[Path], reading: dict[str, Any], change: Callable[..., None]
) -> None:
    predictor = tn.load(folder)
    facts, before = predictor.read(sources, **reading), predictor.context.facts
    change(predictor, facts)
    predictor.save(folder)
    sizes = (
        f"{kb.num_rows if kb.is_table else len(kb):,}" for kb in (predictor.context.facts, before)
    )
    remark(*facts.notes, "The model in {} now draws on {}, and did on {}.".format(folder, *sizes))


@app.command()
@taking(READ_OPTIONS)
def inspect(
    sources: Sources,
    json: Json = False,
    **reading: Any,
) -> None:
    """Show how a source is understood."""
    from torch_nary.data.summary import summarize

    summary = summarize(open_sources(sources, deduplicate=False, **reading))
    show_json(summary) if json else show_summary(summary)


@app.command()
@taking(READ_OPTIONS)
def complete(
    paths: Annotated[
        list[Path],
        Argument(
            metavar="[DIR] TABLE", help="A saved model, if any, and a table with empty cells."
        ),
    ],
    out: Annotated[Path, Option(metavar="FILE", help=f"Where to write it: {_FORMATS}")],
    fill: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column to fill. By default, all that are not optional."),
    ] = None,
    min_probability: Annotated[float, Option(help="Leave less likely cells empty.")] = 0,
    time_budget: Annotated[float | None, Option(help="The seconds that fitting may take.")] = None,
    effort: Effort = "normal",
    text: Text = None,
    seed: Annotated[int, Option(min=0, help="Seeds the fit.")] = 0,
    device: Device = "cpu",
    json: Json = False,
    **reading: Any,
) -> None:
    """Fill a table's empty cells, each with a probability and a reason. With no DIR, fit first."""
    from torch_nary.predictor.one_step import fit_and_complete

    *folder, table = paths
    if folder[1:] or table.is_dir():
        raise tn.InputError("Give a table, or a saved model's folder and then a table.")
    if folder:
        done = tn.load(folder[0], device=device).complete_file(
            table, out, fill=fill or None, min_probability=min_probability, **reading
        )
    else:
        options = reading | {"time_budget": time_budget, "seed": seed, "device": device}
        options |= {"effort": effort, "text": text}
        done = fit_and_complete(table, out, fill or None, min_probability, options)
    remark(*done.notes, f"Cells filled: {done.filled:,}. Wrote {out}.")
    if json:
        show_json({"filled": done.filled, "notes": done.notes})


@app.command()
@taking(READ_OPTIONS)
def audit(
    source: Annotated[Path, Argument(metavar="TABLE|DIR", help="A table, or a saved model.")],
    k: Count = 20,
    out: Out = None,
    min_probability: Annotated[float, Option(help="Pass over less likely errors.")] = 0.5,
    repaired: Annotated[
        Path | None, Option(metavar="FILE", help="Write a mended copy, and a list of the changes.")
    ] = None,
    repair_probability: Annotated[float, Option(help="Mend only likelier errors.")] = 0.8,
    json: Json = False,
    **reading: Any,
) -> None:
    """List a table's wrong cells, or a model's least plausible facts, with likelier values."""
    from torch_nary.tasks.cleaning.audit import changes_file

    check_out(out, source)
    if source.is_dir():
        if repaired or reading:
            raise tn.InputError("--repaired and the options for reading go with a table.")
        return deliver(tn.load(source).audit(k), out, json, show_doubts, "audit")
    if out and repaired and out.resolve() in (repaired.resolve(), changes_file(repaired).resolve()):
        raise tn.InputError("--out and --repaired must name different files.")
    chances = {"min_probability": min_probability, "repair_probability": repair_probability}
    doubts = tn.audit(source, repaired=repaired, **chances, **reading)
    deliver(doubts, out, json, lambda frame: show_cells(frame[:k]), "audit")
    more = " -k lists more, and --out writes all." * (len(doubts) > k and not json and not out)
    remark(*doubts.attrs["notes"], f"Doubted cells: {len(doubts):,}.{more}")
    if repaired:
        files = f"{repaired} and {changes_file(repaired)}"
        remark(f"Mended cells: {doubts['repaired'].sum():,}. Wrote {files}.")
    return None


@app.command()
def similar(
    folder: Saved,
    label: Annotated[str, Argument(help="An entity.")],
    k: Count = 10,
    kind: Annotated[str | None, Option("--type", help="Its type, if several have it.")] = None,
    json: Json = False,
) -> None:
    """List the entities that are most like one."""
    found = tn.load(folder).similar(label, k, kind)
    show_records(found) if json else show_table(list(found.columns), found.itertuples(index=False))


@app.command()
def vectors(
    folder: Saved, out: Annotated[Path, Option(metavar="FILE", help=f"Where to write: {_FORMATS}")]
) -> None:
    """Write each entity's label, type and vector."""
    from torch_nary.io.write import write_frame

    write_frame(out, tn.load(folder).vectors(), "vectors")
    remark(f"Wrote {out}.")


@app.command()
def report(
    folder: Saved,
    out: Annotated[Path | None, Option(metavar="FILE", help="By default, DIR/report.html.")] = None,
    device: Device = "cpu",
) -> None:
    """Write one HTML page on a model: how it learnt, how well it does, and what it predicts."""
    from torch_nary.report import write_report

    write_report(tn.load(folder, device=device), out := out or folder / "report.html")
    remark(f"Wrote {out}.")


@app.command()
def ogb(
    name: Annotated[str, Argument(help="ogbl-wikikg2 or ogbl-biokg.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where results and checkpoints go.")],
    model: Annotated[str, Option(help="The model's name.")] = "triplere-v2",
    seeds: Annotated[int, Option(help="How many runs, with the seeds from 0.")] = 10,
    steps: Annotated[int | None, Option(help="The steps of each run.")] = None,
    dim: Annotated[int | None, Option(help="The width of the vectors.")] = None,
    effort: Effort = "normal",
    changes: Changes = None,
    tuned: Annotated[
        list[str] | None,
        Option(metavar="SETTING=A,B", help="Values that were tried, for the form. Repeatable."),
    ] = None,
    root: Annotated[Path | None, Option(help="The folder that has OGB's data sets.")] = None,
    device: Device = "cpu",
    json: Json = False,
) -> None:
    """Train and rank each seed, and write an OGB leaderboard submission. Resumes if stopped."""
    from torch_nary.leaderboard import run_ogb
    from torch_nary.leaderboard.form import as_markdown

    chosen: dict[str, Any] = settings(changes) | ({} if steps is None else {"steps": steps})
    chosen |= {} if effort == "normal" else {"effort": effort}
    chosen["tuned"] = {
        key: [next(iter(settings([f"value={x}"]).values())) for x in values.split(",")]
        for key, values in pairs("--tuned", tuned)
    }
    form = run_ogb(name, model, out, seeds=seeds, dim=dim, root=root, device=device, **chosen)
    remark(f"Wrote {out / 'submission.md'}.")
    show_json(form) if json else print(as_markdown(form))
