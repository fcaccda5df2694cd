"""Fitting a graph's evidence: patterns, a reranker with and without vectors, and the network."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnownAnswers, QueryBatch
from torch_nary.evaluate import Scorer, fit_scale
from torch_nary.evaluate.calibration import sample_slots
from torch_nary.evidence.evidence import Evidence
from torch_nary.evidence.fitting.base import PARTIAL, RERANKER, Fitting
from torch_nary.evidence.fitting.effort import Effort
from torch_nary.evidence.fitting.network import Lesson, train_network, weighed
from torch_nary.evidence.fitting.values import ValueFitting, few_slices
from torch_nary.evidence.graph.evidence import GraphEvidence, GraphReranker
from torch_nary.evidence.graph.linked import answer_is_linked
from torch_nary.evidence.graph.nearness import NEARNESS
from torch_nary.evidence.graph.network import Blend, Network
from torch_nary.evidence.graph.patterns import Patterns
from torch_nary.evidence.graph.scorers import Popularity
from torch_nary.evidence.graph.shortlist import FAR_FEATURES, FEATURES, shortlist
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.panel import Panel
from torch_nary.evidence.reranker import Example, in_time, inheriting
from torch_nary.evidence.trials import Trial
from torch_nary.loader.epochs import epoch_order
from torch_nary.ops import Shard
from torch_nary.train import Settings

Result = TypeVar("Result")

_VALID = 4_000  # The most valid queries that the few weights are set on.
_SEEN = 200_000  # About how many lists a reranker meets in training, repeats included.
_NODES = 100_000_000  # The most nodes of the network's training subgraphs, of 8 bytes each.
_ODDS = 0.5  # Linked answers are thinned out if valid has at most this share of their odds.


class _Source(NamedTuple):
    """Training facts, and a scorer that has not learnt them."""

    scorer: Scorer
    facts: np.ndarray


class _Teacher(NamedTuple):
    """A trained reranker, or none, with the sources whose scores it takes."""

    graph: GraphEvidence | None
    sources: list[_Source]


class GraphFitting(Fitting):
    """Every training query is asked of all facts but its own, so patterns are counted once."""

    def run(
        self, effort: Effort, earlier: Evidence | None, elsewhere: Patterns | None = None
    ) -> Evidence:
        """Fits the model and its evidence.

        ``earlier`` evidence is trained on from, with no trials: its reranker of vectors stays.
        The counts of patterns from ``elsewhere`` are added to those of these facts.
        """
        kb, members = self.kb, len(self.model.members)
        kept = earlier.graph if earlier and members else None
        sizes = self.slices(10, 4, effort.listed) if members and not kept else []
        self._shares = self._share_out(effort, len(sizes) + members, 1 + bool(sizes))
        if earlier:
            self.panel = Panel(kb, earlier.panel.members)
            self.panel.weight[:] = earlier.panel.weight
        trials = list(self.trials(sizes, None, self._shares["vectors"]))

        free = evidence = Evidence(Panel(kb, ()), None)
        teachers = [_Teacher(None, [_Source(Popularity(self.facts, True), np.arange(len(kb)))])]
        if effort.counted:
            far = kept.patterns.far if kept else True
            self._counted = self.count(
                self.facts.graph, self._shares["count"], effort.counted, far, elsewhere
            )
            old = earlier and (earlier.vector_free if kept else earlier)
            old_reranker = old.graph.reranker if old and old.graph else None
            features = (
                FAR_FEATURES + NEARNESS * bool(kb.vocabulary.measured.any()) if far else FEATURES
            )
            features = len(old_reranker.mean) if old_reranker else features
            reranker = inheriting(GraphReranker(None, features, kb.num_roles), old_reranker)
            graph = GraphEvidence(self._counted.patterns, reranker, 1.0)
            teachers = [
                self._rerank(graph, teachers[0].sources, effort.listed // (1 + bool(sizes)))
            ]
            free = replace(free, counted=graph)
            if members:
                scale = kept.scale if kept else self._scale(trials)
                graph = GraphEvidence(graph.patterns, deepcopy((kept or graph).reranker), scale)
                sources = [_Source(trial.open()[0], np.flatnonzero(trial.out)) for trial in trials]
                teachers.insert(0, self._rerank(graph, sources, effort.listed))
                evidence = Evidence(self.panel, graph)
        network = self._network(effort, teachers, earlier.network if earlier else None)
        self.train(self._shares["vectors"] * members)

        free, free_ranks = self._calibrated(free, network, None)
        values = None
        if effort.counted and self.facts.continuous.any():
            fitting = ValueFitting(self.facts, few_slices(kb, self.rng), self.rng)
            values = fitting.run(0, self.stages, 0)
        if not members:
            return replace(free, values=values)
        evidence, ranks = self._calibrated(evidence, network, self.final_scorer(self.facts))
        gain = (ranks[: len(free_ranks)] - free_ranks[: len(ranks)]).numpy()
        useless = len(gain) > 1 and gain.mean() + gain.std() / len(gain) ** 0.5 < 0
        useless = Shard.current().copy_first(torch.tensor(int(useless)))
        return replace(evidence, vector_free=free, uses_vectors=not useless, values=values)

    @cached_property
    def facts(self) -> Indexes:
        return Indexes(self.kb, self.kb)

    def _share_out(self, effort: Effort, runs: int, rerankers: int) -> dict[str, float]:
        """The share of the fit that one stage of each kind takes, from rough costs per query."""
        slots, counts, sampled = len(self.kb.role), bool(effort.counted), bool(effort.shape)
        trained = min(effort.trained, effort.passes * slots)
        costs = {
            "vectors": (0.15 * min(self.settings.epochs, 12) * slots, runs),
            "count": (0.4 * min(effort.counted, slots), counts),
            "list": (0.6 * min(effort.listed, slots), rerankers * counts),
            "rerank": (0.4 * min(effort.listed, slots), rerankers * counts),
            "sample": (0.8 * min(trained, slots), sampled),
            "network": (1.2 * trained, sampled),
            "calibrate": (1 + 2 * min(_VALID, len(self.valid.role)), 1 + bool(runs)),
        }
        total = sum(cost * times for cost, times in costs.values())
        return {stage: cost / total for stage, (cost, _) in costs.items()}

    def _scale(self, trials: list[Trial]) -> float:
        if not trials:
            return 1.0
        held = trials[0].held
        return fit_scale(trials[0].open()[0], held, KnownAnswers(self.kb, asked=held))

    def _rerank(self, graph: GraphEvidence, sources: list[_Source], limit: int) -> _Teacher:
        """Trains the reranker of ``graph`` on up to ``limit`` queries."""
        if sources:
            seconds = self.stages.begin("listing candidates", self._shares["list"])
            examples = self._each(partial(self._example, graph, True), sources, limit, seconds)
            count = sum(len(example.answer) for example in examples)
            settings = _reranker_settings(max(count, 1), graph.reranker.is_trained)
            self.fit(graph.reranker, examples, settings, self._shares["rerank"])
        return _Teacher(graph, sources)

    def _example(
        self, graph: GraphEvidence, leave_one_out: bool, scorer: Scorer, queries: QueryBatch
    ) -> Example:
        job = (self.facts.graph, graph.patterns, queries, scorer.scores(queries), graph.scale)
        counted = self._counted.weight(queries) if leave_one_out else None
        lists, _ = shortlist(*job, leave_one_out, counted)
        return Example.of(lists, torch.from_numpy(queries.vocabulary.column[queries.answer]))

    def _network(
        self, effort: Effort, teachers: list[_Teacher], earlier: Network | None
    ) -> Network | None:
        """Trains it to correct the teachers. The first one gives most of the queries, if it can."""
        if not effort.shape:
            return None
        shape = earlier.shape if earlier else effort.shape
        network = inheriting(Network(self.kb.num_roles, shape, effort.dropout), earlier)
        # A plain HCNet is the whole model, so the fit's settings are its own.
        settings = effort.settings if effort.counted else self.settings
        wanted = settings.steps * settings.batch_size if settings.steps else len(self.kb.role)
        left = min(effort.trained if effort.counted else wanted, _NODES // network.shape.nodes)
        seconds, lessons = self.stages.begin("sampling subgraphs", self._shares["sample"]), []
        for i, (graph, sources) in enumerate(teachers):
            limit, share = left * 2 // 3 if teachers[i + 1 :] else left, len(teachers)
            work = partial(self._lesson, network, graph)
            lessons += (own := self._each(work, sources, limit, seconds and seconds / share))
            left -= sum(len(part.queries) for part in own)

        seconds = self.stages.begin("training the network", self._shares["network"])
        if count := sum(len(part.queries) for part in lessons):
            if effort.counted:
                seen = min(effort.trained, count * min(effort.passes, self.settings.epochs))
                settings = replace(settings, steps=-(-seen // settings.batch_size))
            job = (lessons, replace(settings, time_budget=seconds), self.rng, self.stages.callback)
            history = train_network(network, self.facts, *job)
            self.model.history = [] if effort.counted else history
        return network.eval()

    def _lesson(
        self, network: Network, graph: GraphEvidence | None, scorer: Scorer, queries: QueryBatch
    ) -> Lesson:
        scores = scorer.scores(queries)
        if graph:
            counted = self._counted.weight(queries)
            scores = graph.rescore(self.facts.graph, queries, scores, True, counted)
        lists = network.lists(self.facts, queries, scores, leave_one_out=True)
        return Lesson(queries, lists._replace(prior=lists.prior.half()))

    def _calibrated(
        self, evidence: Evidence, network: Network | None, model: Scorer | None
    ) -> tuple[Evidence, Tensor]:
        """The evidence with its few weights set on valid, and the reranker's reciprocal ranks."""
        seconds = self.stages.begin("calibrating", self._shares["calibrate"])
        facts, seconds, ranks = self.facts, seconds and seconds / 2, torch.zeros(0)
        if not (graph := evidence.graph):
            return replace(evidence, network=network, blend=Blend(1.0)), ranks
        scorer = model or Popularity(facts)
        examples = in_time(partial(self._example, graph, False, scorer), self._valid, seconds)
        ranks = self.calibrated(graph.reranker, examples).reciprocal_ranks(examples)
        if not network:
            return evidence, ranks
        before = graph.scorer(scorer, facts)
        examples = in_time(
            lambda q: network.example(facts, q, before.scores(q)), self._valid, seconds
        )
        return replace(
            evidence,
            network=network,
            blend=weighed(Blend(0.8 if network.shape.informed else 0.55), examples),
        ), ranks

    @cached_property
    def _valid(self) -> QueryBatch:
        valid = self.valid.select(~self.valid.among(self.kb))
        return QueryBatch.of_slots(valid, sample_slots(valid, _VALID))

    @cached_property
    def _linked_share(self) -> float:
        """The share of the training queries with a linked answer that are kept.

        An answer is linked if another fact has it with a visible entity. Where valid's answers are
        far less often linked, as in FB15k-237, such queries would teach the wrong thing.
        """
        index, slots = self.facts.graph, self.rng.permutation(len(self.kb.role))[:_VALID]
        own = answer_is_linked(index, QueryBatch.of_slots(self.kb, slots), True).mean()
        theirs = answer_is_linked(index, self._valid)
        share = (theirs.sum() + 20 * own) / (len(theirs) + 20)  # A few valid facts change little.
        odds = share * (1 - own) / max(own * (1 - share), 1e-9)
        return odds if 0 < odds <= _ODDS else 1.0

    def _each(
        self,
        work: Callable[[Scorer, QueryBatch], Result],
        sources: list[_Source],
        limit: int,
        seconds: float | None,
    ) -> list[Result]:
        """The ``work`` on batches of up to ``limit`` queries in all, from each source in turn."""
        results: list[Result] = []
        for scorer, facts in sources:
            queries = self._queries(facts, -(-limit // len(sources)))
            results += in_time(partial(work, scorer), queries, seconds and seconds / len(sources))
        return results

    def _queries(self, facts: np.ndarray, limit: int) -> QueryBatch:
        """Up to ``limit`` queries from these training facts, of which some have lost slots."""
        kb, rng = self.kb, self.rng
        facts = facts[epoch_order(kb.select(facts), rng)] if kb.weighted else rng.permutation(facts)
        queries = QueryBatch.of_slots(
            kb, rng.permutation(kb.slots_of(facts[: 2 * limit]))[: 2 * limit]
        )
        if (continuous := self.facts.continuous[queries.open_role]).any() and not continuous.all():
            queries = queries.select(~continuous)
        if self.partial:
            some = queries.select(rng.random(len(queries)) < PARTIAL)
            thin = some.keeping(rng.random(len(some.role)) >= rng.random(len(some))[some.query])
            thin = thin.select(~kb.has_keys(thin.keys_with(slice(None), thin.answer)))
            queries = queries.joined(thin).select(rng.permutation(len(queries) + len(thin)))
        if self._linked_share < 1:
            linked = answer_is_linked(self.facts.graph, queries, True)
            queries = queries.select(~linked | (rng.random(len(queries)) < self._linked_share))
        return queries.select(slice(limit))


def _reranker_settings(examples: int, trained: bool) -> Settings:
    """Few examples get more weight decay, and move a reranker that is trained already less."""
    return replace(
        RERANKER,
        epochs=int(np.clip(_SEEN // examples, 2, 4)),
        lr=RERANKER.lr * (float(np.clip(examples / 30_000, 0.25, 1)) if trained else 1),
        weight_decay=float(np.clip(12_000 / examples, 0.3, 1.5)),
    )
