"""Fitting a table's evidence: groupings, their reranker, and patterns if its rows are linked."""

from dataclasses import replace

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.data.columns import needs_vectors
from torch_nary.data.ragged import distinct
from torch_nary.evaluate import Scorer, fit_scale
from torch_nary.evidence.evidence import Evidence
from torch_nary.evidence.fitting.base import FEWEST, PARTIAL, RERANKER, Fitting
from torch_nary.evidence.fitting.effort import Effort
from torch_nary.evidence.fitting.values import ValueFitting, few_slices
from torch_nary.evidence.graph.evidence import GraphEvidence, GraphReranker
from torch_nary.evidence.graph.fact_index import FactIndex
from torch_nary.evidence.graph.patterns import Patterns
from torch_nary.evidence.graph.shortlist import shortlist
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.panel import Panel
from torch_nary.evidence.reranker import Example, in_time
from torch_nary.evidence.table.evidence import CellScorer, TableEvidence
from torch_nary.evidence.table.examples import asked_again, cell_examples, cell_settings
from torch_nary.evidence.table.groupings import choose_groupings
from torch_nary.evidence.table.groups import role_columns
from torch_nary.evidence.table.reranker import CellReranker
from torch_nary.evidence.trials import Stages, Trial, reads_the_facts
from torch_nary.loader.epochs import epoch_order
from torch_nary.train import Callback

_MOST = 36_000  # The most queries that a reranker is fitted on,
_COUNTED = 100_000  # that patterns are counted on,
_CALIBRATED = 6_000  # and of valid, that the blend is fitted on.
_PARTIAL_ROWS = 0.6  # Partial queries per whole one: most questions about a table are partial.
_WIDE = 32  # Columns.
_PEERS = 32  # The fewest values of a type that links the columns of one table.
_IDS = 100  # Columns with this many values hold ids,
_NARROW = 5  # which link a table of so few columns.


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
    groupings = choose_groupings(facts.rows, facts.continuous, rng, None)
    reranker = CellReranker(groupings, bool(model) + bool(links), random)
    evidence = TableEvidence(groupings, reranker, links.scale if links else 1.0, partial, links)
    scorer, share = CellScorer(evidence, model, facts), _PARTIAL_ROWS * partial
    examples = cell_examples(scorer, rows, share, FEWEST, rng, None, model is None)
    if examples:
        examples += asked_again(scorer, facts.kb, share, examples, rng) if model else []
        reranker.fit(examples, cell_settings(examples), rng)
    return evidence


def counts_alone(kb: KnowledgeBase) -> Evidence:
    """The evidence of a table for a model with no vectors."""
    facts = Indexes(kb.unique(), kb)
    rng, stages = np.random.default_rng(0), Stages(Callback(), None)
    fitting = ValueFitting(facts, few_slices(facts.kb, rng), rng)
    if not (values := fitting.run(0, stages, 1) if fitting.slices else None):
        return Evidence(Panel(kb, ()), table_evidence(None, facts, facts.kb, None, partial=True))
    groupings = choose_groupings(facts.rows, facts.continuous, rng, None)
    reranker = CellReranker(groupings, 2, torch.Generator().manual_seed(0))
    evidence, examples = TableEvidence(groupings, reranker, 1.0, True, None), []
    for out, rest in zip(fitting.slices, fitting.trials, strict=True):
        scorer, limit = (
            CellScorer(evidence, None, facts, rest, values),
            FEWEST // len(fitting.slices),
        )
        examples += cell_examples(
            scorer, facts.kb.with_rows(out), _PARTIAL_ROWS, limit, rng, None, True
        )
    if examples:
        reranker.fit(examples, cell_settings(examples), rng)
    return Evidence(Panel(kb, ()), evidence, values=values)


