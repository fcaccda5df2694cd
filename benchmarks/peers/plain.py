"""Models for triples as an expert writes them in plain PyTorch: on matrix products where it can."""

import numpy as np
import torch
import torch.nn.functional as F


def _turned(x, r, sign):
    (a, b), (c, d) = x.chunk(2, 1), r.chunk(2, 1)
    return torch.cat([a * c - sign * b * d, sign * a * d + b * c], 1)


def _rotate(x, r, sign, e):
    angle = r[0].chunk(2, 1)[0]
    return -torch.cdist(_turned(x, torch.cat([angle.cos(), angle.sin()], 1), sign), e)


def _transh(x, r, sign, e):
    x, e, n = F.normalize(x), F.normalize(e), F.normalize(r[1])
    q = x - (x * n).sum(1, keepdim=True) * n + sign * r[0]
    across = (q - (q * n).sum(1, keepdim=True) * n) @ e.T
    return 2 * across + (n @ e.T).square() - q.square().sum(1, keepdim=True)


# Each takes the given entities, the relations' vectors, ±1 for the direction, and the candidates.
SCORES = {
    "distmult": lambda x, r, sign, e: (x * r[0]) @ e.T,
    "complex": lambda x, r, sign, e: _turned(x, r[0], sign) @ e.T,
    "transe": lambda x, r, sign, e: -torch.cdist(F.normalize(x) + sign * r[0], F.normalize(e), p=1),
    "transh": _transh,
    "rotate": _rotate,
}


def as_triples(kb, device):
    return torch.tensor(np.stack([kb.entity[::2], kb.relation, kb.entity[1::2]], 1), device=device)


def _model(name, kb, dim, device):
    sizes = [kb.num_entities] + [kb.num_relations] * (2 if name == "transh" else 1)
    return [(0.1 * torch.randn(size, dim, device=device)).requires_grad_() for size in sizes]


def _queries(triples):
    """The given entity, the relation, the direction and the answer of both slots."""
    h, r, t = triples.T
    sign = torch.cat([torch.ones_like(r), -torch.ones_like(r)])[:, None]
    return torch.cat([h, t]), r.repeat(2), sign, torch.cat([t, h])


def step(name, kb, dim, facts, negatives, device):
    """Softmax over shared negatives and the batch's answer, with fused Adam."""
    table, *relations = weights = _model(name, kb, dim, device)
    optimizer, triples = torch.optim.AdamW(weights, fused=True), as_triples(kb, device)

    def work():
        given, r, sign, _ = _queries(triples[torch.randint(len(kb), (facts,), device=device)])
        drawn = torch.randint(kb.num_entities, (negatives,), device=device)
        # The first candidate stands in for the answer, whose own score is spared.
        x, e = F.embedding(torch.cat([given, drawn]), table).split([len(given), negatives])
        scores = SCORES[name](x, [F.embedding(r, w) for w in relations], sign, e)
        loss = F.cross_entropy(scores, torch.zeros_like(r), label_smoothing=0.1)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.item()

    return work


def evaluation(name, splits, dim, device):
    """The filtered MRR of the test triples."""
    table, *relations = _model(name, splits[0], dim, device)
    parts, count = [as_triples(kb, device) for kb in splits], splits[0].num_relations

    @torch.no_grad()
    def work():
        given, r, sign, true = _queries(torch.cat(parts))
        keys, order = ((given * count + r) * sign[:, 0] + sign[:, 0]).sort()
        true, ranks = true[order], []
        for batch in parts[2].split(max(1, (1 << 22) // len(table)) if device == "cpu" else 4096):
            given, r, sign, answer = _queries(batch)
            scores = SCORES[name](table[given], [w[r] for w in relations], sign, table)
            own, key = scores.gather(1, answer[:, None]), (given * count + r + 1) * sign[:, 0]
            start = torch.searchsorted(keys, key)
            length = torch.searchsorted(keys, key, right=True) - start
            row = torch.repeat_interleave(length)
            at = torch.arange(len(row), device=device) + (start - length.cumsum(0) + length)[row]
            scores[row, true[at]] = -torch.inf
            ranks.append(1 + (scores > own).sum(1, dtype=torch.int32))
        return torch.cat(ranks).float().reciprocal().mean().item()

    return work
