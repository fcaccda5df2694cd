"""The kernel that counts the candidates that score above each query's answer."""

import numba
import numpy as np

from torch_nary.ops.cpu.launch import kernel


@kernel(
    "scores[queries,width] own[queries] rows:int[pairs] columns:int[pairs] -> twice:int[queries]",
    parallel=True,
)
def count_ahead(
    scores: np.ndarray,
    own: np.ndarray,
    twice: np.ndarray,
    width: int,
    rows: np.ndarray,
    columns: np.ndarray,
) -> None:
    for b in numba.prange(len(own)):
        row, mine = scores[b * width : (b + 1) * width], own[b]
        total = numbers = 0
        for c in range(width):
            total += (row[c] > mine) + (row[c] >= mine)
            numbers += row[c] == row[c]
        twice[b] = total if numbers == width else -1
    for p in range(len(rows)):
        if not (0 <= rows[p] < len(own) and 0 <= columns[p] < width):
            raise IndexError("An entry to skip lies outside the scores.")
        score, best = scores[rows[p] * width + columns[p]], own[rows[p]]
        twice[rows[p]] -= (score > best) + (score >= best)
