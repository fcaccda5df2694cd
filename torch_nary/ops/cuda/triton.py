"""Triton kernels for float32 on CUDA. Each launcher takes the arguments of its Numba twin.

Where several programs add into one place they do so atomically, so the last bits of a gradient may
differ between runs.
"""

import math
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor

_TILE = {"Q": 16, "C": 32, "D": 16}  # Queries, shared candidates and channels.
_GATHERED = {"C": 32, "D": 64}
_EDGES = {"R": 64, "I": 32, "O": 32}  # Edges, input channels and output channels.
_LAST = tl.constexpr(1 << 30)  # Beyond every matrix.
_SPAN = 1024  # Shared candidates per program of the backward pass.


@triton.jit
def _block(at: tensor, rows: tensor, in_rows: tensor, columns: tensor, width: tensor) -> tensor:
    """The addresses of a block of a row-major matrix, and which of them exist."""
    place = at + rows.to(tl.int64)[:, None] * width + columns[None, :]
    return place, in_rows[:, None] & (columns < width)[None, :]


@triton.jit
def _read(at: tensor, rows: tensor, in_rows: tensor, columns: tensor, width: tensor) -> tensor:
    place, mask = _block(at, rows, in_rows, columns, width)
    return tl.load(place, mask, 0.0)


@triton.jit
def _add(
    at: tensor, rows: tensor, in_rows: tensor, columns: tensor, width: tensor, values: tensor
) -> None:
    place, mask = _block(at, rows, in_rows, columns, width)
    tl.atomic_add(place, values, mask, sem="relaxed")


@triton.jit
def _slope(z: tensor, POWER: tl.constexpr) -> tensor:
    """The derivative of ``z``, ``|z|`` or ``z²``."""
    if POWER == 1:
        slope = (z > 0).to(tl.float32) - (z < 0).to(tl.float32)
    elif POWER == 2:
        slope = 2 * z
    else:
        slope = tl.full(z.shape, 1, tl.float32)
    return slope


@triton.jit
def _l1(
    scale: tensor, shift: tensor, x: tensor, out: tensor, queries: tensor, count: tensor,
    dim: tensor, Q: tl.constexpr, C: tl.constexpr, D: tl.constexpr,
) -> None:  # fmt: skip
    c, b = tl.program_id(0) * C + tl.arange(0, C), tl.program_id(1) * Q + tl.arange(0, Q)
    total = tl.zeros((Q, C), tl.float32)
    for first in range(0, dim, D):
        k = first + tl.arange(0, D)
        w, s = _read(scale, b, b < queries, k, dim), _read(shift, b, b < queries, k, dim)
        e = _read(x, c, c < count, k, dim)
        total += tl.sum(tl.abs(w[:, None, :] * e[None, :, :] + s[:, None, :]), 2)
    place, mask = _block(out, b, b < queries, c, count)
    tl.store(place, total, mask)


@triton.jit
def _l1_backward(
    grad: tensor, scale: tensor, shift: tensor, x: tensor, grad_scale: tensor, grad_shift: tensor,
    grad_x: tensor, queries: tensor, count: tensor, dim: tensor, Q: tl.constexpr, C: tl.constexpr,
    D: tl.constexpr, SPAN: tl.constexpr,
) -> None:  # fmt: skip
    b, k = tl.program_id(1) * Q + tl.arange(0, Q), tl.program_id(2) * D + tl.arange(0, D)
    w, s = _read(scale, b, b < queries, k, dim), _read(shift, b, b < queries, k, dim)
    grad_w, grad_s = tl.zeros((Q, D), tl.float32), tl.zeros((Q, D), tl.float32)
    start = tl.program_id(0) * SPAN
    for first in range(start, tl.minimum(start + SPAN, count), C):
        c = first + tl.arange(0, C)
        e, outer = _read(x, c, c < count, k, dim), _read(grad, b, b < queries, c, count)
        g = outer[:, :, None] * _slope(w[:, None, :] * e[None, :, :] + s[:, None, :], 1)
        grad_w += tl.sum(g * e[None, :, :], 1)
        grad_s += tl.sum(g, 1)
        _add(grad_x, c, c < count, k, dim, tl.sum(g * w[:, None, :], 0))
    _add(grad_scale, b, b < queries, k, dim, grad_w)
    _add(grad_shift, b, b < queries, k, dim, grad_s)


def l1(scale: Tensor, shift: Tensor, x: Tensor, out: Tensor, *sizes: int) -> None:
    grid = (triton.cdiv(len(x), _TILE["C"]), triton.cdiv(len(scale), _TILE["Q"]))
    _launch(_l1, grid, scale, shift, x, out, *sizes, **_TILE)


def l1_backward(*args: Any) -> None:
    queries, count, dim = args[-3:]
    grid = map(triton.cdiv, (count, queries, dim), (_SPAN, _TILE["Q"], _TILE["D"]))
    _launch(_l1_backward, tuple(grid), *args, **_TILE, SPAN=_SPAN)


