"""What a column's text says about the rest of its row, as a few numbers for each label."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from xxhash import xxh32_intdigest

from torch_nary.data import KnowledgeBase
from torch_nary.evidence.values.text import are_words, common_grams, gram_vectors, sentence_vectors

_FOLDS = 5
_GRAMS, _LABELS = 2048, 8192  # The most that are fitted on.
_CLASSES, _OUTPUTS = 32, 48  # The most of one column, and in all.
_FEWEST = 30  # Labels.
_RIDGES = (0.1, 0.5, 3.0)
_GAIN = 0.02  # The least share of a target's variance that the text must explain.


class TextFeatures(NamedTuple):
    """Ridge regressions from a label's vector to the other cells of its rows.

    Each label falls in a fold by its hash, and is read by a regression that has not seen that fold.
    So a known label's numbers say no more of its own rows than a new label's do.

    Attributes:
        grams: The hashes of the n-grams, or none under a sentence model.
        rarity: Their weights.
        weights: ``[folds, width + 1, outputs]``.
    """

    grams: np.ndarray
    rarity: np.ndarray
    weights: np.ndarray

    @classmethod
    def fit(cls, kb: KnowledgeBase, slots: np.ndarray) -> "TextFeatures | None":
        """For the labels in these slots. Only what they predict in other folds is kept, if any."""
        vocabulary, model = kb.vocabulary, kb.vocabulary.schema.text_model
        entities, first = np.unique(kb.entity[slots], return_index=True)
        chosen = np.sort(np.random.default_rng(0).permutation(len(entities))[:_LABELS])
        labels = [vocabulary.entities[e] for e in entities[chosen].tolist()]
        if len(labels) < _FEWEST or not are_words(labels):
            return None
        none = np.zeros(0, np.int64)
        grams = (none, none.astype(np.float32)) if model else common_grams(labels, _GRAMS)
        x = cls(grams[0], grams[1], none)._vectors(labels, model)
        y, known = _targets(kb, slots[first[chosen]])
        fold = _folds(labels)
        # With fewer labels than n-grams, the dual problem is the smaller one.
        dual = len(x) < x.size(1)
        products = x @ x.T if dual else x.T @ x
        weights = torch.zeros(len(_RIDGES), _FOLDS, x.size(1), y.size(1), dtype=x.dtype)
        guesses = torch.zeros(len(_RIDGES), *y.shape, dtype=x.dtype)
        for f in range(_FOLDS):
            out, rest = fold == f, fold != f
            gram = products[rest][:, rest] if dual else products - x[out].T @ x[out]
            wanted = y[rest] if dual else x[rest].T @ y[rest]
            for r, ridge in enumerate(_RIDGES):
                lower = torch.linalg.cholesky(gram + ridge * torch.eye(len(gram), dtype=x.dtype))
                solved = torch.cholesky_solve(wanted, lower)
                weights[r, f] = x[rest].T @ solved if dual else solved
                guesses[r, out] = x[out] @ weights[r, f]
        gains = (y.square() - (y - guesses).square()) * known
        gain, best = gains.sum(1).max(0)
        doubt = gains.square().sum(1).sqrt().gather(0, best[None])[0]
        share = (gain / y.square().sum(0).clamp(min=1e-9)).where(gain > 2.5 * doubt, 0)
        kept = share.argsort(descending=True, stable=True)[
            : min(int((share > _GAIN).sum()), _OUTPUTS)
        ]
        if not len(kept):
            return None
        return cls(
            grams[0],
            grams[1],
            weights[best[kept], :, :, kept].permute(1, 2, 0).contiguous().numpy(),
        )

    def of(self, labels: Sequence[str], model: str | None) -> np.ndarray:
        """``[labels, outputs]``."""
        numbers, weights = (
            np.empty((len(labels), self.weights.shape[2])),
            torch.from_numpy(self.weights),
        )
        for start in range(0, len(labels), _LABELS):
            part = labels[start : start + _LABELS]
            each = self._vectors(part, model) @ weights
            numbers[start : start + _LABELS] = each[_folds(part), torch.arange(len(part))]
        return numbers

    def _vectors(self, labels: Sequence[str], model: str | None) -> Tensor:
        x = (
            sentence_vectors(labels, model)
            if model
            else gram_vectors(labels, self.grams, self.rarity)
        )
        return F.pad(x, (0, 1), value=0.5)


def _folds(labels: Sequence[str]) -> Tensor:
    return torch.tensor([xxh32_intdigest(x.encode(errors="replace")) % _FOLDS for x in labels])


def _targets(kb: KnowledgeBase, slots: np.ndarray) -> tuple[Tensor, Tensor]:
    """The centred ranks and commonest labels beside these slots, and which of them are known."""
    others = kb.slots_of(kb.fact[slots])
    row = np.arange(len(slots)).repeat(kb.arity[kb.fact[slots]])
    columns = [np.full((len(slots), 1), np.nan)]
    for role in np.setdiff1d(kb.role[others], kb.role[slots]):
        own = kb.role[others] == role
        entity = kb.entity[others[own]]
        if kb.vocabulary.measured[role]:
            values = kb.vocabulary.coordinates[entity]
            cells = np.where(np.isnan(values), np.nan, np.sort(values).searchsorted(values))[
                :, None
            ]
            cells = cells / len(values)
        else:
            labels, times = np.unique_counts(entity)
            common = (-times).argsort(kind="stable")[: min(np.count_nonzero(times >= 5), _CLASSES)]
            cells = entity[:, None] == labels[common[: 1 if len(labels) == 2 else None]]
        columns.append(np.full((len(slots), cells.shape[1]), np.nan))
        columns[-1][row[own]] = cells
    y = torch.from_numpy(np.concatenate(columns, 1)).float()
    return (y - y.nanmean(0)).nan_to_num(), y.isfinite()
