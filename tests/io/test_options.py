import pandas as pd
import pytest
from helpers import as_labels
from hypothesis import given
from hypothesis import strategies as st

import torch_nary as tn
from torch_nary.data import share_vocabulary
from torch_nary.data.limits import MAX_LABEL

LOG = """id,event,who,what,age
1,bought,Ana,tea,17
2,sold,Bo,tea,18
3,bought,Ana,tea,?
4,met,Bo,,70
"""


@pytest.fixture
def log(write):
    return write("log.csv", LOG)


def test_columns_are_chosen_before_duplicates_are_merged(log):
    kb = tn.read(log, columns=["who", "what"])
    assert as_labels(kb) == as_labels(tn.read(log, exclude=["id", "event", "age"]))
    assert (len(kb), kb.notes[-1]) == (3, "Rows that repeat another, and add to its count: 1.")


def test_a_relation_column_gives_each_relation_the_roles_that_it_fills(log, write):
    kb = tn.read(log, relation_column="event", exclude="id")
    assert kb.vocabulary.relations == ("bought", "sold", "met")
    assert list(kb.vocabulary.roles_of(2)) == ["who", "age"]
    later = tn.read(write("new.csv", "who,event,what,id\nBo,lent,tea,5\n"), like=kb)
    assert share_vocabulary(kb, later)[1].labels(0) == ("lent", [("who", "Bo"), ("what", "tea")])
    with pytest.raises(tn.InputError, match="line 6: the relation's cell"):
        tn.read(write("a.csv", LOG + "5,,Bo,tea,1\n"), relation_column="event")


def test_bins_by_edges_hold_for_later_tables(log, write):
    kb = tn.read(log, columns=["who", "age"], bins={"age": [65, 18]}, missing="?")
    assert kb.vocabulary.entities[2:] == ("below 18", "18 to 65", "65 and up")
    later = write("new.csv", "age;who\n17,5;Ana\n18 to 65;Bo\n")
    assert share_vocabulary(kb, tn.read(later, like=kb))[1].among(kb).all()
    with pytest.raises(tn.InputError, match="not read with the bins"):
        share_vocabulary(kb, tn.read(later))


@given(st.sets(st.integers(-999, 999), min_size=12, max_size=40), st.integers(2, 6))
def test_counted_bins_are_equally_full_and_in_order(numbers, count):
    frame = pd.DataFrame({"n": sorted(numbers), "k": "k"})
    kb = tn.read(frame, bins={"n": count}, deduplicate=False)
    bins = pd.Series([dict(kb.labels(f)[1])["n"] for f in range(len(kb))])
    assert bins.nunique() == count == (bins != bins.shift()).sum()
    assert bins.value_counts().max() - bins.value_counts().min() <= 1


def test_options_settle_what_is_ambiguous(write):
    path = write("a.csv", "Export:2020\nwho:what\nЮля:чай\n".encode("cp1251"))
    kb = tn.read(path, delimiter=":", encoding="cp1251", header_row=2)
    assert kb.labels(0) == ("a", [("who", "Юля"), ("what", "чай")])


def test_a_split_folder_takes_its_bins_from_train(write):
    for split, ages in (("train", (1, 2, 3, 4)), ("valid", (9,)), ("test", (0,))):
        path = write(f"x/{split}.csv", "age,kind\n" + "".join(f"{age},k\n" for age in ages))
    _, valid, test = tn.datasets.load(path.parent, bins={"age": 2})
    assert [kb.labels(0)[1][0][1] for kb in (valid, test)] == ["3 and up", "below 3"]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"colums": ["who"]}, "Did you mean 'columns'"),
        ({"columns": ["WHO", "what"]}, "Did you mean 'who'"),
        ({"columns": ["who"]}, "at least two columns"),
        ({"bins": {"age": 2}}, r"'\?' is not clearly a number.*missing="),
        ({"bins": {"id": 1}}, "2 bins or more"),
        ({"multi": {"who": ""}}, "needs a separator"),
        ({"header_row": 9}, "nothing in that row"),
        ({"encoding": "nonesuch"}, "cannot be read as"),
    ],
)
def test_mistakes(log, options, problem):
    with pytest.raises(tn.InputError, match=problem):
        tn.read(log, **options)


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ({"a": "x" * (MAX_LABEL + 1), "b": "y"}, "32,768 characters"),
        ({f"c{j}": "x" for j in range(300)}, "row 1: this row has 300 cells"),
        ({"a": list(range(300)), "b": "y"}, "301 slots"),
        ({name: list(range(20)) for name in "abcd"}, "160,000 instances"),
    ],
)
def test_limits(row, problem):
    with pytest.raises(tn.InputError, match=problem) as error:
        tn.read(pd.DataFrame([row]))
    assert len(str(error.value)) < 500


@given(st.lists(st.tuples(*[st.sampled_from(["a", "b", "c", ""])] * 3), min_size=1, max_size=30))
def test_rows_of_many_relations_keep_their_order_and_their_cells(rows):
    rows = [(f"r{kind}", x, y or "z") for kind, x, y in rows]
    frame = pd.DataFrame(rows, columns=["kind", "x", "y"])
    kb = tn.read(frame, relation_column="kind", deduplicate=False)
    facts = [(kind, [("x", x)] * bool(x) + [("y", y)]) for kind, x, y in rows]
    assert [kb.labels(i) for i in range(len(kb))] == facts
    assert kb.num_roles == len({(kind, role) for kind, slots in facts for role, _ in slots})
