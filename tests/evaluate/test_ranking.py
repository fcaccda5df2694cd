import numpy as np
import pandas as pd
import pytest
import torch
from helpers import ENCODERS, HEADS, as_facts, as_ids, as_labels, random_kb

import torch_nary as tn
from torch_nary.data import KnownAnswers
from torch_nary.evaluate import EmbeddingScorer, fit_scale


def untrained(train, valid, test, head="distmult", encoder="lookup"):
    model = tn.Model(ENCODERS[encoder](train, 8), HEADS[head](train, 8)).double()
    return tn.Predictor(model, train, valid, test, {})


def brute_force(predictor, filtered):
    """Scores one candidate at a time, and sorts."""
    parts, head = (predictor.train, predictor.valid, predictor.test), predictor.model.head
    true = {(r, tuple(sorted(slots))) for kb in parts for r, slots in as_ids(kb)}
    test, x, ranks = predictor.test, predictor.entity_vectors, []
    for relation, slots in as_ids(test):
        for i, (role, answer) in enumerate(slots):
            facts, _ = as_facts(test).open(torch.tensor([len(ranks)]))
            rest = slots[:i] + slots[i + 1 :]
            query = head.query(x[[e for _, e in rest]], facts)
            scores = {
                e: round(query.score_each(head.candidates(x[[e]])).item(), 12)
                for e, kind in enumerate(test.vocabulary.entity_types)
                if kind == test.vocabulary.roles[role].type
                and (
                    e == answer
                    or not filtered
                    or (relation, tuple(sorted([*rest, (role, e)]))) not in true
                )
            }
            ranks.append(pd.Series(scores).rank(ascending=False)[answer])
    return np.array(ranks)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("filtered", [True, False])
def test_ranks_equal_brute_force(head, filtered):
    predictor = untrained(*random_kb(facts=200, entities=7, roles=2, max_arity=3).split(), head)
    with torch.no_grad():
        predictor.model.encoder.weight[5] = predictor.model.encoder.weight[2]  # A tie.
    metrics, expected = predictor.evaluate(filtered=filtered), brute_force(predictor, filtered)
    assert metrics.ranks.tolist() == expected.tolist()
    assert metrics == pytest.approx(
        {
            "mrr": (1 / expected).mean(),
            **{f"hits@{k}": (expected <= k).mean() for k in (1, 3, 10)},
            "mean_rank": expected.mean(),
            "queries": len(expected),
        }
    )
    assert metrics.protocol.startswith("filtered" if filtered else "raw")


def test_a_table_ranks_within_each_type(cast):
    predictor = untrained(cast[0], cast[1], cast[2].select(slice(4)))
    assert predictor.evaluate().ranks.tolist() == brute_force(predictor, False).tolist()
    assert predictor.evaluate(filtered=True).ranks.tolist() == brute_force(predictor, True).tolist()


@pytest.mark.parametrize("head", HEADS)
def test_equal_scores_give_the_middle_rank(head):
    predictor = untrained(*random_kb(entities=301).split(), head)
    torch.nn.init.constant_(predictor.model.encoder.weight, 0.3)
    assert set(predictor.evaluate(filtered=False).ranks) == {(301 + 1) / 2}


def test_groups_add_up_to_the_whole(predictor):
    metrics = predictor.evaluate()
    assert "cast/actor" in metrics.by["role"]
    for groups in metrics.by.values():
        assert sum(g["queries"] for g in groups.values()) == metrics["queries"]
        mean = sum(g["mrr"] * g["queries"] for g in groups.values()) / metrics["queries"]
        assert mean == pytest.approx(metrics["mrr"])


def test_no_query_is_dropped(write):
    train = tn.read(write("a.txt", "a r b\nb r c q a\nc s d"), layout="statements")
    predictor = tn.fit(train, epochs=1, dim=8, progress=False)
    text = "a r b\na r c q b\nnew r b\na t b\na r d p c"
    metrics = predictor.evaluate(tn.read(write("b.txt", text), layout="statements"))
    assert {name: group["queries"] for name, group in metrics.by["novelty"].items()} == {
        "trained on": 2,
        "held out": 3,
        "unseen entity": 2,
        "unseen relation or role": 5,
    }
    assert metrics.by["novelty"]["unseen relation or role"]["mean_rank"] == (5 + 1) / 2
    assert metrics.by["position"]["subject/object"]["queries"] == 10
    with pytest.raises(tn.InputError, match="none of these facts"):
        predictor.evaluate(tn.read(write("c.txt", "a t b"), layout="statements"))


def test_the_graph_lacks_the_facts_being_ranked():
    kb = random_kb().unique()
    none, some = kb.select(slice(0)), kb.select(slice(10))
    seen = untrained(kb, none, some, encoder="graph")
    unseen = tn.Predictor(seen.model, kb.select(slice(10, None)), none, some, {})
    assert as_labels(some).keys() <= as_labels(seen.train).keys()
    assert seen.evaluate().ranks.tolist() == unseen.evaluate().ranks.tolist()


def test_the_fitted_scale_undoes_a_scaling_of_the_scores(cast):
    predictor = tn.fit(*cast, model="distmult", epochs=5, dim=16, progress=False)
    head = predictor.model.head
    args = (
        EmbeddingScorer(head, predictor.entity_vectors, cast[0].vocabulary),
        cast[1],
        KnownAnswers(*cast),
    )
    before = fit_scale(*args)
    with torch.no_grad():
        head.relation.weight *= 2
    assert fit_scale(*args) == pytest.approx(before / 2)
