"""``check_head``: tests on random facts that a head keeps the contract of ``Head``."""

import json
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.testing import assert_close

from torch_nary.nn import Facts, Head, OpenFacts
from torch_nary.predictor.config import construct, describe

_FACTS, _CANDIDATES, _MAX_ARITY = 12, 5, 5


def check_head(
    head: Head,
    *,
    dim: int | None = None,
    num_relations: int | None = None,
    num_roles: int | None = None,
) -> None:
    """Raises an ``AssertionError`` that names the first rule that ``head`` breaks, if any.

    A head that passes trains, ranks and saves like the built-in ones. The checks run on a copy,
    in float64 on the CPU, with facts of 1 to 5 slots. A head with ``binary = True`` gets triples
    instead, in which relation ``r`` has the roles ``2r`` and ``2r + 1``.

    Args:
        head: The head. Small sizes are enough, and quicker.
        dim: The entity vectors' width. By default, the constructor's argument of that name.
        num_relations: The number of relations. Likewise, or else 1.
        num_roles: The number of roles. Likewise, or else 1.
    """
    if not isinstance(head, Head):
        raise TypeError(f"Expected an instance of torch_nary.nn.Head, not {head!r}.")
    dim = dim or head.arguments.get("dim")
    if dim is None:
        raise TypeError(f"{type(head).__name__} has no argument named dim: give check_head dim=.")
    relations = num_relations or head.arguments.get("num_relations")
    roles = num_roles or head.arguments.get("num_roles")

    with torch.random.fork_rng([]), torch.enable_grad():
        torch.manual_seed(0)
        case = _Case.random(head, dim, relations, roles)
        for rule, check in _RULES.items():
            try:
                check(replace(case, head=deepcopy(case.head), x=case.x.clone()))
            except Exception as error:
                raise AssertionError(
                    f"{type(head).__name__} breaks the rule that {rule}.\n"
                    f"{type(error).__name__}: {error}"
                ) from error