class TableFitting(Fitting):
    """A trial's rows are held out from the vectors, and each is left out of the counts in turn."""

    def run(self, effort: Effort) -> Evidence:
        """Several members stay as their trials left them: together they have seen every row."""
        kb, members, linked = self.kb, len(self.model.members), _is_linked(self.kb)
        ids = needs_vectors(kb)
        sizes = self.slices(5, 5 if ids else 2 + (len(kb) < 2000), _MOST // max(members, 2))
        stays = 1 < members <= len(sizes) and self.tried is self.model
        again = not stays or reads_the_facts(self.model)
        for_values = 0.3 * bool(kb.vocabulary.forms or not ids)
        training = ((0.5 if linked else 0.65) - for_values) / (len(sizes) + members * again)
        # A validation takes a batch per column, which on a wide table outlasts a short trial.
        valid = None if again or kb.arity.max() > _WIDE else self.valid
        trials = list(self.trials(sizes, valid, training))
        scale = fit_scale(trials[0].open()[0], trials[0].held, None) if trials else 1.0

        facts, patterns, links = Indexes(kb, kb), list[Patterns](), None
        if linked:
            patterns, links = self._links(trials, scale)
        groupings = choose_groupings(
            facts.rows, facts.continuous, self.rng, self.stages.begin("grouping rows", 0.08)
        )
        fitting = ValueFitting(facts, [trial.out for trial in trials], self.rng)
        values = fitting.run(effort.values, self.stages, for_values) if trials else None
        reranker = CellReranker(groupings, 1 + linked + 2 * bool(values), None)
        evidence = TableEvidence(groupings, reranker, scale, self.partial, links)

        examples, partial = [], _PARTIAL_ROWS * self.partial
        most = FEWEST if linked else _MOST  # With links, each example takes a walk.
        most = most if ids else int(np.clip(len(kb), 5000, most) * effort.values)
        limit = int(most * (1 + partial) / max(len(trials), 1))
        for i, trial in enumerate(trials):
            seconds = self.stages.begin("listing values", 0.12 / len(trials))
            own = replace(evidence, links=links and replace(links, patterns=patterns[i]))
            model, held, experts = trial.open()[0], trial.held, values and values.member(i)
            scorer = CellScorer(own, model, facts, fitting.trials.pop(0), experts)
            new = cell_examples(scorer, held, partial, limit, self.rng, seconds, leave_one_out=True)
            examples += new + asked_again(scorer, held, partial, new, self.rng)
        self.fit(reranker, examples, cell_settings(examples), 0.11)
        if again:
            self.train(training * members)

        seconds = self.stages.begin("calibrating", 0.04)
        scorer = CellScorer(evidence, self.final_scorer(facts), facts, values=values)
        examples = cell_examples(scorer, self.valid, partial, _CALIBRATED, self.rng, seconds)
        self.calibrated(reranker, examples)
        return Evidence(self.panel, evidence, values=values)

    def _links(self, trials: list[Trial], scale: float) -> tuple[list[Patterns], GraphEvidence]:
        """For a table that is a graph too: each trial's patterns, and the evidence of all rows."""
        share = 0.12 / (2 * len(trials) + 1)
        walks = [self._walk(trial, scale, share, share, len(trials)) for trial in trials]
        examples = [example for _, own in walks for example in own]
        ranker = self.calibrated(self.fit(GraphReranker(), examples, RERANKER, 0.03), [])
        patterns = [own for own, _ in walks]
        del walks, examples
        counted = self.count(FactIndex(self.kb, self.kb), share, _COUNTED).patterns
        return patterns, GraphEvidence(counted, ranker, scale)

    def _walk(
        self, trial: Trial, scale: float, counting: float, listing: float, trials: int
    ) -> tuple[Patterns, list[Example]]:
        """The patterns of a trial's facts, and examples from its slice."""
        scorer, facts = trial.open()
        patterns = self.count(facts.graph, counting, _COUNTED).patterns
        seconds = self.stages.begin("listing candidates", listing)
        job = (scorer, facts.graph, patterns, scale, trial.held, PARTIAL * self.partial)
        return patterns, self._examples(*job, _MOST // trials, seconds)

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
    first = first[~np.isin(vocabulary.role_type[first], list(vocabulary.forms))]
    kinds, relations = vocabulary.role_type[first], vocabulary.role_relation[first]
    sizes = vocabulary.num_candidates[first]
    shared = np.bincount(kinds)[kinds] > 1
    joins = not vocabulary.schema.relation_column and len(distinct(kinds << 32 | relations)) > len(
        distinct(kinds)
    )
    narrow = kb.arity.max() <= _NARROW and (sizes >= _IDS).sum() >= 2
    return bool(joins or narrow or (shared & (sizes >= _PEERS)).any())
