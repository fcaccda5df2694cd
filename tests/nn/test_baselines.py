"""HypE, RAM, StarE and GRAN against their papers' equations, written a fact at a time."""

import pytest
import torch
import torch.nn.functional as F
from helpers import as_facts, as_ids, random_kb
from torch.testing import assert_close

import torch_nary as tn
from torch_nary import nn
from torch_nary.models.baselines import positions
from torch_nary.testing import check_head

DIM = 8


def hype(head, r, slots):
    product = head.relation.weight[r]
    for role, e in slots:
        maps = [e.unfold(0, 2, 2) @ omega for omega in head.filters[head.position[role]]]
        product = product * head.project(torch.cat(maps))
    return product.sum()


def ram(head, r, slots):
    rows = torch.stack(
        [head.pattern.weight[head.position[role]].view(-1, 2) for role, _ in slots], 1
    )
    bases, total = [basis.exp() / basis.exp().sum() for basis in rows], 0
    for role, _ in slots:
        mixture = head.mixture.weight[role].softmax(0)
        pattern, term = len(slots) * sum(map(torch.mul, mixture, bases)), mixture @ head.basis
        for row, (_, e) in zip(pattern, slots, strict=True):
            term = term * (row @ e.view(2, -1))
        total = total + term.sum()
    return total


def gran(head, r, slots):
    """The last slot is the open one."""
    tokens, edges = [head.relation.weight[r]], {}
    for i, (role, e) in enumerate(slots):
        tokens.append(head.mask if i == len(slots) - 1 else e)
        value = len(tokens) - 1
        if head.position[role] < 2:
            edges[0, value] = head.position[role]
        else:
            tokens.append(head.attribute.weight[role])
            edges[0, value + 1], edges[value, value + 1] = 2, 3
    h, width = head.first_norm(torch.stack(tokens)), DIM // 2
    extra = h.new_zeros(2, len(h), len(h), width)
    for (i, j), kind in edges.items():
        extra[:, i, j] = extra[:, j, i] = head.edges[:, kind]
    for layer in head.layers:
        key, values = layer.key_value(h).chunk(2, 1)
        parts = (part.split(width, 1) for part in (layer.query(h), key, values))
        z = [
            torch.stack(
                [
                    ((k + extra[0, i]) @ q[i] / width**0.5).softmax(0) @ (v + extra[1, i])
                    for i in range(len(h))
                ]
            )
            for q, k, v in zip(*parts, strict=True)
        ]
        h = layer.first_norm(h + layer.merge(torch.cat(z, 1)))
        h = layer.last_norm(h + layer.narrow(F.gelu(layer.widen(h))))
    return head.last_norm(F.gelu(head.out(h[value]))) @ slots[-1][1]


def stare(head, r, slots):
    *visible, (open_role, candidate) = slots
    qualifiers = sorted(role for role, _ in visible if head.position[role] > 1)
    tokens = [head.relation.weight[r] + head.role.weight[open_role]]
    for role, e in visible:
        place = head.place.weight[
            2 + qualifiers.index(role) if role in qualifiers else head.position[role]
        ]
        tokens += [e + place, head.role.weight[role] + place][: 1 + (role in qualifiers)]
    return head.out(head.layers(torch.stack(tokens)[None])[0].mean(0)) @ candidate / DIM**0.5


KINDS = {hype: nn.HypE, ram: nn.RAM, gran: nn.GRAN, stare: nn.StarEDecoder}


@pytest.mark.parametrize("equation", KINDS)
def test_a_head_follows_its_equation_and_the_contract(equation):
    kb = random_kb(facts=10, entities=4)
    sizes = (kb.num_relations, kb.num_roles)[equation is ram :]
    head = KINDS[equation](*sizes, DIM, [role % 4 for role in range(kb.num_roles)]).double()
    x = torch.randn(kb.num_entities, DIM, dtype=torch.float64)
    facts, visible = as_facts(kb).open(torch.arange(len(kb.entity)))
    naive = [
        equation(
            head,
            r,
            [*((role, x[e]) for role, e in slots[:i] + slots[i + 1 :]), (slots[i][0], x[1])],
        )
        for r, slots in as_ids(kb)
        for i in range(len(slots))
    ]
    assert_close(head(x[torch.tensor(kb.entity)[visible]], facts, x)[:, 1], torch.stack(naive))
    check_head(head)


def test_stares_encoder_follows_its_equation_and_hides_facts():
    lines = [
        ("a", "r", "b", "q", "c", "p", "a"),
        ("b", "s", "c"),
        ("a", "s", "c"),
        ("c", "r", "d", "q", "b"),
    ]
    kb = tn.read(lines, layout="statements")
    encoder = nn.StarEEncoder(kb.num_entities, kb.num_roles, DIM, positions(kb))
    x, role, (layer,) = encoder.weight, encoder.role, encoder.layers

    def phi(a, b):
        return torch.view_as_real(
            torch.complex(a[::2], a[1::2]) * torch.complex(b[::2], b[1::2])
        ).flatten()

    shown = [slots for _, slots in as_ids(kb)[:3]]
    degree = [sum(e == v for slots in shown for _, e in slots[:2]) for v in range(len(x))]
    total = [layer.own(phi(e, layer.loop)) for e in x]
    for slots in shown:
        extra = layer.qualifier(sum((phi(x[e], role[q]) for q, e in slots[2:]), torch.zeros(DIM)))
        for to in (0, 1):
            (own, v), (_, u) = slots[to], slots[1 - to]
            message = layer.directions[to](phi(x[u], 0.8 * role[own] + 0.2 * extra))
            total[v] = total[v] + message / (degree[u] * degree[v]) ** 0.5
    ours = encoder(kb.to_hetero_data(), torch.tensor([3]))
    assert_close(ours, x + layer.norm(torch.stack(total)).tanh(), atol=1e-4, rtol=1e-4)
