from itertools import permutations

import numpy as np
import pytest
import torch
from helpers import as_facts, as_ids, random_kb
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from torch.testing import assert_close

import torch_nary as tn
from torch_nary.data.fact_nodes import group_keys
from torch_nary.evaluate.classification import classification_figures, corrupt, fit_thresholds

QUICK = {"dim": 16, "epochs": 15, "passes": 4, "lr": 0.1, "progress": False}


@pytest.fixture(scope="module")
def tuples(tmp_path_factory):
    """Three relations over three kinds of entity, in which one entity tells the next's group."""
    rng, lines = np.random.default_rng(0), []
    for name, kinds in (("ab", "ab"), ("ca", "ca"), ("abc", "abc")) * 150:
        group = rng.integers(4)
        lines.append(" ".join([name, *(f"{k}{group}{rng.integers(6)}" for k in kinds)]))
    (path := tmp_path_factory.mktemp("facts") / "facts.txt").write_text("\n".join(lines))
    return tn.read(path, layout="tuples").split(0.2, 0.2)


@pytest.fixture(scope="module")
def fitted(tuples):
    return tn.fit(*tuples, model="m-transh", **QUICK | {"dim": 8, "epochs": 40, "lr": 0.05})


def whole(predictor, kb):
    x = predictor.entity_vectors[kb.entity.tolist()]
    return predictor.model.head.score(x, as_facts(kb)).detach().numpy()


@pytest.mark.parametrize("seed", range(3))
def test_a_corruption_changes_one_slot_within_its_role_and_is_false(seed):
    seen = random_kb(seed, facts=60, entities=4, roles=2, max_arity=2)
    kb = seen.select(slice(30))
    false, kept = corrupt(kb, seen, seen, np.random.default_rng(0))
    true = [(r, sorted(slots)) for r, slots in as_ids(seen)]
    assert len(kept) > 15
    for (r, slots), (r_before, before) in zip(as_ids(false), as_ids(kb.select(kept)), strict=True):
        (changed,) = (new for new, old in zip(slots, before, strict=True) if new != old)
        assert r == r_before and (r, sorted(slots)) not in true
        assert any(changed in own for _, own in true)


def test_thresholds_are_the_best_there_are_and_figures_are_scikit_learns():
    rng = np.random.default_rng(0)
    relation, truth = np.repeat([0, 2, 3], [60, 60, 5]), rng.random(125) < 0.5
    scores = (rng.normal(size=125) + truth + relation).round(1)
    thresholds = fit_thresholds(scores, truth, relation, 5)
    for own, threshold in zip((0, None, 2, None, None), thresholds, strict=True):
        part = slice(None) if own is None else relation == own
        right = [np.mean((scores > t)[part] == truth[part]) for t in (threshold, -9, *scores)]
        assert right[0] == max(right)
    margin = scores - thresholds[relation]
    expected = [accuracy_score(truth, margin > 0), f1_score(truth, margin > 0)]
    expected.append(roc_auc_score(truth, margin))
    assert list(classification_figures(margin, truth).values()) == pytest.approx(expected)


def test_classify_gives_whole_fact_scores_and_tells_true_from_false(fitted, tuples):
    train, valid, test = tuples
    table = fitted.classify(test)
    assert fitted.context.embedding_scorer.fact_scores(test) == pytest.approx(
        whole(fitted, test), abs=1e-5
    )
    assert fitted.evaluate_classification(raw=True)["auc"] > 0.75
    assert table.verdict.equals(table.score > table.threshold)
    figures = fitted.evaluate_classification(draws=3)
    assert figures["accuracy"] > 0.65 and figures["auc"] > 0.75 and figures["draws"] == 3

    true = train.joined(valid).joined(test)
    false, _ = corrupt(test, train, true, np.random.default_rng(5))
    right = np.concatenate([table.verdict, ~fitted.classify(false).verdict])
    assert fitted.evaluate_classification(false=false)["accuracy"] == pytest.approx(right.mean())
    with pytest.raises(tn.InputError, match="give valid= to fit"):
        fitted.without_held_out().classify(test)


