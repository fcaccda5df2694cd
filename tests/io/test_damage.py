"""Damaged and oversized files give facts or an InputError, and nothing else."""

import gzip
import io
import random
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import torch_nary as tn
from torch_nary.data import limits
from torch_nary.io import Options
from torch_nary.io.formats.sheet import Cell, with_cells
from torch_nary.io.sources import open_source
from torch_nary.io.write import write_frame, write_sheets

TRIALS = 60
FRAME = pd.DataFrame(
    {
        "who": ['Zoë "Z", Lee', "Bo\nDace", "Cy", None] * 3,
        "n": [1, 2.5, None, 4] * 3,
        "day": pd.to_datetime(["2020-01-02", None, "1999-12-31", "2020-01-02"] * 3),
        "tags": [["a", "b"], [], ["a"], None] * 3,
    }
)
TEXTS = {
    "statements.txt": "# A comment\n" + "".join(f"e{i}\tr\te{i // 2}\tq\te0\n" for i in range(9)),
    "tuples.txt": "".join(f"r{i % 2} e{i} e{i // 2}\n" for i in range(9)),
    "triples.csv": "head,relation,tail,year\na,r,b,1\nb,r,c,\n",
    "people.json": '{"P1_h": "a", "P1_t": "b", "N": 3, "P2": ["c"]}\n' * 3,
}
PIECES = [*b'"\t\n\r ,;|[]{}<>-9\0\xff', b"\\u0000", b"\\ud800", b"1e999", b"9" * 30, b"NA", b"# "]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, piece = rng.randrange(len(data) + 1), rng.choice([*PIECES, rng.randrange(256)])
        piece = piece if isinstance(piece, bytes) else bytes([piece])
        kind = rng.randrange(8)
        end = at + (len(piece) if kind < 4 else 0 if kind < 6 else rng.choice([9, len(data)]))
        data[at:end] = piece if kind < 7 else b""
    return bytes(data)


def damaged_inside(data, rng):
    with ZipFile(io.BytesIO(data)) as source, ZipFile(out := io.BytesIO(), "w") as archive:
        hit = rng.choice([n for n in source.namelist() if "theme" not in n and "Props" not in n])
        for name in source.namelist():
            content = source.read(name)
            if name == hit:  # Between quotes or tags, where the XML often stays well formed.
                mark = rng.choice([b'"', b"v>"])
                parts = content.split(mark)
                at = rng.randrange(len(parts)) | 1 if len(parts) > 2 else 0
                parts[at % len(parts)] = damaged(parts[at % len(parts)], rng)
                content = mark.join(parts)
            archive.writestr(name, content)
    return out.getvalue()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        *((f"a.{end}", damaged) for end in ("csv", "tsv", "csv.gz", "json", "parquet", "xlsx")),
        *((name, damaged) for name in TEXTS),
        ("a.xlsx", damaged_inside),
    ],
)
def test_damaged_bytes(tmp_path, name, damage):
    path, rng, outcomes = tmp_path / name, random.Random(name), set()
    path.write_text(TEXTS[name]) if name in TEXTS else write_frame(path, FRAME, "a")
    data = path.read_bytes()
    for trial in range(TRIALS):
        path.write_bytes(damage(data, rng) if trial else data)
        try:
            kb = tn.read(path, layout="table" if name == "a.tsv" else None)
            assert len(kb) and all(label and "\0" not in label for label in kb.vocabulary.entities)
            outcomes.add("read")
            if kb.is_table and trial % 3 == 0:
                table = open_source(path, Options(layout="table"))[0]
                cells = {0: [Cell(table.row[-1], "x", 1, "y")]}
                write_sheets(tmp_path / f"out-{name}", [with_cells(table.sheet(), cells)])
        except tn.InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(limits, "SMALL_UNPACKED", 1 << 20)


@pytest.mark.usefixtures("small_limit")
def test_a_file_that_unpacks_too_far_is_refused(write, tmp_path):
    rows = b"a,b\n" + b"x,y\n" * 2_000_000
    with ZipFile(tmp_path / "a.xlsx", "w", ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", rows)
    pd.DataFrame({"a": [1] * 2_000_000, "b": 2}).to_parquet(tmp_path / "a.parquet")
    write("a.csv.gz", gzip.compress(rows)[:-8])  # Its damaged end is never reached.
    write("a.csv", "a,b" + ",c" * 3000 + "\n" + "x\n" * 3000)
    write("a.jsonl", "".join(f'{{"k{i}": 1}}\n' for i in range(3000)))
    for path in tmp_path.iterdir():
        with pytest.raises(tn.InputError, match=r"unpacks to more than 1 MiB\. The limit is 100"):
            tn.read(path)


@pytest.mark.usefixtures("small_limit")
def test_a_large_file_that_is_packed_as_usual_is_read(write, tmp_path):
    rng = random.Random(0)
    rows = "".join(f"{'customer ' * 5}{rng.randrange(99)},{i % 7}\n" for i in range(30_000))
    assert tn.read(write("a.csv.gz", gzip.compress(f"a,b\n{rows}".encode(), 1))).num_rows == 30_000
    same = np.zeros(100_000, np.int32)
    texts = pa.DictionaryArray.from_arrays(same, ["x" * 30_000])  # 3 GB with a copy for each row.
    pq.write_table(pa.table({"a": texts, "b": same}), tmp_path / "a.parquet", store_schema=False)
    assert tn.read(tmp_path / "a.parquet").count.tolist() == [100_000]
