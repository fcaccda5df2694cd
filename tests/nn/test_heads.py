"""Each head against its paper's equation, written a fact at a time."""

import pytest
import torch
from helpers import HEADS, as_facts, as_ids, random_kb
from torch.testing import assert_close

from torch_nary import nn

DIM = 6


def unit(v):
    return v / v.norm()


def distmult(head, r, slots):
    return (head.relation.weight[r] * torch.stack([e for _, e in slots]).prod(0)).sum()


def m_transh(head, r, slots):
    n, total = unit(head.normal.weight[r]), unit(head.offset.weight[r])
    for role, e in slots:
        total = total + head.weight.weight[role] * (unit(e) - (n @ unit(e)) * n)
    return -total @ total


def triplere(head, r, slots):
    total = head.translation.weight[r]
    for role, e in slots:
        tail = role in (head.arguments["tail_roles"] or [])
        total = total + (-1 if tail else 1) * unit(e) * (head.role.weight[role] + head.u)
    return head.gamma - total.abs().sum()


def correlate(head, r, slots):
    """The last slot is the open one."""
    *visible, (open_role, candidate) = slots
    roles = [role for role, _ in visible]
    u = head.blank.weight[open_role] + head.conv.bias
    for role, e in visible:
        u = u + DIM**0.5 * unit(e) @ torch.block_diag(*head.conv.weight[role]) / roles.count(role)
    u = u.relu()
    ef = unit(candidate) @ torch.diag(head.diagonal.weight[open_role]) @ u
    return 0.5 * m_transh(head.er, r, slots) + 2 * ef + 3 * u @ head.relation.weight[r]


def slot_mixer(head, r, slots):
    """The last slot is the open one."""
    *visible, (open_role, candidate) = slots
    h = head.relation.weight[r] + head.blank.weight[open_role]
    h = head.sum_norm(h + sum(head.gate.weight[role] * head.entity_norm(e) for role, e in visible))
    h = h + head.narrow(torch.nn.functional.gelu(head.widen(h)))
    return (h * head.out.weight[open_role] + head.bias.weight[open_role]) @ unit(candidate)


def whole_fact(head, r, slots):
    return sum(head.gate.weight[role] * e for role, e in slots).tanh().sum()


EQUATIONS = dict(
    zip(
        HEADS,
        [distmult, m_transh, triplere, triplere, correlate, slot_mixer, whole_fact],
        strict=True,
    )
)


@pytest.fixture(params=HEADS)
def case(request):
    kb = random_kb(facts=12, entities=5)
    head = HEADS[request.param](kb, DIM).double()
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter)
    x = torch.randn(kb.num_entities, DIM, dtype=torch.float64, requires_grad=True)

    def filled(r, slots, i, vector):
        visible = [(role, x[e]) for role, e in slots[:i] + slots[i + 1 :]]
        return EQUATIONS[request.param](head, r, [*visible, (slots[i][0], vector)])

    return kb, head, x, filled


def test_queries_and_their_gradients(case):
    kb, head, x, filled = case
    facts, visible = as_facts(kb).open(torch.arange(len(kb.entity)))
    ours = head(x[torch.tensor(kb.entity)[visible]], facts, x)
    rows = [(r, slots, i) for r, slots in as_ids(kb) for i in range(len(slots))]
    naive = torch.stack([filled(*row, e) for row in rows for e in x]).view_as(ours)
    assert_close(ours, naive)
    weight, inputs = torch.randn_like(ours), [x, *head.parameters()]
    assert_close(*(torch.autograd.grad(out, inputs, weight) for out in (ours, naive)))


def test_a_whole_fact_scores_the_mean_of_its_queries(case):
    kb, head, x, filled = case
    naive = [
        sum(filled(r, slots, i, x[e]) for i, (_, e) in enumerate(slots)) / len(slots)
        for r, slots in as_ids(kb)
    ]
    assert_close(head.score(x[kb.entity.tolist()], as_facts(kb)), torch.stack(naive))


def test_the_hidden_entity_does_not_reach_its_query(case):
    kb, head, x, _ = case
    for slot in range(len(kb.entity)):
        entity = torch.tensor(kb.entity)
        facts, visible = as_facts(kb).open(torch.tensor([slot]))
        before = head(x[entity[visible]], facts, x)
        entity[slot] = (entity[slot] + 1) % kb.num_entities
        assert torch.equal(head(x[entity[visible]], facts, x), before)


@pytest.mark.parametrize(("u", "a", "b"), [(0, 1, 1), (1, 1, 1), (0, 1, 0), (0.125, 0.5, 0.125)])
def test_triplere_on_triples(u, a, b):
    head = nn.TripleRE(1, 2, DIM, gamma=12, u=u, a=a, b=b, tail_roles=[1])
    (h, t), (r_h, r_t) = torch.randn(2, DIM), head.role.weight
    r_m = head.translation.weight[0] if b else 0
    naive = 12 - (unit(h) * (a * r_h + u) - unit(t) * (a * r_t + u) + b * r_m).norm(p=1)
    triple = nn.Facts(torch.tensor([0]), torch.tensor([0, 0]), torch.tensor([0, 1]))
    assert_close(head.score(torch.stack([h, t]), triple)[0], naive)


def test_the_penalty_is_over_each_relations_own_roles():
    head = nn.MTransH(3, 4, DIM, diagonal=True, constraint=0.6)
    # Relation 0 has the roles 0, 1 and 3, relation 2 has 2 and 3, and relation 1 is absent.
    facts = nn.Facts(*map(torch.tensor, ([0, 0, 2], [0, 0, 1, 1, 1, 2, 2], [0, 1, 0, 1, 3, 2, 3])))
    sums = torch.stack([head.weight.weight[roles].sum(0) for roles in ([0, 1, 3], [2, 3])])
    slant = torch.stack([unit(head.normal.weight[r]) @ unit(head.offset.weight[r]) for r in (0, 2)])
    expected = 0.3 * (sums.square().mean() + slant.square().mean())
    assert_close(head.penalty(None, facts.open(torch.tensor([0, 4, 5]))[0]), expected)


def test_a_head_without_a_formula_says_so():
    with pytest.raises(NotImplementedError, match="must define query or score"):
        nn.Head().score(torch.randn(2, DIM), as_facts(random_kb(facts=2, max_arity=1)))
