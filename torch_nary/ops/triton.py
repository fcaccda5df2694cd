"""Triton kernels for float32 on CUDA. Each launcher takes the arguments of its Numba twin.

Where several programs add into one place they do so atomically, so the last bits of a gradient may
differ between runs.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor

_TILE = {"Q": 16, "C": 32, "D": 16}  # Queries, shared candidates and channels.
_PICKS = {"C": 32, "D": 64}
_ROWS = 64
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
def _picked(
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
def _picked_backward(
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


def picked(*args: Any) -> None:
    *tensors, queries, count, dim, power, unit = args
    grid = (queries, triton.cdiv(count, _PICKS["C"]))
    _launch(_picked, grid, *tensors, count, dim, POWER=power, UNIT=unit, **_PICKS)


def picked_backward(*args: Any) -> None:
    *tensors, queries, count, dim, power, unit = args
    grid = (queries, triton.cdiv(dim, _PICKS["D"]))
    _launch(_picked_backward, grid, *tensors, count, dim, POWER=power, UNIT=unit, **_PICKS)


@triton.jit
def _segment(
    x: tensor, weight: tensor, y: tensor, tiles: tensor, blocks: tensor, block_in: tensor,
    block_out: tensor, OUTER: tl.constexpr, R: tl.constexpr, I: tl.constexpr, O: tl.constexpr,
) -> None:  # fmt: skip
    """``y = x @ weight`` on a tile of one run's rows, or with ``OUTER``, ``weight += xᵀ @ y``."""
    tile, block = tiles + 3 * tl.program_id(0), tl.program_id(1)
    rows = tl.load(tile) + tl.arange(0, R)
    inside, o = rows < tl.load(tile + 1), tl.program_id(2) * O + tl.arange(0, O)
    matrix = weight + (tl.load(tile + 2) * blocks + block) * block_in * block_out
    right, right_mask = _block(y, rows * blocks + block, inside, o, block_out)
    values = tl.load(right, right_mask, 0.0) if OUTER else tl.zeros((R, O), tl.float32)
    for first in range(0, block_in, I):
        i = first + tl.arange(0, I)
        left = _read(x, rows * blocks + block, inside, i, block_in)
        if OUTER:
            product = tl.dot(tl.trans(left), values, input_precision="ieee")
            _add(matrix, i, i < block_in, o, block_out, product)
        else:
            part = _read(matrix, i, i < block_in, o, block_out)
            values = tl.dot(left, part, values, input_precision="ieee")
    if not OUTER:
        tl.store(right, values, right_mask)


def segment(x: Tensor, weight: Tensor, y: Tensor, ptr: Tensor, role: Tensor, outer: bool) -> None:
    """The kernel behind ``segment_matmul``, which writes ``y``, and ``segment_outer``."""
    _, blocks, block_in, block_out = weight.shape
    ptr, role = ptr.to(x.device), role.to(x.device)
    count = (ptr.diff() + _ROWS - 1) // _ROWS
    run = torch.repeat_interleave(count)
    place = torch.arange(len(run), device=run.device) - (count.cumsum(0) - count)[run]
    tiles = torch.stack([ptr[run] + _ROWS * place, ptr[run + 1], role[run]], 1)
    i, o = (min(max(triton.next_power_of_2(size), 16), 64) for size in (block_in, block_out))
    arguments = (x.contiguous(), weight.contiguous(), y.contiguous(), tiles, *weight.shape[1:])
    grid = (len(tiles), blocks, triton.cdiv(block_out, o))
    _launch(_segment, grid, *arguments, OUTER=outer, R=_ROWS, I=i, O=o)


def _launch(kernel: Any, grid: tuple[int, ...], *args: Any, **constants: Any) -> None:
    if all(grid):
        with torch.cuda.device_of(args[0]):
            kernel[grid](*args, **constants)
