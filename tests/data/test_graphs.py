import numpy as np
import pytest
import torch
from helpers import as_ids, as_labels, random_kb
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

import torch_nary as tn
from torch_nary import KnowledgeBase
from torch_nary.data.graphs import FILLS

TRIPLES = [("ana", "knows", "bo"), ("bo", "knows", "cy"), ("cy", "made", "ana")]


def triples(kb):
    return [(dict(s)["subject"], r, dict(s)["object"]) for r, s in map(kb.labels, range(len(kb)))]


@given(st.integers(0, 99))
def test_a_fact_graph_comes_back(seed):
    kb = random_kb(seed)
    data = kb.to_hetero_data()
    assert as_ids(KnowledgeBase.from_hetero_data(data)) == as_ids(kb)
    order = torch.randperm(len(kb.role))
    data[FILLS].edge_index = data[FILLS].edge_index[:, order]
    data[FILLS].role = data[FILLS].role[order]
    assert as_labels(KnowledgeBase.from_hetero_data(data, kb.vocabulary)) == as_labels(kb)


def test_fact_graphs_without_labels_meet_by_id():
    kb = random_kb()
    whole, part = (
        KnowledgeBase.from_hetero_data(facts.to_hetero_data()) for facts in (kb, kb.select([3, 4]))
    )
    assert as_ids(tn.data.align(part, whole.vocabulary)) == as_ids(kb)[3:5]


def test_edges_are_the_triples_that_a_file_gives(write):
    edge_index, edge_type = torch.tensor([[0, 1, 2], [1, 2, 0]]), torch.tensor([0, 0, 1])
    labels = ["ana", "bo", "cy"], ["knows", "made"]
    kb = KnowledgeBase.from_edge_index(edge_index, edge_type, *labels)
    file = write("t.txt", "".join("\t".join(triple) + "\n" for triple in TRIPLES))
    assert tn.data.align(tn.read(file, layout="statements"), kb.vocabulary).among(kb).all()
    assert triples(kb) == TRIPLES
    kb = KnowledgeBase.from_edge_index(edge_index.numpy(), edge_type.numpy(), 5)
    assert (kb.num_entities, kb.role.tolist()) == (5, [0, 1, 0, 1, 2, 3])
    assert triples(kb)[2] == ("2", "1", "0")


def test_a_typed_graph_keeps_its_types_and_loses_its_reversed_copies():
    data = HeteroData()
    data["user"].num_nodes, data["item"].x = 3, torch.randn(4, 2)
    data["user", "buys", "item"].edge_index = torch.tensor([[0, 2, 1], [3, 0, 0]])
    data["item", "buys", "user"].edge_index = torch.tensor([[1], [1]])
    data["user", "rates", "item"].edge_index = torch.tensor([[2], [2]])
    kb = KnowledgeBase.from_hetero_data(ToUndirected()(data))
    assert kb.vocabulary.relations == ("user__buys__item", "item__buys__user", "rates")
    assert kb.entity.tolist() == [0, 6, 2, 3, 1, 3, 4, 1, 2, 5]
    assert len(kb.notes) == 3
    predictor = tn.fit(kb, model="distmult", epochs=1, progress=False)
    answers = predictor.predict("rates", "object", {"subject": "2"})
    assert sorted(answers.entity) == ["0", "1", "3"]


@pytest.mark.parametrize("inverses", [False, True])
def test_pykeen_triples(inverses):
    factories = pytest.importorskip("pykeen.triples")
    factory = factories.TriplesFactory.from_labeled_triples(
        np.array(TRIPLES), create_inverse_triples=inverses
    )
    kb = KnowledgeBase.from_pykeen(factory)
    assert (sorted(triples(kb)), kb.num_relations) == (TRIPLES, 2)
    assert kb.vocabulary.entities.index("cy") == factory.entity_to_id["cy"]
    assert as_ids(KnowledgeBase.from_pykeen(factory.to_core_triples_factory())) == as_ids(kb)


def test_mistakes_show_their_values():
    edge_index, edge_type = torch.tensor([[0, 1, 2], [1, 2, 0]]), torch.tensor([0, 0, 1])
    for arguments, message in [
        ((edge_index.T, edge_type), r"not \[3, 2\] and \[3\]"),
        ((edge_index - 1, edge_type), "entity ids from -1 to 1"),
        ((edge_index, edge_type.float()), "not float32"),
        ((edge_index, edge_type, 2), "entity id lies outside the vocabulary, which has 2"),
        ((edge_index, edge_type, ["a", "b", "a "]), "2 entity ids have the label 'a'"),
    ]:
        with pytest.raises(tn.InputError, match=message):
            KnowledgeBase.from_edge_index(*arguments)
    with pytest.raises(tn.InputError, match="see from_edge_index"):
        KnowledgeBase.from_hetero_data(Data(edge_index=edge_index))
