"""The parts that match by nearness, beside plain loops."""

import numpy as np
import pytest
import torch

import torch_nary as tn
from torch_nary.data import QueryBatch
from torch_nary.data.anchors import Anchors
from torch_nary.evidence.graph.nearness import NearnessIndex
from torch_nary.evidence.values.gaussian import Gaussian


def events(count):
    """Pairs who meet on a few days in a row."""
    rng, start = np.random.default_rng(0), np.datetime64("2014-01-01")
    bursts = zip(*rng.integers((25, 25, 60), size=(count, 3)).T, strict=True)
    lines = [
        (f"a{a}", f"r{i % 2}", f"b{b}", str(start + day + i))
        for a, b, day in bursts
        for i in range(3)
    ]
    return tn.read(lines, layout="statements")


def test_counts_by_nearness_equal_a_loop_over_the_other_facts():
    kb = events(150)
    rows, day = kb.entity.reshape(-1, 3), kb.vocabulary.coordinates
    queries = QueryBatch.of_slots(kb, np.arange(1, 90, 3))
    candidates = np.c_[queries.answer, np.roll(queries.answer, 4)]
    found = NearnessIndex(kb).features(queries, candidates, leave_one_out=True) - 1
    for (q, j), candidate in np.ndenumerate(candidates):
        others = np.delete(rows, q, 0)
        gap = abs(day[others[:, 2]] - day[rows[q, 2]])
        pair = (others[:, 0] == rows[q, 0]) & (others[:, 1] == candidate)
        assert found[q, j, 7:11].tolist() == [(pair & (gap <= n)).sum() for n in (0, 1, 3, 10)]
        assert found[q, j, 44] == ((others[:, 1] == candidate) & (gap <= 3)).sum()


def test_a_graph_answers_by_nearness_in_time_and_says_so():
    train, valid, test = events(400).split()
    predictor = tn.fit(train, valid, test, model="patterns", progress=False)
    metrics = predictor.evaluate()
    assert metrics.by["position"]["subject/object"]["mrr"] > 0.65
    assert metrics.errors["time"]["error"] < metrics.errors["time"]["median_error"] * 0.7
    relation, (subject, _, time) = test.labels(0)
    best = predictor.without_held_out().predict(relation, "object", [subject, time]).iloc[0]
    assert str(best.evidence[0]).startswith(("the same two met 1 day", "the same two met 2 days"))


def test_a_values_vector_lies_between_its_anchors():
    kb = tn.read([{"x": f"{n / 7:.2f}", "y": "a"} for n in range(200)])
    anchors, values = Anchors.of(kb), torch.tensor(kb.vocabulary.coordinates)[:, None].nan_to_num()
    assert len(np.unique(anchors.snap(kb).entity)) < 12
    trained = torch.zeros_like(values).index_copy_(
        0, at := torch.tensor(anchors.entities[0]), values[at]
    )
    torch.testing.assert_close(anchors.spread(trained, kb.vocabulary), values)


def test_the_gaussian_finds_a_sum_despite_missing_cells():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(500, 2)) @ [[1, 0, 1], [0, 1, 1]]
    holed = np.where(rng.random(x.shape) < 0.1, np.nan, x)
    gaussian = Gaussian.fit(holed, np.ones(500), np.zeros(3, bool), np.full(3, 0.01))
    median = gaussian.quantiles(x * [1, 1, np.nan], 2, np.zeros(1))[:, 0]
    assert median == pytest.approx(x[:, 2], abs=0.02)
