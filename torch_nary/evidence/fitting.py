"""Training a model together with its evidence, on the training facts alone.

A reranker must see how the model errs on facts that it has not learnt. So it is fitted on lists of
candidates for the slices that trials held out.
"""

import math
import time
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, KnownAnswers, QueryBatch
from torch_nary.data.ragged import distinct
from torch_nary.evaluate import Scorer, fit_scale
from torch_nary.evidence.evidence import Evidence
from torch_nary.evidence.graph.evidence import GraphEvidence, GraphReranker
from torch_nary.evidence.graph.fact_index import FactIndex
from torch_nary.evidence.graph.patterns import Patterns, count_patterns, sample_slots
from torch_nary.evidence.graph.shortlist import shortlist
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.panel import Panel
from torch_nary.evidence.reranker import Example, ListRanker, in_time
from torch_nary.evidence.table.evidence import CellScorer, TableEvidence
from torch_nary.evidence.table.examples import asked_again, cell_examples, cell_settings
from torch_nary.evidence.table.groupings import choose_groupings
from torch_nary.evidence.table.groups import role_columns
from torch_nary.evidence.table.reranker import CellReranker
from torch_nary.evidence.trials import Stages, Trial, embedding_scorer, reads_the_facts, run_trials
from torch_nary.loader.epochs import epoch_order
from torch_nary.nn import Model
from torch_nary.ops import Shard
from torch_nary.train import Callback, Settings, train_members

Ranker = TypeVar("Ranker", bound=ListRanker)

_FEWEST, _MOST = 12_000, 36_000  # The queries that a reranker is fitted on.
_COUNTED = 200_000  # The most queries that patterns are counted on.
_CALIBRATED = 6_000  # The most valid queries that the blend is fitted on.
_PARTIAL = 0.15  # Partial queries per whole one, if the head takes them,
_PARTIAL_ROWS = 0.6  # and on a table, where most questions are partial.
_WIDE = 32  # Columns.
_PEERS = 32  # The fewest values of a type that links the columns of one table.
_IDS = 100  # Columns with this many values hold ids,
_NARROW = 5  # which link a table of so few columns.
_RERANKER = Settings(epochs=6, lr=0.01, batch_size=128, weight_decay=0.3)


def train_with_evidence(
    model: Model,
    kb: KnowledgeBase,
    valid: KnowledgeBase,
    settings: Settings,
    seed: int,
    callback: Callback,
    novice: Model | None = None,
    earlier: Evidence | None = None,
) -> Evidence:
    """Trains ``model`` in place, as :func:`~torch_nary.train.train` does, and fits its evidence.

    A model that has been trained before cannot stand trial. A graph then keeps the reranker of the
    ``earlier`` evidence, if there is any. Otherwise the trials go to the untrained ``novice``.
    """
    fitting = _Fitting(model, novice or model, kb.unique(), valid, settings, seed, callback)
    if kb.is_table:
        return Evidence(fitting.panel, fitting.for_table())
    if earlier:
        fitting.panel = Panel(kb, earlier.panel.members)
        fitting.panel.weight[:] = earlier.panel.weight
    return Evidence(fitting.panel, fitting.for_graph(earlier.graph if earlier else None))


def table_evidence(
    model: Scorer | None,
    facts: Indexes,
    rows: KnowledgeBase,
    links: GraphEvidence | None,
    partial: bool,
) -> TableEvidence:
    """Evidence without trials: for a ``model`` that has not learnt the ``rows``, or for none.

    With no model, the rows are among the facts, and each is left out in turn.
    """
    rng, random = np.random.default_rng(0), torch.Generator().manual_seed(0)
    groupings = choose_groupings(facts.rows, rng, None)
    reranker = CellReranker(groupings, bool(model) + bool(links), random)
    evidence = TableEvidence(groupings, reranker, links.scale if links else 1.0, partial, links)
    scorer, share = CellScorer(evidence, model, facts), _PARTIAL_ROWS * partial
    examples = cell_examples(scorer, rows, share, _FEWEST, rng, None, model is None)
    if examples:
        examples += asked_again(scorer, facts.kb, share, examples, rng) if model else []
        reranker.fit(examples, cell_settings(examples), rng)
    return evidence


