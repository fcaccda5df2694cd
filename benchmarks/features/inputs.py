"""Generated facts, in sizes and shapes that nothing was tuned on, and the named benchmarks."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

import torch_nary as tn
from torch_nary.data import KnowledgeBase, Role, Vocabulary

HELD_OUT = 500  # The most valid facts, and the most test facts.
_GROUP = 20  # Entities that tend to meet.


@dataclass(frozen=True)
class Input:
    """Seven in ten of a fact's entities are of one group. All draws follow a power law."""

    name: str
    facts: int = 20_000
    entities: int = 5_000
    arity: int = 4
    relations: int = 40
    hub: bool = False
    dim: int | None = None
    benchmark: str | None = None
    device: str = "cpu"
    folder: Path = Path()

    def ids(self):
        """Each fact's relation, and its entities."""
        rng, shape = np.random.default_rng(0), (self.facts, self.arity)

        def skewed(count, size):
            return (count * rng.random(size) ** 2).astype(np.int64)

        near = skewed(self.entities // _GROUP, (self.facts, 1)) * _GROUP + skewed(_GROUP, shape)
        entity = np.where(rng.random(shape) < 0.7, near, skewed(self.entities, shape))
        entity = rng.permutation(self.entities)[entity]
        if self.hub:
            entity[::2, 0] = 0
        return skewed(self.relations, self.facts), entity

    def triples(self):
        """As many roles, two to a relation."""
        relations = self.relations * 2 if self.relations > 1000 else self.relations
        return replace(self, arity=2, relations=relations)

    def kb(self):
        if self.benchmark:
            return tn.datasets.load(self.benchmark)[0]
        (relation, entity), places = self.ids(), range(self.arity)
        words = Vocabulary(
            "tuples",
            tuple(f"r{r}" for r in range(self.relations)),
            tuple(Role(str(i + 1), r) for r in range(self.relations) for i in places),
            ("entity",),
            tuple(f"e{e}" for e in range(self.entities)),
            (0,) * self.entities,
        )
        role, ptr = self.arity * relation[:, None] + places, self.arity * np.arange(self.facts + 1)
        return KnowledgeBase(words, relation, ptr, role.ravel(), entity.ravel())

    def splits(self, kb=None):
        if self.benchmark:
            return tn.datasets.load(self.benchmark)
        share = min(0.1, HELD_OUT / self.facts)
        return (kb or self.kb()).split(share, share)

    def frame(self):
        relation, entity = self.ids()
        columns = {f"c{j}": np.char.add("e", ids.astype(str)) for j, ids in enumerate(entity.T)}
        return pd.DataFrame({"relation": np.char.add("r", relation.astype(str)), **columns})

    def path(self, name, make=None):
        """A place for a file of this input. ``make`` writes it, unless it is there."""
        path = self.folder / self.name.replace(" ", "-").replace(",", "") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if make and not path.exists():
            make(path)
        return path

    def csv(self):
        return self.path("facts.csv", lambda path: self.frame().to_csv(path, index=False))


SMALL = Input("50 facts", 50, 20, relations=3)
USUAL = Input("usual")
LARGE = Input("ten times", 200_000, 50_000)
SIZES = (USUAL, SMALL, LARGE)
WIDE = Input("arity 60", 1_400, arity=60)  # As many slots as the usual.
SHAPES = (
    Input("hub", hub=True),
    Input("20,000 roles", relations=5_000),
    WIDE,
    Input("one relation", relations=1),
)
WIDTHS = (Input("width 25", dim=25), Input("width 1,000", dim=1000))
