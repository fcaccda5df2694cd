"""Typos, and spellings of one thing that differ in case, accents or punctuation."""

import re
import string
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

from torch_nary.data.ragged import expand, pointers
from torch_nary.errors import quoted
from torch_nary.tasks.cleaning.cells import Cells, Doubt, chance_of, error_rate
from torch_nary.tasks.cleaning.dependencies import Dependency

_COMMON = 2000  # The most labels that a typo may be one of,
_RARE = 50_000  # and that may be typos.
_EDITS = 12  # The most in one label.
_CROWDED = 0.2  # If so many rows' labels have a near peer, they are codes, which differ little.
_SHAPE = str.maketrans(string.ascii_letters + string.digits, "a" * 26 + "A" * 36)
_SIGNS = re.compile(
    r"(?<=\w)[-_/.,'\u2019&]+(?=\s*[^\W\d])|(?<=[^\W\d])[-_/.,'\u2019]+(?=\s*\d)|\s|[.,;]$"
)


def variants(cells: Cells, column: int) -> list[Doubt]:
    """The cells that differ from a commoner label only in case, accents, spaces or punctuation."""
    labels, counts, usual = cells.labels[column], cells.counts[column], dict[str, int]()
    main = np.arange(len(labels))
    for i in (-counts).argsort(kind="stable").tolist():
        main[i] = usual.setdefault(_plain(labels[i]), i)
    # In a code of a letter or two, case may be all that tells two things apart.
    least = np.array([1 if len(label) > 2 else 10 for label in labels])
    odd = np.append(counts[main] > least * counts, False)
    doubts = []
    for row in np.flatnonzero(odd[cells.code[column]]).tolist():
        other = main[cells.code[column, row]]
        why = f"{counts[other]:,} rows spell it {quoted(labels[other], 40)}"
        doubts.append(Doubt(row, column, 0.95, labels[other], why))
    return doubts


def typos(cells: Cells, contexts: dict[int, Dependency | None]) -> list[Doubt]:
    """The cells of some columns whose label is a few edits from a much commoner one.

    Each column's rate of typos is learnt, and leans on that of the others. Its context has a say.
    """
    columns = [own for j, context in contexts.items() if (own := _Suspects.of(cells, j, context))]
    sizes = np.array([cells.counts[own.column].sum() for own in columns])
    rates = [error_rate(0, 0)] * len(columns)
    for _ in range(12 * bool(columns)):
        wrong = np.array(
            [own.chances(rate).sum() for own, rate in zip(columns, rates, strict=True)]
        )
        usual = error_rate(wrong.sum(), sizes.mean() * len(contexts))
        rates = [max(error_rate(*own, usual), usual / 2) for own in zip(wrong, sizes, strict=True)]
    return [d for own, rate in zip(columns, rates, strict=True) for d in own.doubts(cells, rate)]


