"""The readers. A table's limit is pandas parsing it and numbering each column, with no checks."""

from functools import partial

import pandas as pd

import torch_nary as tn
from features import Feature, Job
from features.inputs import SHAPES, SIZES, Input
from features.starting import code, command
from torch_nary.datasets.download import locate

_PLAIN = {"index": False, "header": False, "sep": "\t"}
_FORMATS = {
    "csv": (pd.DataFrame.to_csv, partial(pd.read_csv, engine="pyarrow")),
    "xlsx": (pd.DataFrame.to_excel, partial(pd.read_excel, engine="calamine")),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "jsonl": (
        partial(pd.DataFrame.to_json, orient="records", lines=True),
        partial(pd.read_json, lines=True),
    ),
}


def table(data, suffix):
    if suffix == "DataFrame":
        return data.frame()
    write = _FORMATS[suffix][0]
    return data.path(f"facts.{suffix}", lambda path: write(data.frame(), path, index=False))


def tuples(data):
    return data.path("tuples.txt", lambda path: data.frame().to_csv(path, **_PLAIN))


def triples(data):
    def write(path):
        data.triples().frame()[["c0", "relation", "c1"]].to_csv(path, **_PLAIN)

    return locate(data.benchmark)[0] if data.benchmark else data.path("triples.txt", write)


def numbered(parse, source):
    return Job(lambda: [column.factorize() for _, column in parse(source).items()])


def tables(suffix):
    parse = _FORMATS[suffix][1] if suffix in _FORMATS else lambda frame: frame
    return Feature(
        f"read {suffix}",
        (*SIZES, *SHAPES) if suffix == "csv" else SIZES,
        lambda data: Job(partial(tn.read, table(data, suffix), relation_column="relation")),
        limits={"pandas": lambda data: numbered(parse, table(data, suffix))},
    )


def pykeen(data):
    from pykeen.triples import TriplesFactory

    return Job(partial(TriplesFactory.from_path, triples(data)))


def write(data):
    kb = tn.read(data.frame(), relation_column="relation")
    return Job(partial(kb.write, data.path("written.csv")))


def write_and_parse(data):
    frame, path = data.frame(), data.path("written.csv")
    return Job(lambda: (frame.to_csv(path, index=False), _FORMATS["csv"][1](path)))


_parse_tuples = partial(pd.read_csv, sep="\t", header=None, engine="pyarrow")
FEATURES = [
    *map(tables, [*_FORMATS, "DataFrame"]),
    Feature(
        "read tuples",
        (*SIZES, *SHAPES),
        lambda data: Job(partial(tn.read, tuples(data), layout="tuples")),
        limits={"pandas": lambda data: numbered(_parse_tuples, tuples(data))},
    ),
    Feature(
        "read triples",
        (*SIZES, Input("FB15k-237", benchmark="fb15k-237")),
        lambda data: Job(partial(tn.read, triples(data), layout="statements")),
        {"PyKEEN": pykeen},
    ),
    Feature("`write`", SIZES, write, limits={"pandas": write_and_parse}),
    Feature(
        "command `inspect`",
        SIZES,
        lambda data: command("inspect", data.csv(), "--relation-column", "relation"),
        limits={"import pandas": code("import pandas")},
    ),
]