def test_the_default_model_classifies_with_its_evidence(predictor):
    assert predictor.evaluate_classification(draws=1)["accuracy"] > 0.8
    assert predictor.classify(predictor.train.select(slice(20))).verdict.all()
    held_out = tn.Predictor(
        predictor.model, predictor.train, predictor.valid, predictor.valid, {}, predictor.evidence
    )
    assert predictor.classify(predictor.test).score.equals(held_out.classify(predictor.test).score)


def test_relations_are_ranked_over_all_orders_of_the_entities(fitted, tuples):
    train, words = tuples[0], tuples[0].vocabulary
    labels = ["c12", "a13"]
    table = fitted.predict_relation(labels)
    assert table.equals(fitted.predict_relation(labels[::-1]).assign(slots=table.slots))
    assert (table.relation[0], table.slots[0]) == ("ca", [("1", "c12"), ("2", "a13")])
    for name, score in zip(table.relation, table.score, strict=True):
        r, ids = words.relation_id(name), [words.entities.index(label) for label in labels]
        roles = list(words.roles_of(r).values())
        both = [tn.KnowledgeBase(words, [r], [0, 2], roles, order) for order in permutations(ids)]
        assert score == pytest.approx(max(whole(fitted, kb)[0] for kb in both), abs=1e-5)
    assert sorted(table.relation) == ["ab", "ca"]

    test = tuples[2].select(slice(30))
    ranks = []
    for relation, slots in map(test.labels, range(len(test))):
        ranks.append(list(fitted.predict_relation([e for _, e in slots]).relation).index(relation))
    assert fitted.evaluate_relations(test)["mean_rank"] == pytest.approx(1 + np.mean(ranks))
    for entities, problem in (
        (["a1x3"], "Did you mean"),
        (train.vocabulary.entities[:4], "No rel"),
    ):
        with pytest.raises(tn.InputError, match=problem):
            fitted.predict_relation(entities)


def test_the_nearest_facts_are_those_of_the_same_group(fitted, tuples):
    train, _, test = tuples
    x = torch.nn.functional.normalize(fitted.entity_vectors)
    expected = [x[[e for _, e in slots]].mean(0) * (len(slots) - 1) for _, slots in as_ids(test)]
    assert_close(fitted.fact_vectors(test), torch.stack(expected))
    _, slots = train.labels(0)
    near = fitted.nearest_facts(train.select([0]), k=3)
    assert near.similarity.is_monotonic_decreasing and near.similarity[0] < 1 - 1e-6
    assert all(slots[0][1][:2] in fact for fact in near.fact)


def test_a_binary_model_ranks_per_triple_and_per_slot_and_is_saved(tuples, tmp_path):
    triples = tn.fit(*(kb.star_to_clique() for kb in tuples), model="transh", **QUICK)
    slots = triples.per_slot(*tuples)
    assert triples.evaluate()["queries"] == 2 * len(tuples[2].star_to_clique())
    assert slots.evaluate()["mrr"] > 0.3
    slots.save(tmp_path)
    assert tn.load(tmp_path).evaluate() == slots.evaluate()


@pytest.mark.parametrize("model", ["gm-transh-radius", "triplere-nodepiece"])
def test_models_with_tables_of_their_own_are_saved_whole(tuples, tmp_path, model):
    predictor = tn.fit(*tuples, model=model, **QUICK | {"epochs": 2})
    predictor.save(tmp_path)
    assert np.array_equal(tn.load(tmp_path).evaluate().ranks, predictor.evaluate().ranks)


def test_the_oracle_is_labelled_and_uses_the_node_of_the_whole_fact(tuples, fitted):
    predictor = tn.fit(*tuples, model="m-transh-id", **QUICK | {"epochs": 3})
    train, _, test = tuples
    honest, oracle = predictor.evaluate(), predictor.evaluate(oracle=True)
    assert "oracle" in oracle.protocol and "oracle" not in honest.protocol
    # Both take one node for the slot that a fact's group varies in, and may differ for the others.
    same = test.query_keys() == group_keys(test, among=train)[test.fact]
    assert np.array_equal(honest.ranks[same], oracle.ranks[same])
    assert not np.array_equal(honest.ranks[~same], oracle.ranks[~same])
    with pytest.raises(tn.InputError, match="oracle=True is for"):
        fitted.evaluate(oracle=True)
