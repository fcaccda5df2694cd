"""The kernels for a query-gated linear map, layer norm, ReLU and residual, and their gradient.

They work on a few rows at a time, so nothing between the input and the output leaves the cache.
"""

from typing import Any

import numba
import numpy as np

from torch_nary.ops.cpu.launch import kernel
from torch_nary.ops.cpu.simd import (
    LANES,
    accumulate,
    aligned,
    fill,
    load,
    maximum,
    splat,
    store,
    times_sign,
    total,
    zero,
)

EPSILON = 1e-5
_ROWS = 32
_INPUTS = (
    "x[rows,width] message[rows,width] gate[queries,width] shift[queries,width] batch:int[rows] "
    "weight[2*width*width] scale[width] bias[width] "
)


@kernel(_INPUTS + "-> out[rows,width] normed[rows,width] spread[rows]", parallel=True)
def forward(
    x: np.ndarray,
    message: np.ndarray,
    gate: np.ndarray,
    shift: np.ndarray,
    batch: np.ndarray,
    weight: np.ndarray,
    scale: np.ndarray,
    bias: np.ndarray,
    width: int,
    parts: int,
    out: np.ndarray,
    normed: np.ndarray,
    spread: np.ndarray,
) -> None:
    """Also writes what the gradient needs: the normalised rows, and one over their deviations."""
    for part in numba.prange(parts):
        inputs = (x, message, gate, shift, batch, weight, scale, bias)
        _forward(inputs, _share(len(batch), part, parts), width, out, normed, spread)


