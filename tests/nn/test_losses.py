import pytest
import torch
import torch.nn.functional as F
from helpers import as_facts, random_kb
from torch.testing import assert_close

from torch_nary import nn

SKIP = torch.tensor([[0, 0, 2], [1, 4, 0]])
ONES = torch.ones(6)


def test_softmax_over_all_entities_is_cross_entropy():
    query, x = torch.randn(5, 4, requires_grad=True), torch.randn(9, 4)
    answer = torch.randint(9, (5,))
    rivals = nn.ContrastiveBatch(
        x[answer], x, torch.stack([torch.arange(5), answer]), torch.ones(9)
    )
    ours = nn.SoftmaxLoss(smoothing=0.2, scale=3).contrast(nn.Query.dot(query), rivals)
    expected = F.cross_entropy(3 * query @ x.T, answer, label_smoothing=0.2)
    assert_close(ours, expected)
    assert_close(*(torch.autograd.grad(loss, query) for loss in (ours, expected)))


def test_sampled_softmax_estimates_the_full_one():
    positive, scores, none = torch.randn(50), torch.randn(50, 4000), SKIP[:, :0]
    costs = (
        nn.SoftmaxLoss(0.1).cost(positive, s, nn.ContrastiveBatch(None, None, none, weight)).mean()
        for s, weight in (
            (scores, torch.ones(4000)),
            (scores[:, :500], torch.tensor([1.0] * 100 + [3900 / 400] * 400)),
        )
    )
    assert_close(*costs, atol=0.03, rtol=0)


def logistic(p, n, weight):
    return -(p.sigmoid().log() + (weight * (1 - n.sigmoid()).log()).sum())


@pytest.mark.parametrize(
    ("loss", "naive"),
    [
        (nn.MarginLoss(0.7), lambda p, n: (0.7 - p + n).clamp(min=0).mean()),
        (nn.MarginLoss(0.7, absolute=True), lambda p, n: -p + (0.7 - -n).clamp(min=0).mean()),
        (nn.BinaryCrossEntropyLoss(6), lambda p, n: logistic(p, n, 6 / len(n)) / 7),
        (nn.SelfAdversarialLoss(2), lambda p, n: logistic(p, n, (2 * n.detach()).softmax(0)) / 2),
        (nn.SelfAdversarialLoss(0), lambda p, n: logistic(p, n, 1 / len(n)) / 2),
        (nn.SoftmaxLoss(), lambda p, n: -(p.exp() / (p.exp() + n.exp().sum())).log()),
    ],
)
def test_costs_leave_out_true_negatives(loss, naive):
    positive, negative = inputs = [torch.randn(s, requires_grad=True) for s in ((3,), (3, 6))]
    keep = torch.ones(3, 6, dtype=torch.bool).index_put(tuple(SKIP), torch.tensor(False))
    ours = loss.cost(positive, negative, nn.ContrastiveBatch(None, None, SKIP, ONES))
    expected = torch.stack(
        [naive(p, n[k]) for p, n, k in zip(positive, negative, keep, strict=True)]
    )
    assert_close(ours, expected)
    assert_close(*(torch.autograd.grad(cost.sum(), inputs) for cost in (ours, expected)))

    everything = torch.ones(3, 6).nonzero().T
    assert (
        loss.cost(positive, negative, nn.ContrastiveBatch(None, None, everything, ONES))
        .isfinite()
        .all()
    )


def test_joint_loss_is_equation_21():
    # With two relations and two roles, "another one" is not left to chance.
    kb = random_kb(relations=2, roles=2)
    head = nn.CoRelatE(2, 2, 4)
    for parameter in head.parameters():
        torch.nn.init.normal_(parameter)
    x, entity = torch.randn(kb.num_entities, 4), torch.tensor(kb.entity)
    facts, visible = as_facts(kb).open(torch.arange(len(entity)))
    rivals = nn.ContrastiveBatch(
        head.candidates(x[entity]), head.candidates(x), SKIP[:, :0], torch.ones(len(x))
    )
    args = (head, x[entity[visible]], facts, rivals)

    terms = head.correlations(*args[1:3])
    g_er, g_ef = -terms.er.score_all(rivals.negative), terms.ef.score_all(rivals.negative)
    own = (torch.arange(len(entity)), entity)
    er = (g_er[own] + (1.5 - g_er).relu().mean(1)).mean()
    ef = -(F.logsigmoid(g_ef[own]) + 10 * F.logsigmoid(-g_ef).mean(1)).mean() / 11
    fr = 0
    for u, r, role in zip(terms.fact, facts.relation, facts.open_role, strict=True):
        g = head.relation.weight @ u
        d = (head.diagonal.weight[role].mean() - head.er.weight.weight.mean(1)).abs()
        fr += ((1.5 - g[r] + g[1 - r]).relu() + (1.5 + d[role] - d[1 - role]).relu()) / len(entity)

    penalty = head.penalty(*args[1:3])
    together = nn.JointLoss((2, 3, 4), margin=1.5, in_turn=False)
    assert_close(together(*args), 2 * er + 3 * ef + 4 * fr + penalty)
    in_turn = nn.JointLoss((2, 3, 4), margin=1.5)
    for term in (2 * er, 3 * ef, 4 * fr, 2 * er):
        assert_close(in_turn(*args), term + penalty)
    combined = nn.JointLoss((0, 0, 4), margin=1.5, combined=nn.SoftmaxLoss())
    assert_close(combined(*args), 4 * fr + nn.SoftmaxLoss()(*args))
