"""Graphs under a header, in arrays and in lists, and RDF."""

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import as_labels

import torch_nary as tn

TRIPLES = [("Ana", "knows", "Bo"), ("Bo", "likes", "null"), ("Cy", "knows", "Ana")]
FACTS = {(r, (("object", o), ("subject", s))): 1 for s, r, o in TRIPLES}
FRAME = pd.DataFrame(TRIPLES, columns=["head", "relation", "tail"])
WRITERS = {
    ".csv": lambda frame, path: frame.to_csv(path, index=False),
    ".tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    ".xlsx": lambda frame, path: frame.to_excel(path, index=False),
    ".parquet": pd.DataFrame.to_parquet,
    ".jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("header", [FRAME.columns, ["Subject", "Predicate", "Object"]])
@pytest.mark.parametrize("suffix", [*WRITERS, None])
def test_a_header_that_names_a_triple(tmp_path, header, suffix):
    source = frame = FRAME.set_axis(header, axis=1).iloc[:, [0, 2, 1]]
    if suffix:
        WRITERS[suffix](frame, source := tmp_path / f"a{suffix}")
    kb = tn.read(source)
    assert (as_labels(kb), kb.vocabulary.layout) == (FACTS, "statements")
    assert "layout='table'" in kb.notes[0]
    for options in ({"like": kb}, {"layout": "statements"}):
        assert as_labels(tn.read(source, **options)) == FACTS
    table = tn.read(source, layout="table")
    assert (table.num_relations, table.num_roles) == (1, 3)
    assert tn.read(source, like=table).is_table


def test_other_columns_are_qualifiers_or_weights():
    frame = FRAME.assign(year=[1999, None, 2004], w=[1, 0, 2.5], id=[1, 2, 3])
    kb = tn.read(frame, count_column="w", exclude="id")
    assert kb.labels(1) == ("knows", [("subject", "Cy"), ("object", "Ana"), ("year", "2004")])
    assert kb.count.tolist() == [1, 2.5]
    assert "qualifiers: 'year'" in kb.notes[-1]
    assert tn.read(FRAME, relation_column="relation").is_table
    with pytest.raises(tn.InputError, match="row 2: a triple needs one value under 'tail'"):
        tn.read(FRAME.assign(tail=["Bo", None, "Cy"]))


@pytest.mark.parametrize(
    "make", [list, tuple, np.array, lambda rows: [FRAME.columns.tolist(), *rows]]
)
def test_triples_in_a_list_or_an_array(make):
    assert as_labels(tn.read(make(TRIPLES))) == FACTS


def test_other_rows_in_a_list_or_an_array():
    for ids in (np.array([[0, 1, 2]]), torch.tensor([[0, 1, 2]])):
        assert tn.read(ids).labels(0) == ("1", [("subject", "0"), ("object", "2")])
    weighted = tn.read(np.array([[0, 1, 2, 0.5]]), count_column=-1)
    assert (weighted.vocabulary.entities, weighted.num_rows) == (("0", "2"), 0.5)
    assert tn.read([("r", "a", "b", "c"), ["r", 1, 2]], layout="tuples").arity.tolist() == [3, 2]
    assert as_labels(tn.read(pd.DataFrame(TRIPLES), layout="statements")) == FACTS
    assert as_labels(tn.read([TRIPLES[:1], TRIPLES[1:]])) == FACTS
    for table in (tn.read([("a", "b"), ("x", 1)], layout="table"), tn.read([{"a": "x", "b": 1}])):
        assert table.labels(0) == ("table", [("a", "x"), ("b", "1")])


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        (np.arange(3), r"the shape \(3,\)"),
        (np.empty((0, 3)), "is empty"),
        ([("a", "r", "b"), ("a", None, "b")], "row 2: a field is empty"),
        ([("a", "r", ["b", "c"])], "holds a list"),
        ([("a", "r", "b"), "a r b"], "Row 2 of the list is a str"),
        (7, "not a int"),
    ],
)
def test_mistakes(source, problem):
    with pytest.raises(tn.InputError, match=problem):
        tn.read(source)


@pytest.mark.parametrize("layout", [None, "statements", "tuples"])
@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("<x:a> <x:r> <x:b> <x:g> .", "N-Quads"),
        ('_:a <x:r> "b, c"@en <x:g>.', "N-Quads"),
        ("<< <x:a> <x:r> <x:b> >> <x:q> <x:c> .", "RDF-star"),
        ("<<:a :r :b>> :q :c .", "RDF-star"),
        ("<x:c> <x:q> <<( <x:a> <x:r> <x:b> )>> .", "RDF-star"),
        ("<x:a> <x:r> <x:b> {| <x:q> <x:c> |} .", "RDF-star"),
        ('<x:a> <x:r> "1.5"^^<x:t> .', "N-Triples"),
    ],
)
def test_rdf_under_another_suffix_is_refused_by_name(write, layout, line, name):
    with pytest.raises(tn.InputError, match=f"line 2: this is {name},"):
        tn.read(write("a.txt", f"<x:a>\t<x:r>\t<x:b>\n{line}"), layout=layout)


def test_turtle_is_known_by_its_first_statement(write):
    with pytest.raises(tn.InputError, match="line 3: this is Turtle,"):
        tn.read(write("a.txt", "# People\n\n@prefix x: <x:> .\nx:a x:r x:b ."))
    path = write("a.tsv", "name\tquery\n" + 'a\t"# All\nPREFIX x: <x:>"\nb\ty\n' * 2)
    assert "# All\nPREFIX x: <x:>" in tn.read(path).vocabulary.entities


@pytest.mark.parametrize("label", ["<x:b>", '"1.5"^^<x:t>', '"St. Ives"@en', "<<x:b>>"])
def test_iris_and_literals_without_a_final_dot_are_labels(write, label):
    kb = tn.read(write("a.txt", f"{label}\t<x:r>\t{label}\n"), layout="statements")
    assert set(kb.vocabulary.entities) == {label}
