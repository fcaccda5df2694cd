"""Generated tables whose right answers are known."""

import numpy as np
import pandas as pd

CARRIERS = np.array(["post", "sea", "air"])


def orders(rows=2000, seed=0):
    """Each of 12 customers uses one of 3 carriers nine times in ten."""
    rng = np.random.default_rng(seed)
    customer = rng.integers(12, size=rows)
    other = (customer + rng.integers(1, 3, size=rows)) % 3
    carrier = CARRIERS[np.where(rng.random(rows) < 0.9, customer % 3, other)]
    product = rng.choice(["tea", "jam", "oil"], rows)
    return pd.DataFrame(
        {"customer": np.char.add("c", customer.astype(str)), "product": product, "carrier": carrier}
    )


def noise(rows, columns, values, seed=0):
    codes = np.random.default_rng(seed).integers(values, size=(columns, rows))
    return pd.DataFrame(
        {f"c{j}": np.char.add(f"v{j}-", own.astype(str)) for j, own in enumerate(codes)}
    )
