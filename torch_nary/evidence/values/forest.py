"""A forest of extremely randomised trees (Geurts et al. 2006), as an index of rows by nearness.

A query's neighbours are the rows that share its leaves, as in a quantile regression forest
(Meinshausen 2006). Where a split needs a cell that the query lacks, it goes down both sides.
"""

from typing import NamedTuple

import numba
import numpy as np

from torch_nary.evidence.hashing import mix
from torch_nary.ops import cpu

TARGETS = 4
"""The numbers per row whose variance a split lowers."""

_NODE = np.dtype(
    [
        ("feature", "i4"),  # −1 in a leaf.
        ("cut", "f4"),  # A number up to this goes left. For labels, it seeds a random half.
        ("left", "i4"),  # The right child follows it.
        ("start", "i4"),  # The node's run in its tree's order of the rows.
        ("stop", "i4"),
    ]
)
_FAINT = 0.1  # A path with less of a query's weight follows one side at random.
_TASK = 256  # Queries.


class Forest(NamedTuple):
    """The ``nodes`` and the ``order`` of the rows of each tree, and each row's ``weight``."""

    nodes: np.ndarray
    order: np.ndarray
    weight: np.ndarray
    is_label: np.ndarray

    @classmethod
    def grow(
        cls,
        features: np.ndarray,
        is_label: np.ndarray,
        usable: np.ndarray,
        targets: np.ndarray,
        weight: np.ndarray,
        trees: int,
        leaf: int,
    ) -> "Forest":
        """Grows trees on the ``usable`` ones of ``[rows, features]``. NaN is a missing cell.

        ``targets`` is ``[rows, TARGETS]``, or each row's class, which each tree codes at random. A
        node of up to ``leaf`` rows is not split.
        """
        count, columns = len(features), np.ascontiguousarray(features.T, np.float32)
        nodes = np.zeros((trees, 4 * count // leaf + 3), _NODE)
        order, weight = np.tile(np.arange(count, dtype=np.int32), (trees, 1)), weight.astype("f4")
        tries = int(np.clip(0.7 * len(usable) + is_label[usable].sum(), 4, 24)) * bool(len(usable))

        def one(tree: int) -> None:
            own = targets
            if targets.ndim == 1:
                classes = targets.max() + 1
                random = np.random.default_rng(tree).standard_normal((classes, TARGETS))
                own = (np.eye(TARGETS) if classes <= TARGETS else random)[targets]
            job = (columns, is_label, usable, own.astype(np.float32), weight, leaf, tries, tree)
            _grow(*job, nodes[tree], order[tree])

        cpu.in_threads(one, range(trees))
        return cls(nodes, order, weight, is_label)

    def histogram(self, features: np.ndarray, code: np.ndarray, width: int) -> np.ndarray:
        """``[queries, width]``: the share of each query's neighbours that have each ``code``."""
        features = np.ascontiguousarray(features, np.float32)
        out = np.zeros((len(features), width), np.float32)
        parts = [slice(start, start + _TASK) for start in range(0, len(out) or 1, _TASK)]
        cpu.in_threads(lambda part: _descend(*self, code, features[part], out[part]), parts)
        return out / len(self.nodes)


@numba.njit
def _goes_left(value: float, cut: float, is_label: bool) -> bool:
    return mix(np.int64(value), np.int64(cut)) >> 20 & 1 == 0 if is_label else value <= cut


@cpu.kernel(nogil=True, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")
def _grow(
    columns: np.ndarray,
    is_label: np.ndarray,
    usable: np.ndarray,
    targets: np.ndarray,
    weight: np.ndarray,
    leaf: int,
    tries: int,
    seed: int,
    nodes: np.ndarray,
    order: np.ndarray,
) -> None:
    """Splits each node by the best of some random cuts, judged on the rows that have the cell."""
    sums = np.empty((TARGETS + 1, len(order)), np.float32)  # Of the node's rows, side by side.
    cells, side = np.empty(len(order), np.float32), np.empty(len(order), np.float32)
    nodes[0].stop, used, draw, at = len(order), 1, mix(seed, 0), -1
    while (at := at + 1) < used:
        node = nodes[at]
        rows, node.feature = order[node.start : node.stop], -1
        if len(rows) <= leaf or used + 2 > len(nodes):
            continue
        # A sample of a large node finds as good a cut.
        seen = rows[:: len(rows) // 512 + 1]
        count, first = len(seen), targets[seen[0]]
        for i in range(count):
            sums[TARGETS, i] = weight[seen[i]]
            for t in range(TARGETS):
                sums[t, i] = weight[seen[i]] * (targets[seen[i], t] - first[t])
        best, share, left = np.float32(0), np.float32(0.5), tries
        for _ in range(3 * tries):
            draw = mix(draw, 1)
            feature = usable[(draw & 0xFFFFFF) % len(usable)]
            column, labelled = columns[feature], is_label[feature]
            cut = np.float32(draw >> 24 & 0xFFFF)
            if not labelled:  # Half-way between two rows, so that it is seldom at the very edge.
                one, two = seen[(draw >> 24 & 0xFFFF) % count], seen[(draw >> 40 & 0xFFFF) % count]
                cut = column[one] if np.isnan(column[two]) else (column[one] + column[two]) / 2
            for i in range(count):
                cells[i] = column[seen[i]]
            if labelled:
                for i in range(count):
                    side[i] = cells[i] == cells[i] and _goes_left(cells[i], cut, True)
            else:
                for i in range(count):
                    side[i] = cells[i] <= cut
            some, all_ = _sums(sums[TARGETS], side, cells, count)
            if not 0 < some < all_ * 0.99999:
                continue
            gain = np.float32(0)
            for t in range(TARGETS):
                part, whole = _sums(sums[t], side, cells, count)
                gain += (part - whole * some / all_) ** 2 * all_ / (some * (all_ - some))
            if gain > best:
                best, share, node.feature, node.cut = gain, some / all_, feature, cut
            if (left := left - 1) == 0:
                break
        if node.feature < 0:
            continue
        middle = _partition(
            rows, columns[node.feature], node.cut, is_label[node.feature], share, draw
        )
        node.left, used = used, used + 2
        nodes[used - 2].start, nodes[used - 2].stop = node.start, node.start + middle
        nodes[used - 1].start, nodes[used - 1].stop = node.start + middle, node.stop


@numba.njit
def _partition(
    rows: np.ndarray, column: np.ndarray, cut: float, is_label: bool, share: float, draw: int
) -> int:
    """Puts first the rows that go left, and counts them. Of those with no cell, a ``share`` do."""
    middle = 0
    for i in range(len(rows)):
        row = rows[i]
        if np.isnan(column[row]):
            goes = (mix(draw, row) & 0xFFFF) < share * 0x10000
        else:
            goes = _goes_left(column[row], cut, is_label)
        rows[i], rows[middle] = rows[middle], row
        middle += goes
    return middle


@numba.njit(inline="always")
def _sums(
    values: np.ndarray, side: np.ndarray, cells: np.ndarray, count: int
) -> tuple[float, float]:
    """The sum over the rows that go left, and over those that have the cell."""
    left = known = np.float32(0)
    for i in range(count):
        left += values[i] * side[i]
        known += values[i] * np.float32(cells[i] == cells[i])
    return left, known  # type: ignore[return-value]


@cpu.kernel(nogil=True)
def _descend(
    nodes: np.ndarray,
    order: np.ndarray,
    weight: np.ndarray,
    is_label: np.ndarray,
    code: np.ndarray,
    features: np.ndarray,
    out: np.ndarray,
) -> None:
    places, shares = np.empty(1024, np.int64), np.empty(1024)
    for tree in range(len(nodes)):
        own = nodes[tree]
        for q in range(len(features)):
            places[0], shares[0], waiting = 0, 1.0, 1
            while waiting:
                waiting -= 1
                at, share = places[waiting], shares[waiting]
                while own[at].feature >= 0:
                    node = own[at]
                    at, value = np.int64(node.left), features[q, node.feature]
                    if not np.isnan(value):
                        at += not _goes_left(value, node.cut, is_label[node.feature])
                        continue
                    left = (own[at].stop - node.start) / (node.stop - node.start)
                    if share < _FAINT or waiting == len(places):
                        at += (mix(tree, at) & 0xFFFF) >= left * 0x10000
                    else:
                        places[waiting], shares[waiting] = at + 1, share * (1 - left)
                        waiting, share = waiting + 1, share * left
                _add_leaf(order[tree, own[at].start : own[at].stop], weight, code, share, out[q])


@numba.njit
def _add_leaf(
    rows: np.ndarray, weight: np.ndarray, code: np.ndarray, share: float, out: np.ndarray
) -> None:
    total, step = 0.0, len(rows) // 64 + 1
    for i in range(0, len(rows), step):
        total += weight[rows[i]]
    for i in range(0, len(rows), step):
        out[code[rows[i]]] += share * weight[rows[i]] / total
