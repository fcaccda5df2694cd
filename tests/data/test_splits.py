import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tables import orders

import torch_nary as tn


@given(st.integers(0, 99), st.sampled_from([1, 0.3, 7.5, 1e6]))
def test_a_split_deals_out_every_row_once(seed, weight):
    kb = tn.read(orders(300).assign(w=weight), count_column="w")
    parts = kb.split(seed=seed)
    assert sum(kb.counts_in(part) for part in parts) == pytest.approx(kb.count)
    assert [part.num_rows / kb.num_rows for part in parts] == pytest.approx(
        [0.8, 0.1, 0.1], abs=0.03
    )
    assert parts[2].among(parts[0]).any()


def test_a_weighted_graph_is_split_by_facts():
    kb = tn.read(
        [(f"s{i}", "r", "o", i + 1) for i in range(30)], layout="statements", count_column=-1
    )
    train, valid, test = kb.split()
    assert list(map(len, (train, valid, test))) == [24, 3, 3]
    assert train.num_rows + valid.num_rows + test.num_rows == kb.num_rows


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d", '"%Y-%m-%d"^^xsd:date']
)
def test_a_split_in_time_holds_out_the_latest(form):
    days = pd.Series(pd.date_range("2023-12-10", periods=50).repeat(2)).sample(
        frac=1, random_state=0
    )
    table = pd.DataFrame({"n": days.index, "k": "x", "day": days.dt.strftime(form)})
    table.loc[99, "day"] = None
    train, valid, test = (
        set(kb.to_frame().n.astype(int)) for kb in tn.read(table).split(0.1, 0.21, by="day")
    )
    assert (train, valid, test) == ({*range(68), 99}, set(range(68, 78)), set(range(78, 99)))


@pytest.mark.parametrize(
    ("days", "problem"),
    [
        (["01/02/2024", "02/01/2024", "03/01/2024"], "day or the month"),
        (["2024-01-01", "soon", "2024-01-03"], "'soon'.* no number or date"),
        (["2024", "2024", "2025"], "too few different times"),
    ],
)
def test_times_that_cannot_be_ordered_are_refused(days, problem):
    kb = tn.read(pd.DataFrame({"n": np.arange(12), "day": days * 4}))
    with pytest.raises(tn.InputError, match=problem):
        kb.split(by="day")
