"""The default model with its evidence, fitted for one epoch, through Python and the commands.

No peer does these. They stand beside the bare matrix product of their queries with their
candidates, or beside moving the model's bytes. A command stands beside importing PyTorch.
"""

from functools import partial

import numpy as np

import torch_nary as tn
from features import Feature, Job
from features.inputs import SHAPES, SIZES, WIDTHS
from features.models import epoch_limit, products
from features.starting import TORCH, command
from torch_nary.files import write_atomically
from torch_nary.predictor.storage import FILE

_TABLE = {"relation_column": "relation"}


def fit(data, **options):
    splits = data.splits(tn.read(data.csv(), keep=list(data.frame())[1:], **_TABLE))
    options |= {"epochs": 1, "dim": data.dim, "progress": False}
    return Job(lambda: tn.fit(*splits, **options).save(data.path("model")), once=True)


def saved(data):
    return data.path("model", lambda _: fit(data, time_budget=8).work())


def loaded(data):
    return tn.load(saved(data))


def question(data):
    row = data.frame().iloc[0]
    return row.relation, "c1", dict(row.drop(["relation", "c1"]))


def questions(data):
    """Up to 1,000 queries of one relation."""
    frame = data.frame()
    rows = frame[frame.relation == frame.relation.iloc[0]][:1000]
    return rows.relation.iloc[0], "c1", rows.drop(columns=["relation", "c1"])


def in_a_loop(data):
    predictor, (relation, role, rows) = loaded(data), questions(data)
    predictor.predict(*question(data))
    some = rows[:50].to_dict("records")
    return Job(
        lambda: [predictor.predict(relation, role, given, reasons=False) for given in some],
        len(some) / len(rows),
    )


def remove_facts(data):
    """A hundredth fewer facts, and the first answer after that."""
    predictor, asked = loaded(data), question(data)
    some = predictor.train.select(slice(None, None, 100))
    return Job(lambda: (predictor.remove_facts(some), predictor.predict(*asked)))


def blanks(data):
    """A twentieth of the rows, each with an empty cell."""
    frame = data.frame()[::20].copy()
    for j in range(data.arity):
        frame.iloc[j :: data.arity, 1 + j] = None
    return frame


def add_facts(data):
    """A hundredth more facts, each with a new entity, and the first answer after them."""
    predictor, frame, asked = loaded(data), data.frame()[::100], question(data)
    more = predictor.read(frame.assign(c0=np.char.add("new", np.arange(len(frame)).astype(str))))
    return Job(lambda: (predictor.add_facts(more), predictor.predict(*asked)))


def scoring(queries):
    def job(data):
        predictor = loaded(data)
        return products(1, queries(predictor), *predictor.entity_vectors.shape, "cpu")

    return {"products": job}


def method(name, queries, arguments=lambda data, predictor: (), inputs=None):
    def ours(data):
        predictor = loaded(data)
        predictor.predict(*question(data))  # Indexes the facts.
        return Job(partial(getattr(predictor, name), *arguments(data, predictor)))

    return Feature(f"`{name}`", inputs or _ALL, ours, limits=scoring(queries))


def copy_bytes(data):
    content = (saved(data) / FILE).read_bytes()
    return Job(partial(write_atomically, data.path("bytes"), content))


def line(name, arguments=lambda data: (), inputs=SIZES):
    def ours(data):
        return command(name, saved(data), *arguments(data))

    return Feature(f"command `{name}`", inputs, ours, limits=TORCH)


def fit_command(data):
    options = ("--relation-column", "relation", "--epochs", 1, "--out", data.path("fitted"))
    return command("fit", data.csv(), "--model", "distmult", *options)


def predict_options(data):
    relation, role, given = question(data)
    return "--relation", relation, "--role", role, *(f"--given={r}={e}" for r, e in given.items())


def complete_options(data):
    table = data.path("blanks.csv", lambda path: blanks(data).to_csv(path, index=False))
    return table, "--out", data.path("completed.csv")


def slots(part):
    return lambda predictor: len(getattr(predictor, part).role)


_ALL = (*SIZES, *SHAPES, *WIDTHS)
FEATURES = [
    Feature("`fit`", SIZES, fit, limits={"products": partial(epoch_limit, "default")}),
    method("evaluate", slots("test")),
    method("predict", lambda _: 1, lambda data, _: question(data)),
    method("predict", None, lambda data, _: questions(data), SIZES)._replace(
        name="`predict`, many queries", peers={"a loop": in_a_loop}, limits={}
    ),
    method("discover", lambda _: 4000, inputs=SIZES),
    method("complete", lambda p: len(p.train) // 20 + 1, lambda data, _: [blanks(data)]),
    method("audit", slots("test"), lambda _, predictor: [20, predictor.test]),
    method("classify", slots("test"), lambda _, predictor: [predictor.test]),
    method("similar", lambda _: 1, lambda data, _: [question(data)[2]["c0"]], SIZES),
    Feature("`add_facts`", _ALL, add_facts, limits=scoring(lambda p: len(p.train) // 100 + 1)),
    Feature("`remove_facts`", SIZES, remove_facts, limits=scoring(lambda _: 1)),
    Feature(
        "`save`",
        _ALL,
        lambda data: Job(partial(loaded(data).save, data.path("copy"))),
        limits={"writing": copy_bytes},
    ),
    Feature(
        "`load`",
        _ALL,
        lambda data: Job(partial(tn.load, saved(data))),
        limits={"reading": lambda data: Job((saved(data) / FILE).read_bytes)},
    ),
    Feature("command `fit`, `distmult`", SIZES, fit_command, limits=TORCH),
    line("evaluate"),
    line("predict", predict_options),
    line("complete", complete_options),
    line("audit", inputs=SIZES[:2]),  # It judges all facts.
    line("report", lambda data: ["--out", data.path("report.html")]),
]
