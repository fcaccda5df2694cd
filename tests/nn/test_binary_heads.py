"""The heads for triples, against PyKEEN's interactions."""

import pytest
import torch
import torch.nn.functional as F
from helpers import as_facts, as_ids, random_kb
from torch.testing import assert_close
from triples import BINARY_HEADS, random_triples

import torch_nary as tn
from torch_nary import nn
from torch_nary.data.clique import role_pairs
from torch_nary.ops import TableRows

DIM = 8
HEADS = BINARY_HEADS | {
    "distmult": nn.DistMult,
    "triplere": lambda r, d: nn.TripleRE(r, 2 * r, d, tail_roles=[1, 3, 5]),
    "triplere-v2": lambda r, d: nn.TripleRE(r, 2 * r, d, u=1, tail_roles=[1, 3, 5]),
    "pairre": lambda r, d: nn.TripleRE(r, 2 * r, d, b=0, tail_roles=[1, 3, 5]),
}


def as_complex(x):
    return torch.complex(*x.chunk(2, -1))


def peer(name, head, h, r, t):
    from pykeen.nn import modules as m

    if head.unit:
        h, t = F.normalize(h), F.normalize(t)
    match name.partition("-")[0]:
        case "transe":
            return m.TransEInteraction(head.p, power_norm=True)(h, head.translation(r), t)
        case "transh":
            vectors = (F.normalize(head.normal(r)), head.translation(r))
            return m.TransHInteraction(2, power_norm=True)(h, vectors, t)
        case "transr":
            vectors = (head.translation(r), head.matrix[r])
            return m.TransRInteraction(2, max_projection_norm=1e9)(h, vectors, t)
        case "rotate":
            turn = torch.exp(1j * torch.pi * head.angle(r) / head.half_turn)
            if head.p == 1:  # PyKEEN takes the 2-norm, whatever it is given.
                return -(as_complex(h) * turn - as_complex(t)).abs().sum(1)
            return m.RotatEInteraction()(as_complex(h), turn, as_complex(t))
        case "complex":
            return m.ComplExInteraction()(*map(as_complex, (h, head.relation(r), t)))
        case "autosf":
            parts = (x.chunk(4, 1) for x in (h, head.relation(r), t))
            return m.AutoSFInteraction(head.blocks, num_blocks=4)(*parts)
        case "ntn":
            v_h, v_t = (head.linear(2 * r + i).view(len(r), 3, DIM) for i in (0, 1))
            return m.NTNInteraction()(h, (head.tensor[r], v_h, v_t, head.bias(r), head.out(r)), t)
        case "distmult":
            return m.DistMultInteraction()(h, head.relation(r), t)
        case "pairre":
            return m.PairREInteraction(1)(h, (head.role(2 * r), head.role(2 * r + 1)), t)
    vectors = (head.role(2 * r), head.translation(r), head.role(2 * r + 1))
    return m.TripleREInteraction(head.u)(h, vectors, t)


def randomised(head):
    for parameter in head.double().parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    return head


def opened(kb, x):
    facts, visible = as_facts(kb).open(torch.arange(len(kb.entity)))
    return x[torch.tensor(kb.entity)[visible]], facts


@pytest.mark.parametrize("name", HEADS)
def test_scores_and_gradients_equal_pykeens(name):
    kb, head = random_triples(facts=9, entities=5), randomised(HEADS[name](3, DIM))
    x = torch.randn(5, DIM, dtype=torch.float64, requires_grad=True)
    rows = []
    for r, ((_, h), (_, t)) in as_ids(kb):
        rows += [(e, r, t) for e in range(5)] + [(h, r, e) for e in range(5)]
    h, r, t = torch.tensor(rows).T
    expected = peer(name, head, x[h], r, x[t]).view(-1, 5) + getattr(head, "gamma", 0)
    ours = head(*opened(kb, x), x)
    assert_close(ours, expected)
    weight, inputs = torch.randn_like(ours), [x, *head.parameters()]
    assert_close(*(torch.autograd.grad(out, inputs, weight) for out in (ours, expected)))

    entity = torch.tensor(kb.entity)
    assert_close(head.score(x[entity], as_facts(kb)), expected[range(0, 18, 2), entity[::2]])
    index = torch.randint(5, (18, 4))
    picked = (
        head.float()
        .query(*opened(kb, x.float()))
        .score_all(head.picks(TableRows(x.float()), index))
    )
    assert_close(picked, expected.gather(1, index).float(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("reciprocal", [False, True])
def test_relation_prediction_ranks_the_scores_that_the_head_gives(reciprocal):
    kb, head = random_triples(facts=4), randomised(nn.ComplEx(3, DIM, reciprocal, n3=0.1))
    x = torch.randn(12, DIM, dtype=torch.float64)
    (given, facts), answer = opened(kb, x), x[kb.entity.tolist()]
    forward, table = facts.open_role % 2 == 1, as_complex(head.relation.weight)
    swap = (forward | reciprocal)[:, None]
    h, t = as_complex(given.where(swap, answer)), as_complex(answer.where(swap, given))
    scores = ((h * t.conj()) @ table.T).real
    row = 2 * facts.relation + forward if reciprocal else facts.relation
    assert_close(head.query(given, facts).score_each(answer), scores[range(8), row])

    rivals = nn.ContrastiveBatch(answer, x, torch.zeros(2, 0).long(), torch.ones(12))
    n3 = 0.1 * sum((z.abs() ** 3).sum() for z in (h, table[row], t)) / 8
    expected = nn.SoftmaxLoss().contrast(head.query(given, facts), rivals) + n3
    expected = expected + 2 * F.cross_entropy(scores, row)
    assert_close(nn.RelationPredictionLoss(2)(head, given, facts, rivals), expected)


@pytest.mark.parametrize("name", ["transh", "complex"])
def test_a_clique_adds_up_the_triples_of_the_open_slot(name):
    kb = random_kb(facts=10, entities=5)
    pairs = role_pairs(kb)[1:]  # One pair of roles is unknown.
    head = nn.Clique(randomised(HEADS[name](len(pairs), DIM)), kb.num_roles, pairs)
    x, expected = torch.randn(5, DIM, dtype=torch.float64), torch.zeros(len(kb.entity), 5).double()
    queries = [(r, slots, i) for r, slots in as_ids(kb) for i in range(len(slots))]
    for scores, (r, slots, i) in zip(expected, queries, strict=True):
        for role, e in slots[:i] + slots[i + 1 :]:
            if (pair := (r, *sorted((role, slots[i][0])))) in pairs:
                h, t = (x[[e] * 5], x)[:: 1 if role <= slots[i][0] else -1]
                scores += peer(name, head.head, h, torch.full((5,), pairs.index(pair)), t).detach()
    assert_close(head(*opened(kb, x), x), expected)
    entity = torch.tensor(kb.entity)
    own = head.query(*opened(kb, x)).score_each(head.candidates(x[entity]))
    assert_close(own, expected[range(len(entity)), entity])


def test_other_facts_are_refused(cast):
    with pytest.raises(tn.InputError, match="star_to_clique"):
        nn.TransE(3, DIM)(*opened(random_kb(), torch.randn(12, DIM)), torch.randn(2, DIM))
    with pytest.raises(tn.InputError, match="star_to_clique"):
        tn.fit(cast[0], model="rotate")