@triton.jit
def _score_rows(
    scale: tensor, shift: tensor, table: tensor, at: tensor, factor: tensor, radial: tensor,
    out: tensor, count: tensor, dim: tensor, POWER: tl.constexpr, UNIT: tl.constexpr,
    C: tl.constexpr, D: tl.constexpr,
) -> None:  # fmt: skip
    b, c = tl.program_id(0).to(tl.int64), tl.program_id(1) * C + tl.arange(0, C)
    pick = b * count + c
    row = tl.load(at + pick, c < count, -1)
    shrink = tl.full((C,), 1, tl.float32)
    if UNIT:
        squares = tl.zeros((C,), tl.float32)
        for first in range(0, dim, D):
            e = _read(table, row, row >= 0, first + tl.arange(0, D), dim)
            squares += tl.sum(e * e, 1)
        shrink = 1 / tl.maximum(tl.sqrt(squares), 1e-12)
    total, along = tl.zeros((C,), tl.float32), tl.zeros((C,), tl.float32)
    for first in range(0, dim, D):
        k = first + tl.arange(0, D)
        w = tl.load(scale + b * dim + k, k < dim, 0.0)
        s = tl.load(shift + b * dim + k, k < dim, 0.0)
        scaled = w[None, :] * shrink[:, None] * _read(table, row, row >= 0, k, dim)
        z = scaled + s[None, :]
        slope = _slope(z, POWER)
        total += tl.sum(z * z if POWER == 2 else z * slope, 1)
        along += tl.sum(slope * scaled, 1)
    tl.store(out + pick, total, row >= 0)
    tl.store(factor + pick, shrink, row >= 0)
    tl.store(radial + pick, along, row >= 0)


@triton.jit
def _score_rows_backward(
    scale: tensor, shift: tensor, table: tensor, at: tensor, factor: tensor, radial: tensor,
    grad: tensor, grad_scale: tensor, grad_shift: tensor, sink: tensor, into: tensor, count: tensor,
    dim: tensor, POWER: tl.constexpr, UNIT: tl.constexpr, C: tl.constexpr, D: tl.constexpr,
) -> None:  # fmt: skip
    b, k = tl.program_id(0).to(tl.int64), tl.program_id(1) * D + tl.arange(0, D)
    w, s = tl.load(scale + b * dim + k, k < dim, 0.0), tl.load(shift + b * dim + k, k < dim, 0.0)
    grad_w, grad_s = tl.zeros((D,), tl.float32), tl.zeros((D,), tl.float32)
    for first in range(0, count, C):
        c = first + tl.arange(0, C)
        pick, inside = b * count + c, c < count
        outer = tl.load(grad + pick, inside, 0.0)[:, None]
        shrink = tl.load(factor + pick, inside, 0.0)[:, None]
        e = shrink * _read(table, tl.load(at + pick, inside, 0), inside, k, dim)
        g = outer * _slope(w[None, :] * e + s[None, :], POWER)
        grad_w += tl.sum(g * e, 0)
        grad_s += tl.sum(g, 0)
        grad_e = g * w[None, :]
        if UNIT:
            grad_e -= outer * tl.load(radial + pick, inside, 0.0)[:, None] * e
        _add(sink, tl.load(into + pick, inside, 0), inside, k, dim, grad_e * shrink)
    tl.store(grad_scale + b * dim + k, grad_w, k < dim)
    tl.store(grad_shift + b * dim + k, grad_s, k < dim)


def score_rows(*args: Any) -> None:
    *tensors, queries, count, dim, power, unit = args
    grid = (queries, triton.cdiv(count, _GATHERED["C"]))
    _launch(_score_rows, grid, *tensors, count, dim, POWER=power, UNIT=unit, **_GATHERED)


def score_rows_backward(*args: Any) -> None:
    *tensors, queries, count, dim, power, unit = args
    grid = (queries, triton.cdiv(dim, _GATHERED["D"]))
    _launch(_score_rows_backward, grid, *tensors, count, dim, POWER=power, UNIT=unit, **_GATHERED)


