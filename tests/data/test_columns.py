import numpy as np
import pandas as pd
import pytest
from helpers import as_labels

import torch_nary as tn
from torch_nary.data import QueryBatch
from torch_nary.data.columns import predictable
from torch_nary.data.roles import count_missing, repeated_roles, usual_roles
from torch_nary.data.summary import summarize

RNG = np.random.default_rng(0)
ORDERS = pd.DataFrame(
    {
        "id": range(200),
        "who": RNG.integers(12, size=200),
        "what": RNG.choice(list("abcdefgh"), 200),
        "stars": RNG.choice([3.5, 4.5], 200),
        "remark": [f"Left it at the door at {i % 170} past" for i in range(200)],
    }
)
USEFUL = ORDERS[["who", "what", "stars"]]
QUICK = {"model": "distmult", "epochs": 1, "dim": 4, "progress": False}


def test_each_kind_is_named():
    found = summarize([tn.read(ORDERS)])["unpredictable"]
    assert list(found) == ["table/id", "table/remark"]
    for kind, word in zip(found.values(), ("row id", "free text"), strict=True):
        assert word in kind


def test_a_key_that_another_table_refers_to_is_no_row_id():
    lines = pd.DataFrame({"id": np.arange(400) // 2, "box": ["s", "m"] * 200})
    found = summarize([tn.read({"orders": ORDERS, "lines": lines})])["unpredictable"]
    assert list(found) == ["orders/remark"]


def test_leaving_out_equals_never_reading_and_can_be_overruled():
    (kb,), notes = predictable([tn.read(ORDERS)])
    assert as_labels(kb) == as_labels(tn.read(USEFUL))
    assert (kb.vocabulary.types, kb.num_entities) == (tuple(USEFUL), USEFUL.nunique().sum())
    assert (len(notes), kb.num_rows, len(kb)) == (2, 200, len(USEFUL.drop_duplicates()))
    (kb,), _ = predictable([tn.read(ORDERS, keep=["id"])])
    assert kb.vocabulary.schema.left_out == ["remark"]


def test_fit_says_what_it_leaves_out_and_equal_rows_are_other_rows(caplog, tmp_path):
    train, valid, test = tn.read(ORDERS).split(test=0.3)
    tn.fit(train, valid, test, **QUICK).save(tmp_path)
    assert "Left out the column 'table/id'" in caplog.text
    predictor = tn.load(tmp_path)
    assert predictor.test.among(predictor.train).any()
    metrics = predictor.evaluate(test)
    assert "trained on" not in metrics.by["novelty"] and metrics["queries"] == 3 * 60
    with pytest.raises(tn.InputError, match="'id' was left out"):
        predictor.predict("table", "who", {"id": "7"})


def test_train_alone_decides_which_columns_are_left_out():
    train, test = tn.read(ORDERS[["id", "who", "what"]]), tn.read(ORDERS[["id", "what"]])
    assert tn.fit(train, None, test, **QUICK).train.vocabulary.schema.left_out == ["id"]


def test_a_column_whose_rows_recur_is_no_row_id():
    who = np.arange(300) % 30
    assert not summarize([tn.read(pd.DataFrame({"who": who, "town": who % 5, "land": who % 2}))])[
        "unpredictable"
    ]


def test_duplicates_and_overlap_between_splits_are_counted():
    kb = tn.read(USEFUL.drop_duplicates())
    parts = [kb.select(np.array(facts)) for facts in ([0, 0, 1, 2], [2, 3], [1, 2, 4])]
    summary = summarize(parts)
    assert summary["duplicates"] == 1
    assert summary["overlap"] == {"valid in train": 1, "test in train": 2, "test in valid": 1}


def test_a_few_empty_cells_leave_a_role_usual_and_repeats_make_up_for_none():
    frame = pd.DataFrame(
        {"a": [None, *"bcdefghi"], "b": "x", "c": [list("stuvwxyz")] * 2 + [None] * 7}
    )
    kb = tn.read(frame)
    assert usual_roles(kb).tolist() == [True, True, False]
    assert repeated_roles(kb).tolist() == [False, False, True]
    assert count_missing(QueryBatch.of_slots(kb, kb.ptr[:3]), np.ones(3, bool)).tolist() == [
        1,
        0,
        1,
    ]