@kernel(
    _INPUTS + "normed[rows,width] spread[rows] grad[rows,width] -> grad_x[rows,width] "
    "grad_message[rows,width] sums[parts,2*width+2*queries+2,width]",
    parallel=True,
)
def backward(
    x: np.ndarray,
    message: np.ndarray,
    gate: np.ndarray,
    shift: np.ndarray,
    batch: np.ndarray,
    weight: np.ndarray,
    scale: np.ndarray,
    bias: np.ndarray,
    width: int,
    parts: int,
    normed: np.ndarray,
    spread: np.ndarray,
    grad: np.ndarray,
    grad_x: np.ndarray,
    grad_message: np.ndarray,
    sums: np.ndarray,
) -> None:
    """``weight`` is transposed. ``sums`` has the gradients of gate, shift, weight, scale, bias."""
    for part in numba.prange(parts):
        inputs = (x, message, gate, shift, batch, weight, scale, bias)
        grads = (grad, grad_x, grad_message, sums[np.int64(part) * (len(sums) // parts) :])
        _backward(inputs, _share(len(batch), part, parts), width, normed, spread, grads)


@kernel()
def _forward(
    inputs: Any, rows: Any, width: int, out: np.ndarray, normed: np.ndarray, spread: np.ndarray
) -> None:
    x, _, _, shift, batch, weight, scale, bias = inputs
    joined, z = aligned(2 * _ROWS * width, x), aligned(_ROWS * width, x)
    for top in range(rows[0], rows[1], _ROWS):
        count = min(_ROWS, rows[1] - top)
        _join(inputs, top, count, width, joined)
        for i in range(count):
            for j in range(0, width, LANES):
                own = load(shift, batch[top + i] * width + j, width - j)
                store(z, i * width + j, width - j, own)
        _add_product(joined, (2 * width, 1), weight, z, (count, 2 * width, width))
        for i in range(count):
            sums, squares = zero(x), zero(x)
            for j in range(0, width, LANES):
                value = load(z, i * width + j, width - j)
                sums, squares = sums + value, squares + value * value
            mean = total(sums) / width
            spread[top + i] = 1 / np.sqrt(max(total(squares) / width - mean * mean, 0) + EPSILON)
            for j in range(0, width, LANES):
                at, n = (top + i) * width + j, width - j
                value = (load(z, i * width + j, n) - fill(x, mean)) * splat(spread, top + i)
                store(normed, at, n, value)
                value = maximum(value * load(scale, j, n) + load(bias, j, n), zero(x))
                store(out, at, n, load(x, at, n) + value)


@kernel()
def _backward(
    inputs: Any, rows: Any, width: int, normed: np.ndarray, spread: np.ndarray, grads: Any
) -> None:
    x, message, gate, _, batch, turned, scale, bias = inputs
    grad, grad_x, grad_message, grad_gate = grads
    grad_shift, grad_weight = grad_gate[len(gate) :], grad_gate[2 * len(gate) :]
    grad_scale, grad_bias = grad_weight[len(turned) :], grad_weight[len(turned) + width :]
    joined, z = aligned(2 * _ROWS * width, x), aligned(_ROWS * width, x)
    for top in range(rows[0], rows[1], _ROWS):
        count = min(_ROWS, rows[1] - top)
        for i in range(count):
            sums, along = zero(x), zero(x)
            for j in range(0, width, LANES):
                at, n = (top + i) * width + j, width - j
                value = load(normed, at, n)
                active = maximum(value * load(scale, j, n) + load(bias, j, n), zero(x))
                g = times_sign(load(grad, at, n), active)
                accumulate(grad_scale, j, n, g * value)
                accumulate(grad_bias, j, n, g)
                g = g * load(scale, j, n)
                store(z, i * width + j, n, g)
                sums, along = sums + g, along + g * value
            sums, along = fill(x, total(sums) / width), fill(x, total(along) / width)
            for j in range(0, width, LANES):
                at, n = (top + i) * width + j, width - j
                g = load(z, i * width + j, n) - sums - along * load(normed, at, n)
                store(z, i * width + j, n, g * splat(spread, top + i))
                accumulate(grad_shift, batch[top + i] * width + j, n, g * splat(spread, top + i))
        _join(inputs, top, count, width, joined)
        _add_product(joined, (1, 2 * width), z, grad_weight, (2 * width, count, width))
        joined[:] = 0
        _add_product(z, (width, 1), turned, joined, (count, width, 2 * width))
        for i in range(count):
            for j in range(0, width, LANES):
                at, n, query = (top + i) * width + j, width - j, batch[top + i] * width + j
                store(grad_x, at, n, load(grad, at, n) + load(joined, 2 * i * width + j, n))
                g = load(joined, (2 * i + 1) * width + j, n)
                store(grad_message, at, n, g * load(gate, query, n))
                accumulate(grad_gate, query, n, g * load(message, at, n))


@numba.njit(inline="always")
def _share(rows: int, part: int, parts: int) -> Any:
    return rows * np.int64(part) // parts, rows * (np.int64(part) + 1) // parts


@numba.njit(inline="always")
def _join(inputs: Any, top: int, count: int, width: int, out: np.ndarray) -> None:
    """Puts each row's state and its gated message side by side."""
    x, message, gate, _, batch = inputs[:5]
    for i in range(count):
        for j in range(0, width, LANES):
            at, n = (top + i) * width + j, width - j
            gated = load(message, at, n) * load(gate, batch[top + i] * width + j, n)
            store(out, 2 * i * width + j, n, load(x, at, n))
            store(out, (2 * i + 1) * width + j, n, gated)


@kernel()
def _add_product(a: np.ndarray, strides: Any, b: np.ndarray, out: np.ndarray, shape: Any) -> None:
    """``out += a @ b`` for narrow matrices, in tiles of four rows by two vectors."""
    (by_row, by_column), (height, depth, width) = strides, shape
    for i in range(0, height, 4):
        last = (height - 1) * by_row
        i0, i1 = i * by_row, min((i + 1) * by_row, last)
        i2, i3 = min((i + 2) * by_row, last), min((i + 3) * by_row, last)
        for j in range(0, width, 2 * LANES):
            n = width - j
            t0 = t1 = t2 = t3 = (zero(a), zero(a))
            for p in range(depth):
                e = load(b, p * width + j, n), load(b, p * width + j + LANES, n - LANES)
                at = p * by_column
                t0, t1 = _add(t0, e, splat(a, i0 + at)), _add(t1, e, splat(a, i1 + at))
                t2, t3 = _add(t2, e, splat(a, i2 + at)), _add(t3, e, splat(a, i3 + at))
            for r, tile in enumerate((t0, t1, t2, t3)):
                if i + r < height:
                    accumulate(out, (i + r) * width + j, n, tile[0])
                    accumulate(out, (i + r) * width + j + LANES, n - LANES, tile[1])


@numba.njit(inline="always")
def _add(tile: Any, e: Any, w: Any) -> Any:
    return tile[0] + w * e[0], tile[1] + w * e[1]
