import csv
import io

import pandas as pd
import pytest
from helpers import as_labels
from hypothesis import given
from hypothesis import strategies as st

import torch_nary as tn
from torch_nary.data import clean, share_vocabulary
from torch_nary.io import Options
from torch_nary.io.formats.delimited import Delimited
from torch_nary.io.formats.text import Text
from torch_nary.io.sources import open_source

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
    "utf-32": CLEAN.encode("utf-32"),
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
    "a comment with a comma": "# Exported,Jan 2,2027\n" + CLEAN,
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
    assert as_labels(tn.read(path, header_row=1)).keys() == {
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
@pytest.mark.parametrize("layout", [None, "table"])
def test_mistakes(write, content, problem, layout):
    with pytest.raises(tn.InputError, match=problem):
        tn.read(write("a.csv", content), layout=layout)


@pytest.mark.parametrize("above", ["", "# Exported Jan 2, 2027, by Bo\n"])
@pytest.mark.parametrize(("name", "mark"), [("a.csv", ","), ("a.tsv", "\t")])
def test_a_header_may_start_like_a_comment(write, above, name, mark):
    text = "# of seats,city,team\n" + "100,Ely,Reds\n200,Rye,Blues\n" * 2
    kb = tn.read(write(name, above + text.replace(",", mark)))
    assert (list(kb.vocabulary.roles_of(0)), kb.num_rows) == (["# of seats", "city", "team"], 4)


def test_a_header_that_looks_like_a_row_is_pointed_out(write):
    rows = "Ana,Ely,1999\nBo,Rye,2004\nCy,Rye,2004\n"
    assert "line 1 of" in (note := tn.read(path := write("a.csv", rows)).notes[-1])
    assert "as the header: 'Ana, Ely, 1999'" in note
    assert tn.read(path, header_row=1).notes == ()
    assert tn.read(write("a.csv", f"Who,Town,Year\n{rows}")).notes == ()


def test_rows_like_units_and_totals_are_read_and_pointed_out(write):
    path = write("table.csv", "firm,sales\n,$\nShell,2\nEni,1.5\nTotal,3.5")
    for kb in map(tn.read, (path, pd.read_csv(path))):
        assert as_labels(kb) == as_labels(tn.read(path)) and len(kb) == 4
        assert "looks like units" in kb.notes[0] and "looks like totals" in kb.notes[1]
    assert tn.read(write("a.csv", "size,firm\nm,\nm,Total\nl,Eni\n,Total")).num_rows == 4
    assert "looks like" not in " ".join(tn.read(path.with_name("a.csv")).notes)


def test_a_cell_that_names_an_encoding_does_not_choose_it(write):
    rows = "text/html; charset=windows-1252,ok\n" * 99 + "café,ok\n"
    assert "café" in tn.read(write("a.csv", f"a,b\n{rows}")).vocabulary.entities


def test_only_an_apostrophe_that_guards_is_dropped_and_a_note_says_so(write, tmp_path):
    kb = tn.read(write("a.csv", "a,b\n'-ism',x\n'=',x\n'+44 20,x\n''@home,x\n-ism',x\n"))
    assert kb.vocabulary.entities == ("'-ism'", "'='", "+44 20", "'@home", "-ism'", "x")
    assert "guard against formulas: 2, such as" in kb.notes[0]
    options = kb.write(path := tmp_path / "b.csv")
    assert as_labels(tn.read(path, **options)) == as_labels(kb) and "\n-" not in path.read_text()


def test_one_column_can_be_opened_though_it_holds_no_facts(write):
    (table,) = open_source(write("a.csv", "who\nAna Lee\nwho\nTotal\n"), Options(layout="table"))
    assert (table.columns, table.labels[table.code].tolist()) == (["who"], [["Ana Lee"], ["Total"]])


def test_text_in_another_encoding_asks_for_it(write):
    path = write("a.csv", "名前,町\n山田、花,東京\n".encode("cp932"))
    with pytest.raises(tn.InputError, match="encoding="):
        tn.read(path)
    assert tn.read(path, encoding="cp932").vocabulary.entities == ("山田、花", "東京")


cell = st.sampled_from(["", " ", "a", "b ", "NA", "'=é", '""', '"a"', '"a,\n\nb"', '"""a"""'])


@given(st.lists(st.tuples(cell, cell, cell).map(",".join) | st.just(""), min_size=1), st.booleans())
def test_arrows_reader_gives_the_same_cells(lines, ended):
    source = Delimited(Text("a", "\n".join(["x,y,z", *lines]) + "\n" * ended), ",", True)
    fast, slow = source.regular_matrix(), source.rows.matrix()
    assert fast.labels[fast.code].tolist() == slow.labels[slow.code].tolist()
    assert (fast.line.tolist(), fast.position.tolist()) == (
        slow.line.tolist(),
        slow.position.tolist(),
    )
