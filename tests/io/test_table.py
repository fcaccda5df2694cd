import csv
import io

import pandas as pd
import pytest
from helpers import as_labels
from hypothesis import given
from hypothesis import strategies as st

import torch_nary as tn
from torch_nary.data import clean, share_vocabulary

CLEAN = "actor,rôle,film\nZoë,Iris,Tide\nBo,,Tide\nRenée,Iris,Mile\n"
FACTS = {
    ("cast", (("actor", "Zoë"), ("film", "Tide"), ("rôle", "Iris"))): 1,
    ("cast", (("actor", "Bo"), ("film", "Tide"))): 1,
    ("cast", (("actor", "Renée"), ("film", "Mile"), ("rôle", "Iris"))): 1,
}
SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed": CLEAN.replace("ë", "e\u0308"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": CLEAN.replace("Tide", '"Tide"'),
    "title": "The cast,,\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "comment": "# Exported Jan 2, 2027\n" + CLEAN,
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "spaces around quotes": CLEAN.replace("Tide", ' "Tide" '),
    "title of two cells": "Exported,2020\n\n" + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "repeated header": CLEAN + CLEAN + CLEAN,
    "repeated row": CLEAN + "Bo,,Tide",
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it(write, content):
    assert as_labels(tn.read(write("cast.csv", content))) == FACTS


def test_a_frame_reads_like_its_file():
    assert as_labels(tn.read(pd.read_csv(io.StringIO(CLEAN)), relation="cast")) == FACTS
    numbers = tn.read(pd.DataFrame({"year": [1999, None], "price": [1.5, 2.25]}))
    assert set(numbers.vocabulary.entities) == {"1999", "1.5", "2.25"}


label = st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=6) | st.text(
    '\n",; a', max_size=6
)


@given(
    st.lists(st.tuples(label, label), max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_text_survives(tmp_path_factory, rows, delimiter, quoting):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    rows = [("x", "y"), *rows]
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter, quoting=quoting).writerows([("a", "b"), *rows])
    facts = [
        tuple((c, clean(v)) for c, v in zip("ab", row, strict=True) if clean(v)) for row in rows
    ]
    assert as_labels(tn.read(path, layout="table")).keys() == {
        ("t", slots) for slots in facts if slots
    }


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_file_of_odd_letters_is_not_mistaken_for_another_encoding(write, encoding):
    kb = tn.read(write("a.csv", "a,b\nÜ,Ü\nabc,Ü\nÜ,abc\n".encode(encoding)))
    assert set(kb.vocabulary.entities) == {"Ü", "abc"}


@pytest.mark.parametrize("cell", ['"Red" Adair', '"open', '12"'])
def test_a_quote_that_encloses_no_cell_is_its_labels_own(write, cell):
    kb = tn.read(write("a.tsv", f'a\tb\n{cell}\tx\nBo\t9"\n'), layout="table")
    assert kb.vocabulary.entities == (cell, "Bo", "x", '9"')


def test_labels_that_look_alike_stay_apart_and_are_pointed_out(write):
    kb = tn.read(write("a.csv", "a,b\nAna Lee,x\nana lee,x\nAna\u00a0Lee,x\nBo,x\n"))
    assert len(kb) == 4
    assert "case or spacing, and stay apart: 3, such as 'Ana Lee'" in kb.notes[0]


def test_labels_are_exact_strings(write):
    kb = tn.read(write("a.csv", "a,b\n007,x\n7,x\nna,x\n1e3,x\n"))
    assert kb.vocabulary.entities == ("007", "7", "na", "1e3", "x")


def test_a_column_of_whole_numbers_loses_its_points(write):
    kb = tn.read(write("a.csv", "year,version\n1999.0,1.0\n,1.5\n-7.0,1\n1999,1\n"))
    assert kb.vocabulary.entities == ("1999", "-7", "1.0", "1.5", "1")
    assert "year as whole numbers" in kb.notes[0]


def test_text_columns_that_overlap_share_a_type(write):
    path = write(
        "a.csv", "buyer,seller,city,user,item\nAna,Bo,Ely,7,7\nBo,Cy,Bo,8,8\nCy,Di,Rye,9,9\n"
    )
    kb = tn.read(path)
    assert kb.vocabulary.types == ("buyer", "city", "user", "item")
    assert kb.num_entities == 4 + 3 + 3 + 3
    assert kb.notes == ("The columns buyer, seller share the type 'buyer'.",)
    kb = tn.read(path, types={"buyer": "b", "seller": "s", "user": "n", "item": "n"})
    assert kb.vocabulary.types == ("b", "s", "city", "n")
    with pytest.raises(tn.InputError, match="Did you mean 'seller'"):
        tn.read(path, types={"seler": "s"})


def test_cells_of_several_lines_do_not_hide_the_separator(write):
    frame = pd.DataFrame({"customer": list("abc"), "address": "1 High St\nLeeds\nUK"})
    assert as_labels(tn.read(write("table.csv", frame.to_csv()))) == as_labels(tn.read(frame))


def test_a_value_is_one_entity_whatever_else_its_column_holds(write):
    times = pd.to_datetime(["2020-01-01 10:30", "2020-01-02 00:00"])
    frame = pd.DataFrame({"rating": [3.5, 4.0], "time": times})
    whole, part = tn.read(frame), tn.read(frame[1:])
    for first, second in ((whole, part), (part, whole)):
        assert share_vocabulary(first, second)[0].num_entities == 4


def test_a_header_is_detected_in_a_tsv(write):
    path = write("cast.tsv", tn.datasets.EXAMPLE.read_text().replace(",", "\t"))
    assert as_labels(tn.read(path)) == as_labels(tn.read(tn.datasets.EXAMPLE))


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ('a,b\n"1\n2",3\n4,5,6\n', "line 4: a cell stands under no name.*'4,5,6'"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3: a quoted cell is malformed"),
        ("a,a\n1,2\n", "two columns named 'a'"),
        ("full name\nAna Lee\nBo Dace\n", "at least two columns"),
        ("a,knows,b\nb,knows,c\nc,knows,d\n", "line 1: this seems no header, as 'knows'"),
        ("a,b\n", "no rows"),
    ],
)
def test_mistakes(write, content, problem):
    with pytest.raises(tn.InputError, match=problem):
        tn.read(write("a.csv", content))