@dataclass(frozen=True)
class _Case:
    """A head, some facts with a vector ``x`` per slot, and other entities' vectors."""

    head: Head
    facts: Facts
    x: Tensor
    others: Tensor

    @classmethod
    def random(cls, head: Head, dim: int, relations: int | None, roles: int | None) -> "_Case":
        head = deepcopy(head).to("cpu", torch.float64).eval()
        for parameter in head.parameters():  # A start at zero or one would hide mistakes.
            parameter.detach().add_(0.1 * torch.randn_like(parameter))
        if head.binary:
            relation = torch.randint(relations or (roles or 2) // 2, (_FACTS,))
            fact = torch.arange(_FACTS).repeat_interleave(2)
            role = 2 * relation[fact] + torch.arange(len(fact)) % 2
        else:
            relation = torch.randint(relations or 1, (_FACTS,))
            fact = torch.repeat_interleave(torch.arange(_FACTS) % _MAX_ARITY + 1)
            role = torch.randint(roles or 1, fact.shape)
        x, others = (torch.randn(n, dim, dtype=torch.float64) for n in (len(fact), _CANDIDATES))
        return cls(head, Facts(relation, fact, role), x, others)

    def open(self, slots: Tensor | None = None) -> tuple[Tensor, OpenFacts]:
        """A head's inputs for queries on these slots, or on all."""
        facts, visible = self.facts.open(torch.arange(len(self.x)) if slots is None else slots)
        return self.x[visible], facts

    def scores(self, slots: Tensor | None = None) -> Tensor:
        return self.head(*self.open(slots), self.others)

    def own_scores(self) -> Tensor:
        """Each slot's score for the entity that fills it."""
        return self.head.query(*self.open()).score_each(self.head.candidates(self.x))

    def whole_scores(self) -> Tensor:
        return self.head.score(self.x, self.facts)


def _expect(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _shapes(case: _Case) -> None:
    for scores, shape in (
        (case.scores(), [len(case.x), _CANDIDATES]),
        (case.whole_scores(), [_FACTS]),
        (torch.as_tensor(case.head.penalty(*case.open())), []),
    ):
        _expect(list(scores.shape) == shape, f"Expected shape {shape}, not {list(scores.shape)}.")
        _expect(scores.isfinite().all(), "A score or the penalty is not finite.")


def _inputs_stay(case: _Case) -> None:
    x, facts = case.open()
    inputs = (x, facts, case.x, case.facts, case.others.clone())
    before = deepcopy(inputs)
    case.head(x, facts, inputs[-1])
    case.whole_scores()
    assert_close(inputs, before)


def _repeatable(case: _Case) -> None:
    assert_close(case.scores(), case.scores())


def _queries_apart(case: _Case) -> None:
    slots = torch.arange(len(case.x))
    assert_close(torch.cat([case.scores(slot) for slot in slots.split(1)]), case.scores())
    # The trainer puts queries of one role side by side, where a wrong `group` would join them.
    for key in (case.facts.role, case.facts.relation[case.facts.fact]):
        order = key.argsort(stable=True)
        assert_close(case.scores(order), case.scores()[order])


def _candidates_apart(case: _Case) -> None:
    query = case.head.query(*case.open())
    alone = [case.head.candidates(row).expand(len(case.x), -1) for row in case.others.split(1)]
    assert_close(torch.stack([query.score_each(x) for x in alone], 1), case.scores())


def _slot_order(case: _Case) -> None:
    order = torch.randperm(len(case.x))
    order = order[case.facts.fact[order].argsort(stable=True)]
    facts = case.facts._replace(role=case.facts.role[order])
    shuffled = replace(case, facts=facts, x=case.x[order])
    assert_close(shuffled.scores(), case.scores()[order])
    assert_close(shuffled.whole_scores(), case.whole_scores())


def _whole_fact(case: _Case) -> None:
    own = case.own_scores().split(case.facts.fact.bincount().tolist())
    assert_close(case.whole_scores(), torch.stack([scores.mean() for scores in own]))


def _gradients(case: _Case) -> None:
    """Compares each tensor's gradient with a finite difference, along a random direction."""
    case = replace(case, x=case.x.requires_grad_(), others=case.others.clone().requires_grad_())
    tensors = {"the visible entities": case.x, "the candidates": case.others}
    tensors |= {name: p for name, p in case.head.named_parameters() if p.requires_grad}
    weight, step = torch.randn(len(case.x), _CANDIDATES, dtype=torch.float64), 1e-7

    def total() -> Tensor:
        return (weight * case.scores()).sum()

    gradients = torch.autograd.grad(total(), list(tensors.values()), materialize_grads=True)
    for (name, tensor), gradient in zip(tensors.items(), gradients, strict=True):
        direction = F.normalize(torch.randn_like(tensor).flatten(), dim=0).view_as(tensor)
        with torch.no_grad():
            tensor += step * direction
            above = total()
            tensor -= 2 * step * direction
            slope = float(above - total()) / (2 * step)
            tensor += step * direction
        given = float((gradient.to_dense() * direction).sum())
        close = abs(given - slope) <= 1e-3 * (1 + abs(slope))
        _expect(close, f"For {name}, autograd gives a slope of {given:.4g}, not {slope:.4g}.")


def _learns(case: _Case) -> None:
    """Small steps against the gradient, on the entities too: a head may have no parameters."""
    x = case.x.requires_grad_()
    tensors = [x, *(p for p in case.head.parameters() if p.requires_grad)]

    def loss() -> Tensor:
        return F.cross_entropy(case.head(*case.open(), x), torch.arange(len(x)))

    before = loss().item()
    case.head.train()
    for _ in range(5):
        cost = loss() + case.head.penalty(*case.open())
        gradients = torch.autograd.grad(cost, tensors, materialize_grads=True)
        for tensor, gradient in zip(tensors, gradients, strict=True):
            _expect(gradient.to_dense().isfinite().all(), "A gradient is not finite.")
            tensor.detach().sub_(0.003 * gradient.to_dense().sign())
    case.head.eval()
    after = loss().item()
    _expect(after < before - 1e-9, f"The loss went from {before:.6g} to {after:.6g}.")


def _saves(case: _Case) -> None:
    config = json.loads(json.dumps(describe(case.head)))
    head = construct(config, [type(case.head)]).double().eval()
    head.load_state_dict(case.head.state_dict())
    assert_close(replace(case, head=head).scores(), case.scores())


_RULES: dict[str, Callable[[_Case], None]] = {
    "it gives finite scores of the right shape, in its inputs' dtype": _shapes,
    "it leaves its inputs as they are": _inputs_stay,
    "it is not random in evaluation mode": _repeatable,
    "a query's scores do not depend on the other queries in its batch": _queries_apart,
    "a candidate's score does not depend on the other candidates": _candidates_apart,
    "the order of a fact's slots means nothing": _slot_order,
    "a whole fact's score is the mean of its slots' queries": _whole_fact,
    "gradients reach its parameters and the entities": _gradients,
    "training lowers its loss": _learns,
    "its constructor's arguments and its state dict rebuild it": _saves,
}
