"""The kernels that pass messages from entities through facts to entities, and their gradient."""

from typing import Any

import numba
import numpy as np

from torch_nary.ops.cpu.launch import kernel
from torch_nary.ops.cpu.simd import LANES, accumulate, fill, load, splat, total, zero

_GRAPH = (
    "x[entities,width] send[roles,width] receive[roles,width] entity:int[slots] fact:int[slots] "
    "role:int[slots] weight[slots] cuts:int[parts+1] "
)


@kernel()
def independent_parts(entity: np.ndarray, fact: np.ndarray, parts: int) -> np.ndarray:
    """Cuts slots, sorted by fact, into up to ``parts`` runs that share no entity and no fact.

    A batch of subgraphs has such a cut after each. The runs that are not needed are empty.
    """
    cuts, least = np.full(parts + 1, len(entity)), np.empty(len(entity), np.int64)
    cuts[0], low, high, part = 0, 1 << 62, -1, 1
    for s in range(len(entity) - 1, -1, -1):
        least[s] = low = min(low, entity[s])
    for s in range(len(entity)):
        if part == parts:
            break
        if high < least[s] and s * parts >= part * len(entity) and fact[s] != fact[s - 1]:
            cuts[part], part = s, part + 1
        high = max(high, entity[s])
    return cuts


@kernel(_GRAPH + "-> out[entities,width]", parallel=True)
def forward(
    x: np.ndarray,
    send: np.ndarray,
    receive: np.ndarray,
    entity: np.ndarray,
    fact: np.ndarray,
    role: np.ndarray,
    weight: np.ndarray,
    cuts: np.ndarray,
    parts: int,
    width: int,
    out: np.ndarray,
) -> None:
    """Adds the messages to ``out``."""
    for part in numba.prange(parts):
        _forward(x, send, receive, (entity, fact, role, weight), cuts[part:], width, out)


@kernel(
    _GRAPH + "grad[entities,width] -> grad_x[entities,width] grad_gates[parts,2,roles,width] "
    "grad_weight?[slots]",
    parallel=True,
)
def backward(
    x: np.ndarray,
    send: np.ndarray,
    receive: np.ndarray,
    entity: np.ndarray,
    fact: np.ndarray,
    role: np.ndarray,
    weight: np.ndarray,
    cuts: np.ndarray,
    parts: int,
    width: int,
    grad: np.ndarray,
    grad_x: np.ndarray,
    grad_gates: np.ndarray,
    grad_weight: np.ndarray,
) -> None:
    """Adds to the gradients. Each part has its own of ``send`` and of ``receive``."""
    for part in numba.prange(parts):
        own = grad_gates[2 * np.int64(part) * len(send) :]
        grads = (grad, grad_x, own, own[len(send) :], grad_weight)
        _backward(x, send, receive, (entity, fact, role, weight), cuts[part:], width, grads)


@kernel()
def _forward(
    x: np.ndarray,
    send: np.ndarray,
    receive: np.ndarray,
    slots: Any,
    cuts: np.ndarray,
    width: int,
    out: np.ndarray,
) -> None:
    (entity, fact, role, weight), low, stop = slots, cuts[0], cuts[1]
    while low < stop:
        high = _end_of_fact(fact, low, stop)
        for j in range(0, width, LANES):
            n, single, pairs = width - j, zero(x), zero(x)
            for s in range(np.uint64(low), np.uint64(high)):
                row, gate, w = entity[s] * width + j, role[s] * width + j, splat(weight, s)
                sent = w * load(send, gate, n) * load(x, row, n)
                single, pairs = single + sent, pairs + single * sent
            for s in range(np.uint64(low), np.uint64(high)):
                row, gate, w = entity[s] * width + j, role[s] * width + j, splat(weight, s)
                sent = w * load(send, gate, n) * load(x, row, n)
                others = single - sent
                message = others + pairs - sent * others
                accumulate(out, row, n, w * load(receive, gate, n) * message)
        low = high


@kernel()
def _backward(
    x: np.ndarray,
    send: np.ndarray,
    receive: np.ndarray,
    slots: Any,
    cuts: np.ndarray,
    width: int,
    grads: Any,
) -> None:
    (entity, fact, role, weight), low, stop = slots, cuts[0], cuts[1]
    grad, grad_x, grad_send, grad_receive, grad_weight = grads
    while low < stop:
        high = _end_of_fact(fact, low, stop)
        for j in range(0, width, LANES):
            n, single, pairs, pull, pull_sent = width - j, zero(x), zero(x), zero(x), zero(x)
            for s in range(np.uint64(low), np.uint64(high)):
                row, gate, w = entity[s] * width + j, role[s] * width + j, splat(weight, s)
                sent = w * load(send, gate, n) * load(x, row, n)
                own = w * load(receive, gate, n) * load(grad, row, n)
                single, pairs = single + sent, pairs + single * sent
                pull, pull_sent = pull + own, pull_sent + own * sent
            for s in range(np.uint64(low), np.uint64(high)):
                row, gate, w = entity[s] * width + j, role[s] * width + j, splat(weight, s)
                a, b = load(send, gate, n), load(receive, gate, n)
                state, g = load(x, row, n), load(grad, row, n)
                sent, own = w * a * state, w * b * g
                others = single - sent
                message = others + pairs - sent * others
                back = (pull - own) * (fill(x, 1) + others) - (pull_sent - own * sent)
                accumulate(grad_x, row, n, w * a * back)
                accumulate(grad_send, gate, n, w * state * back)
                accumulate(grad_receive, gate, n, w * g * message)
                if len(grad_weight):
                    grad_weight[s] += total(a * state * back + b * g * message)
        low = high


@numba.njit(inline="always")
def _end_of_fact(fact: np.ndarray, low: int, stop: int) -> int:
    high = low + 1
    while high < stop and fact[np.uint64(high)] == fact[np.uint64(low)]:
        high += 1
    return high