class _Suspects(NamedTuple):
    """Pairs of a ``cell`` among some ``rows``, and a label that it may be a typo of.

    A typo's odds are the typos that this label is expected to have, over the true labels that are
    expected so near to it.

    Attributes:
        weight: Those odds at a rate of 1, if no typo were ever made twice.
        times: How many cells have the suspect label.
        room: How often a typo would recur, at a rate of 1.
    """

    column: int
    rows: np.ndarray
    cell: np.ndarray
    meant: np.ndarray
    weight: np.ndarray
    times: np.ndarray
    room: np.ndarray

    @classmethod
    def of(cls, cells: Cells, column: int, context: Dependency | None) -> "_Suspects | None":
        labels, counts, code = cells.labels[column], cells.counts[column], cells.code[column]
        if not any(
            re.search(r"[^\d.,-]", label) for label in labels
        ):  # A changed digit is no sign.
            return None
        rare, common, edits = _near_pairs(labels, counts)
        if not len(rare):
            return None
        # How near true labels come to each other shows in those that are about equally common.
        peers, nearest = 4 * counts[rare] > counts[common], np.full((2, len(labels)), _EDITS + 1)
        numberless = np.array([re.sub(r"[\d.,-]", "", label) for label in labels], object)
        lettered = numberless[rare] != numberless[common]
        for own, pairs in zip(nearest, (peers, peers & lettered), strict=True):
            np.minimum.at(own, np.r_[rare[pairs], common[pairs]], np.tile(edits[pairs], 2))
        crowding, by_letters = (
            np.bincount(own, counts / counts.sum(), _EDITS + 1).cumsum()[edits] for own in nearest
        )
        shapes = np.array([label.translate(_SHAPE) for label in labels], object)
        codes = ~lettered | (by_letters > _CROWDED) & (shapes[rare] == shapes[common])
        if not (suspect := (counts[common] >= 2 * counts[rare]) & ~codes).any():
            return None
        rare, common, edits, crowding = (a[suspect] for a in (rare, common, edits, crowding))
        sizes = np.sort(np.delete(counts, rare))
        sizes, times = sizes[sizes > 0], counts[rare]
        as_rare = (sizes.searchsorted(2 * times, "right") + 1) / (len(sizes) + 2) / (2 * times)
        length = np.array([len(labels[i]) for i in common])
        true = (crowding + 0.5 ** (length / edits) + 0.003) * as_rare * np.bincount(rare)[rare]

        order, rows = rare.argsort(kind="stable"), np.flatnonzero(np.isin(code, rare))
        start, stop = (rare[order].searchsorted(code[rows], side) for side in ("left", "right"))
        cell, at = expand(start, stop - start)
        weight, at = counts[common] * 0.3 ** (edits - 1) / true, order[at]
        weight = weight[at] * (context.expected(rows[cell], common[at]) if context else 1)
        return cls(column, rows, cell, common[at], weight, times[at], (counts[common] / length)[at])

    def chances(self, rate: float) -> np.ndarray:
        """For each of the ``rows``, the probability of a typo."""
        again = 1 - 0.97 / (1 + rate * self.room)
        odds = rate * self.weight * again ** (self.times - 1) * (1 - again) ** 2
        return chance_of(np.bincount(self.cell, odds))

    def doubts(self, cells: Cells, rate: float) -> Iterator[Doubt]:
        labels, counts = cells.labels[self.column], cells.counts[self.column]
        best = np.lexsort((-self.weight, self.cell))[pointers(np.bincount(self.cell))[:-1]]
        for row, chance, i in zip(self.rows.tolist(), self.chances(rate), best, strict=True):
            if chance > 0.05:
                label, times = labels[self.meant[i]], counts[self.meant[i]]
                why = (
                    f"{times:,} rows have {quoted(label, 40)}, and {self.times[i]:,} this spelling"
                )
                yield Doubt(row, self.column, 0.99 * chance, label, why)


def _near_pairs(labels: list[str], counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A label, a commoner one, and the edits between them, if those are few."""
    order = (-counts).argsort(kind="stable")[: np.count_nonzero(counts)]
    common, found = order[: min(np.count_nonzero(counts > 1), _COMMON)], []
    texts = np.array(labels, object)
    room = np.array(
        [min(1 + len(label) // 6, _EDITS) * (len(label) > 1) for label in texts[common]]
    )
    for start in range(0, min(len(order), _RARE) * bool(len(common)), 2048):
        rare = order[start : start + 2048]
        edits = cdist(
            texts[rare],
            texts[common],
            scorer=OSA.distance,
            score_cutoff=int(room.max()),
            dtype=np.uint8,
        )
        i, j = np.nonzero(edits <= room)
        found.append(np.stack([rare[i], common[j], edits[i, j]])[:, j < start + i])
    rare, common, edits = np.concatenate([np.zeros((3, 0), np.int64), *found], 1)
    return rare, common, edits


def _plain(label: str) -> str:
    letters = unicodedata.normalize("NFKD", label.casefold())
    return _SIGNS.sub("", re.sub("(?<=[a-z])[\u0300-\u036f]+", "", letters)) or label
