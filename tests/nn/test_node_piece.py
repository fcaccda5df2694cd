from collections import Counter
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import torch
from helpers import as_ids, random_kb
from torch.testing import assert_close
from triples import random_triples

import torch_nary as tn
from torch_nary import nn
from torch_nary.models.recipes import find_recipe
from torch_nary.nn import tokens


def neighbours(kb):
    graph = nx.empty_graph(kb.num_entities)
    graph.add_edges_from((a, b) for _, slots in as_ids(kb) for _, a in slots for _, b in slots)
    return graph


def spelt(kb, **options):
    options = {"num_anchors": 10, "anchors_per_entity": 4, "roles_per_entity": 2} | options
    return nn.NodePiece(kb.num_entities, kb.num_roles, 8, **options).tokenize(kb.to_hetero_data())


@pytest.mark.parametrize("seed", range(4))
def test_tokens_are_the_nearest_anchors_and_the_commonest_roles(seed):
    kb = random_kb(seed, facts=50, entities=70)  # Some entities are isolated, some in small parts.
    encoder, graph = spelt(kb), neighbours(kb)
    anchors = {int(encoder.anchors[e, 0]): e for e in range(70) if encoder.distances[e, 0] == 0}
    assert len(anchors) == 10
    for e in range(70):
        hops = nx.single_source_shortest_path_length(graph, e)
        nearest = sorted(hops[a] for a in anchors.values() if a in hops)[:4]
        assert encoder.distances[e].tolist() == nearest + [tokens.FAR] * (4 - len(nearest))
        own = encoder.anchors[e].tolist()
        assert [hops[anchors[a]] for a in own[: len(nearest)]] == nearest
        assert sorted(Counter(own).values())[: len(nearest)] == [1] * len(nearest)
        assert own[len(nearest) :] == [10] * (4 - len(nearest))
        count = Counter(kb.role[kb.entity == e].tolist())
        found = sorted((count[r] for r in encoder.roles[e].tolist() if r < 5), reverse=True)
        assert found == [n for _, n in count.most_common(2)]
    assert encoder().isfinite().all()


def test_anchors_are_chosen_by_degree_and_page_rank():
    kb = random_triples(facts=400, entities=60)
    kb = kb.select(kb.entity[::2] != kb.entity[1::2])
    chosen = tokens.choose_anchors(tokens.Slots(kb.entity, kb.fact, kb.role, 60), 20, seed=0)
    graph = nx.MultiGraph(kb.entity.reshape(-1, 2).tolist())
    assert [graph.degree[e] for e in chosen[:8]] == sorted(dict(graph.degree).values())[:-9:-1]
    rank = nx.pagerank(graph)
    assert set(chosen[8:16]) == set(sorted(set(rank) - set(chosen[:8]), key=rank.get)[-8:])
    assert len(set(chosen)) == 20


@pytest.mark.parametrize("concatenate", [True, False])
def test_the_formula(concatenate):
    m = spelt(random_kb(facts=50, entities=30), concatenate=concatenate).eval()
    torch.nn.init.normal_(m.distance.weight, std=0.1)
    parts = torch.cat([m.anchor(m.anchors) + m.distance(m.distances.long()), m.role(m.roles)], 1)
    expected = m.narrow(m.widen(parts.flatten(1) if concatenate else parts.sum(1)).relu())
    assert_close(m(), expected)
    assert_close(*(torch.autograd.grad(x.sin().sum(), [*m.parameters()]) for x in (m(), expected)))
    with torch.no_grad():
        assert_close(m.subset(torch.tensor([7, 2])), expected[[7, 2]])


def test_tokens_are_cached_by_content(tmp_path, monkeypatch):
    kb, encoder = random_kb(), nn.NodePiece(12, 5, 8, 4)
    first = encoder.tokenize(kb.to_hetero_data(), cache=tmp_path).anchors.clone()
    encoder.tokenize(replace(kb, role=kb.role[::-1]).to_hetero_data(), cache=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2
    monkeypatch.setattr(tokens, "choose_anchors", None)
    assert torch.equal(encoder.tokenize(kb.to_hetero_data(), cache=tmp_path).anchors, first)


def test_an_unseen_entity_is_spelt_from_its_neighbours():
    kb = random_triples(facts=60, entities=20)
    train = kb.select(~np.isin(np.arange(60), kb.fact[kb.entity == 3]))
    encoder = spelt(train).eval()
    before = encoder()
    ids, x = encoder.unseen(kb.to_hetero_data())
    assert ids.tolist() == [3]
    assert not torch.allclose(x[0], before[3])
    assert torch.equal(encoder(), before)
    known = tokens.Tokens(*(t.numpy() for t in (encoder.anchors, encoder.distances, encoder.roles)))
    _, new = tokens.extend_tokens(known, tokens.Slots(kb.entity, kb.fact, kb.role, 20), 10, 6)
    near = {int(known.anchors[e, 0]) for e in neighbours(kb)[3] if known.distances[e, 0] == 0}
    assert near
    assert set(new.anchors[new.distances == 1]) == near


def test_the_papers_parameter_count_but_for_inverse_relations():
    with torch.device("meta"):
        head = find_recipe("ogbl-wikikg2", "triplere-nodepiece").head(535, 200, 6.0)
        model = tn.Model(nn.NodePiece(2_500_604, 1070, 200), head)
    # The entry has 3 vectors for each of 535 inverse relations and a padding one, and 2 constants.
    # Its tokens reuse 1,071 of its vectors, where ours have their own.
    assert sum(p.numel() for p in model.parameters()) + (3 * 536 - 1071) * 200 + 2 == 7_289_002


def test_it_must_be_tokenized():
    with pytest.raises(tn.InputError, match="tokenize"):
        nn.NodePiece(3, 2, 4)()


def test_added_entities_get_their_spelt_vectors(write):
    lines = [f"e{i} r e{(i * 7 + 1) % 30}" for i in range(30)]
    train = tn.read(write("train.txt", "\n".join(lines)), layout="statements")
    model = tn.Model(nn.NodePiece(30, 2, 8, 5), nn.DistMult(1, 8))
    predictor = tn.fit(train, model=model, epochs=1, progress=False)
    predictor.add_facts(tn.read(write("more.txt", "new r e3"), layout="statements"))
    ids, expected = model.encoder.unseen(train.joined(predictor.added).to_hetero_data())
    vectors = predictor.vectors()
    assert vectors.entity[int(ids)] == "new"
    assert vectors.iloc[30, 2:].tolist() == pytest.approx(expected[0].tolist())


def test_a_damaged_or_unwritable_cache_of_tokens_costs_only_time(tmp_path):
    kb = random_kb(facts=40, entities=20)
    search = (tokens.Slots(kb.entity, kb.fact, kb.role, 20), 5, kb.num_roles, 3, 2, 0)
    expected = tokens.find_tokens(*search, tmp_path)
    (entry,) = tmp_path.iterdir()
    whole = entry.read_bytes()
    for content in (b"", b"text", whole[:200]):
        entry.write_bytes(content)
        assert_close(tokens.find_tokens(*search, tmp_path), expected)
        assert entry.stat().st_size == len(whole)
    assert_close(tokens.find_tokens(*search, entry / "below a file"), expected)