@triton.jit(do_not_specialize=["edges"])
def _per_edge_matmul(
    order: tensor, take: tensor, put: tensor, matrix: tensor, scale: tensor, x: tensor, y: tensor,
    weight: tensor, out: tensor, outer: tensor, edges: tensor, blocks: tensor, block_in: tensor,
    block_out: tensor, by_matrix: tensor, by_block: tensor, by_row: tensor, by_column: tensor,
    PRODUCT: tl.constexpr, OUTER: tl.constexpr, R: tl.constexpr, I: tl.constexpr, O: tl.constexpr,
) -> None:  # fmt: skip
    """Some edges in role order, and some output channels. Zeros fill the space between blocks."""
    k, start = tl.program_id(0).to(tl.int64) * R + tl.arange(0, R), tl.program_id(1) * O
    inside, o = k < edges, start + tl.arange(0, O)
    edge, width_in, width_out = tl.load(order + k, inside, 0), blocks * block_in, blocks * block_out
    source, target, factor = tl.load(take + edge), tl.load(put + edge), tl.load(scale + edge)
    kind = tl.load(matrix + edge, inside, _LAST)
    column = (o // block_out).to(tl.int64) * by_block + o % block_out * by_column
    total = tl.zeros((R, O), tl.float32)
    right = _read(y, target, inside, o, width_out) if OUTER else total
    last_block = (tl.minimum(start + O, width_out) - 1) // block_out
    for first in range(start // block_out * block_in, (last_block + 1) * block_in, I):
        i = first + tl.arange(0, I)
        left = _read(x, source, inside, i, width_in) * factor[:, None]
        linked = (i[:, None] // block_in == o[None, :] // block_out) & (o < width_out)[None, :]
        row, m = (i % block_in).to(tl.int64)[:, None], tl.min(kind, 0)
        while m < _LAST:
            own = tl.where((kind == m)[:, None], left, 0.0)
            if PRODUCT:
                part = tl.load(weight + m * by_matrix + row * by_row + column[None, :], linked, 0.0)
                total = tl.dot(own, part, total, input_precision="ieee")
            if OUTER:
                sums = tl.dot(tl.trans(own), right, input_precision="ieee")
                place = outer + (m * width_out + o[None, :]) * block_in + row
                tl.atomic_add(place, sums, linked, sem="relaxed")
            m = tl.min(tl.where(kind > m, kind, _LAST), 0)
    if PRODUCT:
        _add(out, target, inside, o, width_out, total)


def per_edge_matmul(*tensors: Tensor) -> None:
    order, *_, weight, out, outer = tensors
    grid = (triton.cdiv(len(order), _EDGES["R"]), triton.cdiv(out.size(1), _EDGES["O"]))
    sizes = (len(order), *weight.shape[1:], *weight.stride())
    _launch(
        _per_edge_matmul,
        grid,
        *tensors,
        *sizes,
        PRODUCT=len(out) > 0,
        OUTER=len(outer) > 0,
        **_EDGES,
    )


@triton.jit
def _count(scores: tensor, own: tensor, twice: tensor, width: tensor, C: tl.constexpr) -> None:
    b = tl.program_id(0).to(tl.int64)
    mine, total, numbers = tl.load(own + b), tl.zeros((C,), tl.int32), tl.zeros((C,), tl.int32)
    for first in range(0, width, C):
        c = first + tl.arange(0, C)
        row = tl.load(scores + b * width + c, c < width, float("nan"))
        total += (row > mine).to(tl.int32) + (row >= mine).to(tl.int32)
        numbers += (row == row).to(tl.int32)
    tl.store(twice + b, tl.where(tl.sum(numbers, 0) == width, tl.sum(total, 0), -1))


def count(scores: Tensor, own: Tensor, twice: Tensor, width: int) -> None:
    _launch(_count, (len(own),), scores.contiguous(), own, twice, width, C=1024)


@triton.jit(do_not_specialize=["step"])
def _update(
    table: tensor, square: tensor, seen: tensor, ids: tensor, grad: tensor, dim: tensor,
    step: tensor, lr: tensor, log_keep: tensor, beta: tensor, log_beta: tensor, correction: tensor,
    eps: tensor, D: tl.constexpr,
) -> None:  # fmt: skip
    i, k = tl.program_id(0).to(tl.int64), tl.arange(0, D)
    row, g = tl.load(ids + i), tl.load(grad + i * dim + k, k < dim, 0.0)
    idle = (step - tl.load(seen + row)).to(tl.float32)
    mean = tl.load(square + row) * tl.exp(idle * log_beta) + (1 - beta) * tl.sum(g * g, 0) / dim
    kept = tl.load(table + row * dim + k, k < dim) * tl.exp(idle * log_keep)
    tl.store(table + row * dim + k, kept - lr / (tl.sqrt(mean / correction) + eps) * g, k < dim)
    tl.debug_barrier()  # Every thread has read these before one writes them.
    tl.store(square + row, mean)
    tl.store(seen + row, step)


def update(*args: Any) -> None:
    ids, grad, dim, step, lr, keep, beta, eps = args[3:]
    numbers = (step, lr, math.log(max(keep, 1e-30)), beta, math.log(beta), 1 - beta**step, eps)
    arguments = (*args[:4], grad.contiguous(), dim, *numbers)
    _launch(_update, (len(ids),), *arguments, D=triton.next_power_of_2(dim))


def _launch(kernel: Any, grid: tuple[int, ...], *args: Any, **constants: Any) -> None:
    if all(grid):
        with torch.cuda.device_of(args[0]):
            kernel[grid](*args, **constants)
