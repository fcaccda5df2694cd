import pytest
import torch
import torch.nn.functional as F
from helpers import HEADS, random_kb
from torch.nn import Embedding
from triples import BINARY_HEADS

from torch_nary.data.clique import role_pairs
from torch_nary.models.m_transh import gm_transh
from torch_nary.nn import Clique, Head, Query, TransH
from torch_nary.testing import check_head

OURS = HEADS | {name: lambda _, d, make=make: make(3, d) for name, make in BINARY_HEADS.items()}
OURS["gm-transh"] = lambda kb, d: gm_transh(kb, d, kind="cosine")[0].head
OURS["clique"] = lambda kb, d: Clique(TransH(45, d), kb.num_roles, role_pairs(kb))


@pytest.mark.parametrize("name", OURS)
def test_our_heads_pass_and_are_left_alone(name):
    head = OURS[name](random_kb(), 8)
    before, state = [p.clone() for p in head.parameters()], torch.get_rng_state()
    check_head(head, **{"num_relations": 3, "dim": 8} if name == "clique" else {})
    assert head.training and torch.equal(torch.get_rng_state(), state)
    torch.testing.assert_close(list(head.parameters()), before, rtol=0, atol=0)


class Translation(Head):
    """TransE, which fails on anything but triples."""

    binary = True

    def __init__(self, num_relations, dim):
        super().__init__()
        self.shift = Embedding(num_relations, dim)

    def query(self, x, facts):
        assert torch.equal(facts.role ^ 1, facts.open_role)
        assert torch.equal(facts.role // 2, facts.relation)
        sign = 1 - 2 * (facts.role[:, None] % 2)
        return Query.l1(-torch.ones_like(x), x + sign * self.shift(facts.relation))


def test_a_binary_head_gets_triples():
    check_head(Translation(3, 4))


class Gated(Head):
    """Sound, with queries that differ between a fact's slots. Each subclass has one mistake."""

    def __init__(self, num_roles, dim):
        super().__init__()
        self.gate = Embedding(num_roles, dim)

    def context(self, x, facts):
        return facts.sum(self.gate(facts.role) * x).tanh()

    def query(self, x, facts):
        return Query.dot(self.gate(facts.open_role) * self.context(x, facts))


def spoilt(**methods):
    return type("Spoilt", (Gated,), methods)


def with_context(change):
    return spoilt(context=lambda self, x, facts: change(Gated.context(self, x, facts)))


def with_noise(self, num_roles, dim):
    Gated.__init__(self, num_roles, dim)
    self.noise = torch.randn(dim)


MISTAKES = {
    "finite scores": with_context(torch.log),
    "leaves its inputs": spoilt(candidates=lambda self, x: x.mul_(2)),
    "not random": with_context(F.dropout),
    "other queries": with_context(lambda h: h - h.mean(0)),
    "in its batch": spoilt(
        query=lambda self, x, f: Query.l2(self.gate(f.open_role), f.sum(x), group=f.relation)
    ),
    "other candidates": spoilt(candidates=lambda self, x: F.normalize(x, dim=0)),
    "order of a fact's slots": spoilt(
        context=lambda self, x, f: x.new_zeros(len(f.relation), 4).index_put((f.fact,), x)
    ),
    "mean of its slots": spoilt(score=lambda self, x, facts: 2 * Head.score(self, x, facts)),
    "For the visible entities": with_context(torch.Tensor.detach),
    "lowers its loss": spoilt(query=lambda self, x, f: Query.constant(f.sum(x).sum(1))),
    "rebuild it": spoilt(
        __init__=with_noise, context=lambda self, x, f: f.sum(x) + self.noise.to(x)
    ),
}


@pytest.mark.parametrize("rule", MISTAKES)
def test_a_mistake_is_named(rule):
    with pytest.raises(AssertionError, match=rule):
        check_head(MISTAKES[rule](5, 4))


def test_sizes_come_from_the_constructor_or_the_caller():
    class Odd(Gated):
        def __init__(self, width):
            super().__init__(3, width)

    check_head(Gated(5, 4))
    check_head(Odd(4), dim=4, num_roles=3)
    with pytest.raises(TypeError, match="give check_head dim="):
        check_head(Odd(4))
    with pytest.raises(TypeError, match="an instance"):
        check_head(Gated)
