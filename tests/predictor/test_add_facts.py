from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import torch_nary as tn

TABLE = pd.read_csv(tn.datasets.EXAMPLE)
ROWS = TABLE[TABLE.film == "Harbour Lights"]
SEQUEL = ROWS.assign(film="Harbour Lights II")
NEWCOMER = ROWS.iloc[:1].assign(actor="Zed New")


@pytest.fixture
def own(predictor):
    """A predictor to change."""
    parts = (predictor.train, predictor.valid, predictor.test)
    return tn.Predictor(predictor.model, *parts, predictor.record, predictor.evidence)


def test_added_facts_are_evidence_and_filters_at_once(own):
    with pytest.raises(tn.InputError, match="Unknown film"):
        own.predict("cast", "director", {"film": "Harbour Lights II"})
    own.add_facts(tn.read(SEQUEL.iloc[:3]))

    given = {"film": "Harbour Lights II"}
    best = own.predict("cast", "director", given, include_known=True).iloc[0]
    assert (best.entity, best.rows) == (ROWS.director.iloc[0], 3) and 0.9 < best.probability < 1
    assert ("film", "Harbour Lights II") in best.evidence[0].facts[0][1]
    actors = own.predict("cast", "actor", given, 999, include_known=False).entity
    assert set(TABLE.actor) - set(actors) == set(SEQUEL.actor[:3])
    assert set(actors[:3]) <= set(TABLE[TABLE.director == best.entity].actor)


@pytest.mark.parametrize("evidence", [True, False])
def test_a_new_entity_can_be_the_answer(own, evidence):
    own = own if evidence else tn.Predictor(own.model, own.train, own.valid, own.test, {})
    other = TABLE[(TABLE.director == ROWS.director.iloc[0]) & (TABLE.film != "Harbour Lights")]
    given = other.iloc[0].drop("actor").to_dict() | {"character": NEWCOMER.character.iloc[0]}
    own.add_facts(tn.read(NEWCOMER))
    assert "Zed New" in set(own.predict("cast", "actor", given, k=8).entity)


def test_evaluated_facts_do_not_vouch_for_themselves(own):
    facts = tn.read(pd.concat([SEQUEL, NEWCOMER]))
    before = own.evaluate(facts).ranks
    own.add_facts(facts)
    assert own.evaluate(facts).ranks.tolist() == before.tolist()


def test_added_rows_add_up_and_are_saved_with_the_removed_ones(own, tmp_path):
    for facts in (SEQUEL, SEQUEL, NEWCOMER):
        own.add_facts(tn.read(facts))
    own.remove_facts(tn.read(pd.concat([ROWS, SEQUEL[:1]])))
    own.save(tmp_path)
    loaded = tn.load(tmp_path)
    assert (len(loaded.added), loaded.added.num_rows) == (len(SEQUEL) + 1, 2 * len(SEQUEL))
    assert loaded.context.facts.num_rows == len(TABLE) + len(SEQUEL)
    assert loaded.predict("cast", "actor", {"film": "Harbour Lights"}, 999).rows.sum() == 1
    assert loaded.train.vocabulary == own.train.vocabulary
    assert_frame_equal(*(p.predict("cast", "film", {"actor": "Zed New"}) for p in (own, loaded)))


def test_a_new_relation_is_kept_but_cannot_be_asked_about(write):
    first, second = (
        tn.read(write(name, text), layout="statements")
        for name, text in (("a.txt", "a r b\nb r c\nc r d"), ("b.txt", "a s e\na r c when e"))
    )
    predictor = tn.fit(first, epochs=1, progress=False)
    predictor.add_facts(second)
    assert set(predictor.predict("r", "object", {"subject": "a"}).entity) == {"a", "d", "e"}
    for relation, role, new in (("s", "object", "s"), ("r", "when", "when")):
        with pytest.raises(tn.InputError, match=f"'{new}' occurs only in added facts"):
            predictor.predict(relation, role, {"subject": "a"})


def test_an_added_row_with_empty_cells_leaves_partial_queries_as_they_were(own):
    before = own.predict("cast", "actor", {"film": "Harbour Lights"}, k=3)
    own.add_facts(tn.read(pd.DataFrame({"director": ["Zoe Far"], "studio": ["Elsewhere"]})))
    after = own.predict("cast", "actor", {"film": "Harbour Lights"}, k=3)
    assert_frame_equal(*(f.drop(columns="evidence") for f in (before, after)), atol=0.03)


def test_a_graphs_facts_are_a_set(write):
    kb = tn.read(write("a.txt", "a r b\na r c\nb r c\nc r d"), layout="statements")
    predictor, first = tn.fit(kb, epochs=1, dim=4, progress=False), kb.select(slice(1))
    for change, known in (("add", "bc"), ("remove", "c"), ("remove", "c"), ("add", "bc")):
        getattr(predictor, f"{change}_facts")(first)
        assert predictor.predict("r", "object", {"subject": "a"}).attrs["left_out"] == list(known)
        assert predictor.context.facts.num_rows == 2 + len(known)


def test_threads_see_the_facts_from_before_or_after_each_change(own):
    def ask(_):
        answers = own.predict("cast", "studio", {"director": ROWS.director.iloc[0]}, 999)
        return len(answers), answers.rows.sum(), answers.probability.sum() + answers.attrs["unseen"]

    def add(i):
        own.add_facts(tn.read(NEWCOMER.assign(actor=f"a{i}", studio=f"s{i}")))

    studios, rows, _ = ask(0)
    with ThreadPoolExecutor(6) as pool:
        tasks = [pool.submit(add if i % 5 == 0 else ask, i) for i in range(80)]
    seen = [task.result() for task in tasks if task.result()]
    assert all(count - studios == more - rows for count, more, _ in seen)
    assert [total for *_, total in seen] == pytest.approx([1] * 64)
    assert ask(0)[:2] == (studios + 16, rows + 16)
