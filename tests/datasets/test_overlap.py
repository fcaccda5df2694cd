"""A split that has next to nothing in common with train is a mistake."""

import numpy as np
import pandas as pd
import pytest

import torch_nary as tn
from torch_nary.data import share_vocabulary
from torch_nary.data.splits import check_overlap

LINES = [f"r{i % 3}\te{i % 17}\te{i % 11}\te{i % 7}\n" for i in range(200)]


def folder(write, test):
    write("x/train.txt", "".join(LINES[:120]))
    write("x/valid.txt", "".join(LINES[120:160]))
    return write("x/test.txt", "".join(test)).parent


def test_a_leading_id_is_named(write):
    test = [f"instance{i}\t{line}" for i, line in enumerate(LINES[160:])]
    with pytest.raises(tn.InputError, match=r"100% .*test\.txt .*'instance0'.* one more column"):
        tn.datasets.load(folder(write, test))


@pytest.mark.parametrize(("letter", "kind"), [("r", "relation"), ("e", "entities")])
def test_other_labels_are_named(write, letter, kind):
    test = [line.replace(letter, letter.upper()) for line in LINES[160:]]
    with pytest.raises(tn.InputError, match=f"{kind}.* spell their labels alike"):
        tn.datasets.load(folder(write, test))
    assert len(tn.datasets.load(folder(write, test[:5]))[2]) == 5
    assert len(tn.datasets.load(folder(write, test[:20] + LINES[180:]))[2]) == 40


def test_a_table_may_have_any_number_of_columns_that_are_always_new():
    i = np.arange(200)
    ids = {f"id{j}": i + j / 100 for j in range(20)}
    frame = pd.DataFrame({**ids, "day": i // 10, "town": i % 3})

    def check(later):
        check_overlap(*share_vocabulary(tn.read(frame[:150]), tn.read(later)), "later")

    check(frame[150:])
    with pytest.raises(tn.InputError, match="100% of the entities in later"):
        check(frame[150:].assign(town="Ely"))
