"""The stages that the fits of a graph's evidence and of a table's have in common."""

import math
import time
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import TypeVar

import numpy as np

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.evaluate import Scorer
from torch_nary.evidence.graph.fact_index import FactIndex
from torch_nary.evidence.graph.patterns import Counted, Patterns, count_patterns, sample_slots
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.panel import Panel
from torch_nary.evidence.reranker import Example, ListRanker
from torch_nary.evidence.trials import Stages, Trial, embedding_scorer, run_trials
from torch_nary.nn import Model
from torch_nary.ops import Shard
from torch_nary.train import Callback, Settings, train_members

Ranker = TypeVar("Ranker", bound=ListRanker)

FEWEST = 12_000
"""The fewest queries that a reranker should be fitted on."""

PARTIAL = 0.15
"""Partial queries per whole one, if the head takes them."""

RERANKER = Settings(epochs=6, lr=0.01, batch_size=128, weight_decay=0.3)


class Fitting:
    """One fit. The shares of its stages add up to 1."""

    def __init__(
        self,
        model: Model,
        tried: Model,
        kb: KnowledgeBase,
        valid: KnowledgeBase,
        settings: Settings,
        seed: int,
        callback: Callback,
    ) -> None:
        self.model, self.kb, self.valid, self.settings, self.seed = model, kb, valid, settings, seed
        self.rng, self.stages = np.random.default_rng(seed), Stages(callback, settings.time_budget)
        self.tried, self.panel = tried, Panel(kb)
        self.partial = model.head.accepts_partial and settings.partial_queries > 0

    def slices(self, parts: int, most: int, slots: int) -> list[int]:
        """The rows that each trial holds out: one of this many ``parts``, or about ``slots`` slots.

        There is a trial per member, and up to ``most`` to give the reranker its fewest examples.
        """
        rows, arity = int(self.kb.whole_rows.sum()), self.kb.arity.mean()
        part = rows // parts or 1 if self.kb.is_table else math.ceil(rows / parts)
        if not (size := min(part, max(int(slots / arity), 1), rows - 1)):
            return []
        enough = min(math.ceil(FEWEST / (size * arity)), most)
        return [size] * min(max(enough, len(self.model.members)), rows // size)

    def trials(
        self, sizes: list[int], valid: KnowledgeBase | None, share: float
    ) -> Iterator[Trial]:
        """The trials, with the panel's scores added in. The first one sets its weights."""
        job = (self.tried, self.kb, valid, sizes, self.settings, self.rng, self.stages, share)
        for i, trial in enumerate(run_trials(*job)):
            panel, (scorer, facts) = deepcopy(self.panel), trial.open()
            panel.fit(facts, self.rng)
            if not i:
                panel.weigh(scorer, facts, trial.held)
                self.panel.weight[:] = panel.weight
            del scorer, facts
            yield trial._replace(panel=panel)

    def final_scorer(self, facts: Indexes) -> Scorer:
        """The trained model's scores, with those of the panel, which is fitted on all facts."""
        self.panel.fit(facts, self.rng)
        return self.panel.scorer(embedding_scorer(self.model, self.kb), facts)

    def train(self, share: float) -> None:
        """Trains each member on with all facts."""
        if self.model.members:
            job = (self.model, self.kb, self.valid, self.settings, self.seed)
            train_members(*job, self.stages.callback, share)

    def fit(
        self, ranker: Ranker, examples: list[Example], settings: Settings, share: float
    ) -> Ranker:
        """Trains a reranker in a stage of its own."""
        seconds = self.stages.begin("fitting the reranker", share)
        if examples:
            ranker.fit(examples, replace(settings, time_budget=seconds), self.rng)
        return ranker

    def calibrated(self, ranker: Ranker, examples: list[Example]) -> Ranker:
        """Sets a reranker's blend on valid examples."""
        if examples:
            ranker.calibrate(examples)
        # Under torchrun, each process has fitted its own.
        for weight in ranker.state_dict().values():
            Shard.current().copy_first(weight)
        return ranker

    def count(
        self,
        index: FactIndex,
        share: float,
        most: int,
        far: bool = False,
        elsewhere: Patterns | None = None,
    ) -> Counted:
        """The patterns of up to ``most`` queries, and of some partial ones."""
        seconds, partial = self.stages.begin("counting patterns", share), PARTIAL * self.partial
        kb, rng, limit = index.kb, self.rng, most
        slots = sample_slots(kb, limit, rng)
        if seconds is not None:
            count_patterns(index, [(kb, slots[:1])])  # Compiles.
            began = time.monotonic()
            count_patterns(index, [(kb, pilot := rng.choice(slots, 256))], far)
            limit = int(
                len(pilot) * max(seconds / (time.monotonic() - began) / (1 + partial) - 1, 1)
            )
        samples = [(kb, slots[:limit])]
        if partial:
            thin = kb.drop_slots(rng)
            slots = sample_slots(thin, int(partial * min(limit, most)), rng)
            samples.append((thin, slots[index.missing(QueryBatch.of_slots(thin, slots)) > 0]))
        return Counted(index, samples, far, elsewhere)
