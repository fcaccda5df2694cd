"""Anchors: the few numbers or dates whose vectors are trained, and stand for all the others."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from torch_nary.data.knowledge_base import KnowledgeBase
from torch_nary.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    from torch import Tensor

_FREQUENT = 30  # Rows. A value with so many keeps a vector of its own.
_KNOTS = (4, 48)  # The fewest and the most quantiles of one type.


@dataclass(frozen=True)
class Anchors:
    """A piecewise-linear code for values, which works under any encoder and head.

    Training sees each value as its nearest anchor. Afterwards, a value's vector lies on the line
    between those of the anchors on its two sides. All free texts of a type share one anchor.

    Attributes:
        entities: The anchors of each type, by rising coordinate.
    """

    entities: dict[int, np.ndarray]

    @classmethod
    def of(cls, kb: KnowledgeBase) -> Self:
        """The frequent values of these facts, and those at even quantiles."""
        if not (vocabulary := kb.vocabulary).forms:
            return cls({})
        kb, found = kb.unique(), {}
        rows = np.bincount(kb.entity, kb.whole_rows[kb.fact], kb.num_entities)
        for kind, form in vocabulary.forms.items():
            own = (vocabulary.in_order if form.style else vocabulary.candidates)[kind]
            if len(own := own[rows[own] > 0]):
                ends = rows[own].cumsum()
                knots = np.linspace(0, ends[-1], int(np.clip(ends[-1] ** 0.5 / 2, *_KNOTS)))
                chosen = np.union1d(
                    ends.searchsorted(knots), np.flatnonzero(rows[own] >= _FREQUENT)
                )
                found[kind] = own[chosen if form.style else [0]]
        return cls(found)

    def snap(self, kb: KnowledgeBase) -> KnowledgeBase:
        """The facts in their order, with each value's nearest anchor in its place."""
        if not self.entities:
            return kb
        nearest = np.arange(kb.num_entities)
        for kind in self.entities:
            own, left, right, part = self._between(kb.vocabulary, kind)
            nearest[own] = np.where(part > 0.5, right, left)
        return replace(kb, entity=nearest[kb.entity])

    def spread(self, x: "Tensor", vocabulary: Vocabulary) -> "Tensor":
        """The entities' vectors, with those of all values worked out from their anchors'."""
        x = x.clone() if self.entities else x
        for kind in self.entities:
            own, left, right, part = self._between(vocabulary, kind)
            x[own] = x[left].lerp_(x[right], x.new_tensor(part)[:, None])
        return x

    def _between(self, vocabulary: Vocabulary, kind: int) -> tuple[np.ndarray, ...]:
        """A type's values, the anchors on their two sides, and each one's way between them."""
        anchors, coordinates = self.entities[kind], vocabulary.coordinates
        if vocabulary.forms[kind].style:
            own = vocabulary.in_order[kind]
            place = np.interp(coordinates[own], coordinates[anchors], np.arange(len(anchors)))
        else:
            place = np.zeros(len(own := vocabulary.candidates[kind]))
        return own, anchors[place.astype(int)], anchors[np.ceil(place).astype(int)], place % 1
