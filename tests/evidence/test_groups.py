"""Group-by counts and the choice of groupings, against pandas."""

import numpy as np
import pytest
from tables import noise

import torch_nary as tn
from torch_nary.data import QueryBatch
from torch_nary.evidence import Indexes
from torch_nary.evidence.table.cell_lists import LENGTH, ROWS, cell_lists
from torch_nary.evidence.table.groupings import choose_groupings


def indexed(table):
    kb = tn.read(table)
    rows = Indexes(kb, kb).rows
    return (
        kb,
        rows,
        choose_groupings(rows, np.zeros(kb.num_roles, bool), np.random.default_rng(0), None),
    )


@pytest.mark.parametrize("leave_one_out", [0, 1])
def test_a_groups_counts_are_those_of_a_group_by(leave_one_out):
    table = noise(400, 4, 3).assign(c4=lambda t: t.c0 + t.c1)
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.1)
    kb, rows, groupings = indexed(table)
    queries = QueryBatch.of_slots(kb, np.flatnonzero(kb.role == 4)[:30])
    lists, _ = cell_lists(rows, groupings, queries, [], np.full(30, float(leave_one_out)))
    labels = np.array(kb.vocabulary.entities)[kb.vocabulary.candidates[4]]
    for q, fact in enumerate(queries.fact):
        row = dict(kb.labels(fact)[1])
        names = [[f"c{c}" for c in columns if c >= 0] for columns in groupings.columns[4]]
        for g, own in enumerate([*names, [name for name in row if name != "c4"]]):
            expected = {}
            if own and set(own) <= set(row):
                expected = table[
                    (table[own] == [row[c] for c in own]).all(axis=1)
                ].c4.value_counts()
                expected = expected - leave_one_out * (expected.index == row["c4"])
                expected = expected[expected > 0].to_dict()
            counts = (lists.features[q, :LENGTH, g] * lists.groups[q, g, ROWS]).round().tolist()
            assert {
                labels[c]: n for c, n in zip(lists.column[q].tolist(), counts, strict=True) if n
            } == expected


def test_columns_that_tell_only_together_are_found_and_noise_is_not():
    table = noise(600, 5, 4)
    table["c4"] = (table.c1.str[-1].astype(int) + table.c3.str[-1].astype(int)) % 4
    _, _, groupings = indexed(table)
    wide = [[sorted(c[c >= 0]) for c in own if c[1] >= 0] for own in groupings.columns]
    assert wide[4][0] == [1, 3] and wide[0] == wide[2] == []
