"""The column of counts, in every layout."""

import json
from dataclasses import asdict

import pandas as pd
import pytest
from helpers import as_labels

import torch_nary as tn
from torch_nary.data.schema import Schema

SUMMED = "who,n,what\nAna,3,tea\nBo,0.5,jam\nCy,0,oil\nAna,2,tea\n"


def test_a_summed_table(write):
    kb = tn.read(write("a.csv", SUMMED), count_column="n", columns=["who", "what"])
    assert kb.labels(0) == ("a", [("who", "Ana"), ("what", "tea")])
    assert (kb.count.tolist(), kb.vocabulary.entities) == ([5, 0.5], ("Ana", "Bo", "tea", "jam"))
    assert "count of 0, skipped: 1" in kb.notes[0]


def test_later_tables_may_have_the_column_or_lack_it(write):
    kb = tn.read(write("a.csv", SUMMED), count_column="n")
    assert Schema(**json.loads(json.dumps(asdict(kb.vocabulary.schema)))) == kb.vocabulary.schema
    later = pd.DataFrame({"who": ["Bo"], "what": ["tea"], "n": [7]})
    assert tn.read(later, like=kb).count.tolist() == [7]
    assert tn.read(later[["who", "what"]], like=kb, count_column="n").count.tolist() == [1]
    with pytest.raises(tn.InputError, match="Unknown column 'N'"):
        tn.read(later, count_column="N")


def test_bins_go_by_rows():
    summed = pd.DataFrame({"age": [1, 2, 3, 4, 5], "kind": "k", "n": [1, 1, 1, 2, 7]})
    rows = summed.loc[summed.index.repeat(summed.n), ["age", "kind"]]
    kb = tn.read(summed, count_column="n", bins={"age": 3})
    assert kb.vocabulary.schema.bins == {"age": [4, 5]}
    assert kb.vocabulary.schema.bins == tn.read(rows, bins={"age": 3}).vocabulary.schema.bins


@pytest.mark.parametrize("cell", ["", "-1", "many", '"1,234"', "9" * 400])
def test_a_bad_count_names_its_line(write, cell):
    with pytest.raises(tn.InputError, match="line 6: the count must be a number"):
        tn.read(write("a.csv", f"{SUMMED}Di,{cell},tea\n"), count_column="n")


@pytest.mark.parametrize("position", [1, 3, -1, "-1"])
@pytest.mark.parametrize("line", ["r e{} e0", "e{} r e0"])
def test_weights_of_lines(write, position, line):
    facts = [line.format(i).split() for i in (1, 2, 1, 3, 4, 5)]
    at = 3 if int(position) < 0 else position - 1
    lines = [
        [*f[:at], n, *f[at:]] for f, n in zip(facts, ["2.5", "1", "4", "1", "1", "0"], strict=True)
    ]
    layout = "tuples" if line[0] == "r" else "statements"
    weighted, plain = ("\n".join(map(" ".join, rows)) for rows in (lines, facts[:-1]))
    kb = tn.read(write("a.txt", weighted), layout=layout, count_column=position)
    assert as_labels(kb) == as_labels(tn.read(write("b.txt", plain), layout=layout))
    assert (kb.count.tolist(), kb.num_entities) == ([4, 1, 1, 1], 5)


def test_a_position_must_exist(write):
    path = write("a.txt", "a r b 2\na r c\n")
    with pytest.raises(tn.InputError, match="line 2: expected a fact and its count"):
        tn.read(path, layout="statements", count_column=4)
    for position in (0, -2, "n"):
        with pytest.raises(tn.InputError, match="position from 1"):
            tn.read(path, layout="statements", count_column=position)


@pytest.mark.parametrize("record", [{"a": "x", "b": "y"}, {"P_h": "x", "P_t": "y", "N": 2}])
def test_records(write, record):
    kb = tn.read(write("a.jsonl", json.dumps({**record, "w": 1.5})), count_column="w")
    assert (kb.count.tolist(), kb.vocabulary.entities) == ([1.5], ("x", "y"))
