"""Facts that are written out read back equal."""

import pandas as pd
import pytest
from helpers import random_kb
from hypothesis import given
from hypothesis import strategies as st

import torch_nary as tn
from torch_nary.data import clean
from torch_nary.io.export import to_frame, write_facts

ODD = ["=1+1", "'=x", "-LRB-", 'say "hi", Zoë', "a\tb\nc", "007", "N/A", "NA", "# x", "a|b"]
SHOP = pd.DataFrame(
    {
        "event": ["sold", "met", "sold", "sold"] * 5,
        "who": ODD * 2,
        "with": [["Bo", "a|b"], None, ["Cy"], ["Bo"]] * 5,
        "age": [7, None, 8, 7] * 5,
    }
)
STATEMENTS = [
    (x, "r", y, "q", x, "q", "z", "count", y) for x, y in zip(ODD, ODD[::-1], strict=True)
]
FACTS = {
    "rows": lambda: tn.read(SHOP[["who", "age"]].iloc[[*range(20), 0, 0]], not_missing="N/A"),
    "summed": lambda: tn.read(SHOP.assign(n=0.1), relation_column="event", count_column="n"),
    "tables": lambda: tn.read({"a": SHOP[["who", "with"]], "b": SHOP[["who", "event"]]}),
    "tuples": lambda: tn.read([("r", *ODD), ("s", "a", "a")], layout="tuples"),
    "statements": lambda: tn.read([*STATEMENTS, ("a", "s", "b")], layout="statements"),
    "weights": lambda: tn.read([("a", "r", "b", 1 / 3), ("b", "r", "c", 2)], count_column=-1),
    "weighted tuples": lambda: tn.read(
        [("r", "a", "b", 0.5), ("s", "a", "b", "c", 2)], layout="tuples", count_column=-1
    ),
}


def contents(kb):
    labels = (kb.labels(f) for f in range(len(kb)))
    counts = {(r, *sorted(slots)): n for (r, slots), n in zip(labels, kb.count, strict=True)}
    return kb.vocabulary.layout, counts


@pytest.mark.parametrize("name", FACTS)
def test_facts_read_back_equal(tmp_path, name):
    kb = FACTS[name]()
    assert contents(tn.read(to_frame(kb))) == contents(kb)
    for suffix in (".csv", ".tsv", ".txt.gz", ".xlsx", ".parquet", ".jsonl"):
        options = write_facts(kb, path := tmp_path / f"facts{suffix}")
        assert contents(tn.read(path, **options)) == contents(kb)


def test_plain_facts_need_no_options(tmp_path):
    table = tn.read(tn.datasets.EXAMPLE)
    triples = tn.read([(f"e{i}", f"r{i % 2}", f"e{i // 2}") for i in range(20)])
    for kb, name in ((table, "cast.csv"), (triples, "a.tsv"), (triples, "a.csv")):
        write_facts(kb, tmp_path / name)
        assert contents(tn.read(tmp_path / name)) == contents(kb)
    assert (tmp_path / "a.tsv").read_text().startswith("e0\tr0\te0\ne1\tr1\te0\n")
    assert to_frame(triples).iloc[1].to_dict() == {
        "subject": "e1",
        "relation": "r1",
        "object": "e0",
    }
    assert len(to_frame(FACTS["rows"]())) == 22


label = st.text(st.sampled_from("ab'\"=-+#,; \t\n1"), min_size=1, max_size=4).filter(clean)


@given(st.lists(st.tuples(label, label, label), min_size=1, max_size=4))
def test_any_labels_survive_text(tmp_path_factory, rows):
    kb = tn.read(rows, layout="statements")
    for name in ("a.tsv", "a.csv"):
        options = write_facts(kb, path := tmp_path_factory.mktemp("facts") / name)
        assert contents(tn.read(path, **options)) == contents(kb)


def test_no_label_is_a_formula_to_a_spreadsheet(tmp_path):
    write_facts(tn.read([("a", "=1+1", '"=1+1"')]), path := tmp_path / "a.tsv")
    cells = pd.read_csv(path, sep="\t", header=None).iloc[0]
    assert cells.tolist() == ["a", "'=1+1", '"=1+1"']


def test_facts_that_a_file_cannot_hold_are_refused(tmp_path):
    with pytest.raises(tn.InputError, match="one subject and one object"):
        write_facts(random_kb(), tmp_path / "a.tsv")
    like_header = tn.read(pd.DataFrame({"a": ["a", "x"], "b": ["b", "y"]}))
    with pytest.raises(tn.InputError, match="would not read back"):
        write_facts(like_header, tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())
