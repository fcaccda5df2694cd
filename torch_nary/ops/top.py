"""The few largest of many values, for compiled code."""

import numpy as np

from torch_nary.ops import cpu


@cpu.kernel()
def top(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of up to ``count`` positive values, largest first. Earlier ones win ties."""
    best, at = np.zeros(count, values.dtype), np.zeros(count, np.int64)
    least = best[-1]
    for i in range(len(values)):
        if values[i] > least:
            k = count - 1
            while k and best[k - 1] < values[i]:
                best[k], at[k] = best[k - 1], at[k - 1]
                k -= 1
            best[k], at[k] = values[i], i
            least = best[-1]
    return at[: np.count_nonzero(best)]
