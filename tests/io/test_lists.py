"""The tuples and statements layouts."""

import pytest
from helpers import as_labels

import torch_nary as tn

TUPLES = "".join(f"r{i % 2}\te{i}\te{i // 2}" + "\te0" * (i % 2) + "\n" for i in range(40))
STATEMENTS = "".join(f"e{i}\tr{i % 2}\te{i // 2}" + "\tq\te0" * (i % 3) + "\n" for i in range(40))


def test_tuples(write):
    kb = tn.read(write("a.txt", "cast Ana Iris Ana\nwed  Ana Bo"), layout="tuples")
    assert kb.labels(0) == ("cast", [("1", "Ana"), ("2", "Iris"), ("3", "Ana")])
    assert kb.labels(1) == ("wed", [("1", "Ana"), ("2", "Bo")])
    assert (len(kb), kb.num_entities, kb.num_relations, kb.num_roles) == (2, 3, 2, 5)


def test_statements_share_qualifiers_and_ignore_their_order(write):
    text = "a,won,b,year,1,with,c,with,d\nc,lost,b,year,1\na,won,b,with,d,with,c,year,1\n"
    kb = tn.read(write("a.txt", text), layout="statements")
    assert kb.labels(1) == ("lost", [("subject", "c"), ("object", "b"), ("year", "1")])
    assert (len(kb), kb.num_relations, kb.num_roles) == (2, 2, 6)
    assert kb.notes == ("Merged 1 duplicate fact.",)


def test_labels_between_tabs_keep_their_spaces_commas_and_quotes(write):
    kb = tn.read(write("a.txt", 'Lee, Ana\tborn in\t"1990"^^year'), layout="statements")
    assert kb.labels(0) == ("born in", [("subject", "Lee, Ana"), ("object", '"1990"^^year')])


@pytest.mark.parametrize(("text", "layout"), [(TUPLES, "tuples"), (STATEMENTS, "statements")])
@pytest.mark.parametrize("separator", ["\t", " ", ",", ";", " \t "])
def test_a_clear_layout_is_detected_and_announced(write, text, layout, separator):
    kb = tn.read(write("a.txt", text.replace("\t", separator)))
    assert f"{layout} layout" in kb.notes[0]
    assert as_labels(kb) == as_labels(tn.read(write("b.txt", text), layout=layout))


def test_bars_win_over_the_commas_in_labels(write):
    kb = tn.read(write("a.txt", "# subject relation object\nLee, A|wrote|B"), layout="statements")
    assert kb.vocabulary.entities == ("Lee, A", "B")


def test_a_spreadsheets_quotes_are_removed(write):
    kb = tn.read(write("a.tsv", '"a"\t"r"\t"b ""c"""'), layout="statements")
    assert kb.vocabulary.entities == ("a", 'b "c"')


@pytest.mark.parametrize("mark", [" ", "\t"])
def test_quotes_keep_a_label_in_one_piece_within_a_line(write, mark):
    text = 'r "New York" a\nr "x b\nr c 9"\n'.replace(" ", mark)
    kb = tn.read(write("a.txt", text), layout="tuples")
    assert kb.vocabulary.entities == (f'"New{mark}York"', "a", '"x', "b", "c", '9"')


def test_a_first_fact_whose_labels_do_not_recur_is_no_header(write):
    triples = "".join(f"e{i}\tr{i % 2}\te{i // 2}\n" for i in range(40))
    assert len(tn.read(write("a.txt", f"Q1\tP2\tQ3\n{triples}"))) == 41
    assert tn.read(write("a.txt", f"user\tevent\titem\n{triples}")).is_table


def test_an_unclear_layout_is_asked_for(write):
    with pytest.raises(tn.InputError, match="layout="):
        tn.read(write("a.txt", "".join(f"u{i % 3} r{i % 2} i{i}\n" for i in range(30))))


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        (TUPLES, "r0\te1", "at least two entities"),
        (TUPLES, "r1\te1\t\te2", "a field is empty"),
        (STATEMENTS, "e1\tr0", "a subject, a relation and an object"),
        (STATEMENTS, "e1\tr0\te2\tq", "a qualifier has no value"),
        (STATEMENTS, "e1\tr0\te2\tobject\te3", "cannot be named"),
    ],
)
def test_a_bad_line_is_shown_with_its_file_and_number(write, text, line, problem):
    path = write("a.txt", f"{text}\r\n{line}\n{text}")
    with pytest.raises(tn.InputError, match=problem) as error:
        tn.read(path)
    assert f"{path}, line 42" in str(error.value)
    assert repr(line) in str(error.value)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "is empty"),
        (" \n\n", "is empty"),
        (bytes(range(256)), "not text"),
        ("r" + " e" * 300, "limit is 256"),
    ],
)
def test_unreadable_files(write, content, problem):
    with pytest.raises(tn.InputError, match=problem):
        tn.read(write("a.txt", content), layout="tuples")


def test_several_files_are_one_knowledge_base(write):
    lines = STATEMENTS.splitlines(keepends=True)
    parts = [write("a.txt", "".join(lines[:25])), write("b.txt", "".join(lines[:14:-1]))]
    assert as_labels(tn.read(parts)) == as_labels(tn.read(write("c.txt", STATEMENTS)))