class _Fitting:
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

    def for_graph(self, earlier: GraphEvidence | None) -> GraphEvidence:
        """After the trials, each member trains on with all facts."""
        kb, members, sizes = self.kb, len(self.model.members), self._slices(10, 4, _MOST)
        sizes = [] if earlier else sizes
        training, counting = 0.68 / (len(sizes) + members), 0.14 / (len(sizes) + 1)
        examples, scale = [], earlier.scale if earlier else None
        for trial in self._trials(sizes, None, training):
            held = trial.held
            scale = scale or fit_scale(trial.open()[0], held, KnownAnswers(kb, asked=held))
            examples += self._walk(trial, scale, counting, 0.08 / len(sizes), len(sizes))[1]
        reranker = self._fit(
            deepcopy(earlier.reranker) if earlier else GraphReranker(), examples, _RERANKER, 0.06
        )
        self._train(training * members)

        index, scale = (facts := Indexes(kb, kb)).graph, scale or 1.0
        patterns, seconds = self._count(index, counting), self.stages.begin("calibrating", 0.04)
        scorer = self._final_scorer(facts)
        valid = self._examples(scorer, index, patterns, scale, self.valid, 0, _CALIBRATED, seconds)
        return GraphEvidence(patterns, self._calibrated(reranker, valid), scale)

    def for_table(self) -> TableEvidence:
        """Several members stay as their trials left them: together they have seen every row."""
        kb, members, linked = self.kb, len(self.model.members), _is_linked(self.kb)
        sizes = self._slices(5, 5, _MOST // max(members, 2))
        stays = 1 < members <= len(sizes) and self.tried is self.model
        again = not stays or reads_the_facts(self.model)
        training = (0.5 if linked else 0.65) / (len(sizes) + members * again)
        # A validation takes a batch per column, which on a wide table outlasts a short trial.
        valid = None if again or kb.arity.max() > _WIDE else self.valid
        trials = list(self._trials(sizes, valid, training))
        scale = fit_scale(trials[0].open()[0], trials[0].held, None) if trials else 1.0

        facts, patterns, links = Indexes(kb, kb), list[Patterns](), None
        if linked:
            patterns, links = self._links(trials, scale)
        groupings = choose_groupings(facts.rows, self.rng, self.stages.begin("grouping rows", 0.08))
        reranker = CellReranker(groupings, 1 + linked, None)
        evidence = TableEvidence(groupings, reranker, scale, self.partial, links)

        examples, partial = [], _PARTIAL_ROWS * self.partial
        most = _FEWEST if linked else _MOST  # With links, each example takes a walk.
        limit = int(most * (1 + partial) / max(len(trials), 1))
        for i, trial in enumerate(trials):
            seconds = self.stages.begin("listing values", 0.12 / len(trials))
            own = replace(evidence, links=links and replace(links, patterns=patterns[i]))
            examples += self._cells(trial, own, facts, limit, seconds)
        self._fit(reranker, examples, cell_settings(examples), 0.11)
        if again:
            self._train(training * members)

        seconds = self.stages.begin("calibrating", 0.04)
        scorer = evidence.scorer(self._final_scorer(facts), facts)
        examples = cell_examples(scorer, self.valid, partial, _CALIBRATED, self.rng, seconds)
        self._calibrated(reranker, examples)
        return evidence

    def _links(self, trials: list[Trial], scale: float) -> tuple[list[Patterns], GraphEvidence]:
        """For a table that is a graph too: each trial's patterns, and the evidence of all rows."""
        share = 0.12 / (2 * len(trials) + 1)
        walks = [self._walk(trial, scale, share, share, len(trials)) for trial in trials]
        examples = [example for _, own in walks for example in own]
        ranker = self._calibrated(self._fit(GraphReranker(), examples, _RERANKER, 0.03), [])
        patterns = [own for own, _ in walks]
        del walks, examples
        counted = self._count(FactIndex(self.kb, self.kb), share)
        return patterns, GraphEvidence(counted, ranker, scale)

    def _cells(
        self,
        trial: Trial,
        evidence: TableEvidence,
        facts: Indexes,
        limit: int,
        seconds: float | None,
    ) -> list[Example]:
        """Examples from a trial's slice of a table."""
        (model, walked), held, partial = trial.open(), trial.held, _PARTIAL_ROWS * self.partial
        scorer = CellScorer(evidence, model, facts, walked)
        new = cell_examples(scorer, held, partial, limit, self.rng, seconds, leave_one_out=True)
        return new + asked_again(scorer, held, partial, new, self.rng)

    def _slices(self, parts: int, most: int, slots: int) -> list[int]:
        """The rows that each trial holds out: one of this many ``parts``, or about ``slots`` slots.

        There is a trial per member, and up to ``most`` to give the reranker its fewest examples.
        """
        rows, arity = int(self.kb.whole_rows.sum()), self.kb.arity.mean()
        part = rows // parts or 1 if self.kb.is_table else math.ceil(rows / parts)
        if not (size := min(part, max(int(slots / arity), 1), rows - 1)):
            return []
        enough = min(math.ceil(_FEWEST / (size * arity)), most)
        return [size] * min(max(enough, len(self.model.members)), rows // size)

    def _trials(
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

    def _final_scorer(self, facts: Indexes) -> Scorer:
        self.panel.fit(facts, self.rng)
        return self.panel.scorer(embedding_scorer(self.model, self.kb), facts)

    def _train(self, share: float) -> None:
        job = (self.model, self.kb, self.valid, self.settings, self.seed)
        train_members(*job, self.stages.callback, share)

    def _fit(
        self, ranker: Ranker, examples: list[Example], settings: Settings, share: float
    ) -> Ranker:
        seconds = self.stages.begin("fitting the reranker", share)
        if examples:
            ranker.fit(examples, replace(settings, time_budget=seconds), self.rng)
        return ranker

    def _calibrated(self, ranker: Ranker, examples: list[Example]) -> Ranker:
        if examples:
            ranker.calibrate(examples)
        # Under torchrun, each process has fitted its own.
        for weight in ranker.state_dict().values():
            Shard.current().copy_first(weight)
        return ranker

    def _walk(
        self, trial: Trial, scale: float, counting: float, listing: float, trials: int
    ) -> tuple[Patterns, list[Example]]:
        """The patterns of a trial's facts, and examples from its slice."""
        scorer, facts = trial.open()
        patterns = self._count(facts.graph, counting)
        seconds = self.stages.begin("listing candidates", listing)
        job = (scorer, facts.graph, patterns, scale, trial.held, _PARTIAL * self.partial)
        return patterns, self._examples(*job, _MOST // trials, seconds)

    def _count(self, index: FactIndex, share: float) -> Patterns:
        seconds, partial = self.stages.begin("counting patterns", share), _PARTIAL * self.partial
        kb, rng = index.kb, self.rng
        limit = most = _COUNTED // 2 if kb.is_table else _COUNTED
        slots = sample_slots(kb, limit, rng)
        if seconds is not None:
            count_patterns(index, [(kb, slots[:1])])  # Compiles.
            began = time.monotonic()
            count_patterns(index, [(kb, pilot := rng.choice(slots, 256))])
            limit = int(
                len(pilot) * max(seconds / (time.monotonic() - began) / (1 + partial) - 1, 1)
            )
        samples = [(kb, slots[:limit])]
        if partial:
            thin = kb.drop_slots(rng)
            samples.append((thin, sample_slots(thin, int(partial * min(limit, most)), rng)))
        return count_patterns(index, samples)

    def _examples(
        self,
        scorer: Scorer,
        index: FactIndex,
        patterns: Patterns,
        scale: float,
        facts: KnowledgeBase,
        partial: float,
        limit: int,
        seconds: float | None,
    ) -> list[Example]:
        """Shortlists for the slots of facts that ``index`` lacks."""

        def example(queries: QueryBatch) -> Example:
            lists, _ = shortlist(index, patterns, queries, scorer.scores(queries), scale)
            return Example.of(lists, torch.from_numpy(facts.vocabulary.column[queries.answer]))

        rng = self.rng
        facts = facts.select(epoch_order(facts, rng)[:limit]) if facts.weighted else facts
        facts = facts.joined(facts.select(rng.random(len(facts)) < partial).drop_slots(rng))
        facts = facts.select(~facts.among(index.kb))
        queries = QueryBatch.of_slots(facts, rng.permutation(len(facts.role))[:limit])
        return in_time(example, queries, seconds)


def _is_linked(kb: KnowledgeBase) -> bool:
    """Whether a table is a graph too: columns share a type, or it is narrow and holds ids."""
    vocabulary = kb.vocabulary
    first = np.unique(role_columns(vocabulary), return_index=True)[1]
    kinds, relations = vocabulary.role_type[first], vocabulary.role_relation[first]
    sizes = vocabulary.num_candidates[first]
    shared = np.bincount(kinds)[kinds] > 1
    joins = not vocabulary.schema.relation_column and len(distinct(kinds << 32 | relations)) > len(
        distinct(kinds)
    )
    narrow = kb.arity.max() <= _NARROW and (sizes >= _IDS).sum() >= 2
    return bool(joins or narrow or (shared & (sizes >= _PEERS)).any())
