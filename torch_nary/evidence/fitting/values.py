"""Fitting the experts on values: each member without a slice of the rows, and then their blend."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.data.columns import needs_vectors
from torch_nary.data.splits import deal
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.trials import Stages
from torch_nary.evidence.values.design import Design, sample_facts
from torch_nary.evidence.values.experts import ROWS, Experts
from torch_nary.evidence.values.gaussian import Gaussian
from torch_nary.evidence.values.model import ValueModel
from torch_nary.evidence.values.network import MaskedCells, RowNetwork
from torch_nary.evidence.values.quantiles import Blend, stretch_for
from torch_nary.ops import Shard
from torch_nary.train import Callback, Run, Settings, run_to_end

_BLENDED = 2000  # The most held-out cells of a column that its blend is fitted on.
_LINEAR = 3000  # The most rows that a Gaussian is fitted on.


class ValueFitting:
    """One fit of the experts. A graph has only forests, and so has a table without ``effort``.

    Attributes:
        slices: How many of each fact's rows each trial holds out.
        trials: For each slice, the other facts, whose forests the later stages of a fit share.
    """

    def __init__(self, facts: Indexes, slices: Sequence[np.ndarray], rng: np.random.Generator):
        self._facts, self.slices, self._rng, kb = facts, slices, rng, facts.kb
        self.trials = [Indexes(kb.with_rows(kb.whole_rows - out), kb) for out in slices]

    def run(self, effort: float, stages: Stages, share: float) -> ValueModel | None:
        """``effort`` scales the network's training. The fit takes this ``share`` of the stages."""
        designs = [Design.fit(self._facts, own, ROWS) for own in _relation_sets(self._facts)]
        if not effort or needs_vectors(self._facts.kb):  # Counts and vectors are enough for labels.
            designs = [d for d in designs if d.measured.any() or d.linked.any() or d.texts]
        tables = []
        for design in designs:
            seconds = stages.begin("learning values", share / len(designs))
            experts = Experts(design, Blend.even(len(design.type), 1), np.zeros(0))
            experts = replace(experts, limits=self._limits(experts))
            if effort and self.slices and design.output_ptr[-1]:
                experts = self._trained(experts, effort, stages, seconds)
            tables.append(self._blended(experts))
        model = ValueModel(tuple(tables))
        if Shard.current().count > 1:  # Each process has fitted its own.
            state = model.state_dict()
            model = ValueModel.from_state_dict(
                {k: Shard.current().copy_first(v) for k, v in state.items()}
            )
        return model if tables else None

    def _limits(self, experts: Experts) -> np.ndarray:
        """Answers may go beyond a column's values, unless its extreme recurs or 0 lies between."""
        design, (rows, _) = experts.design, experts.rows(self._facts)
        limits = np.zeros((len(design.type), 2))
        for c in np.flatnonzero(design.measured & rows.given.any(0)):
            values, times = np.unique_counts(rows.numbers[rows.given[:, c], design.first[c]])
            low, high = values[[0, -1]] + np.ptp(values) / 2 * (times[[0, -1]] < 3) * [-1, 1]
            limits[c] = (
                max(low, 0) if values[0] >= 0 else low,
                min(high, 0) if values[-1] <= 0 else high,
            )
        return limits

    def _trained(
        self, experts: Experts, effort: float, stages: Stages, seconds: float | None
    ) -> Experts:
        design, kb, (rows, weight) = experts.design, self._facts.kb, experts.rows(self._facts)
        facts = sample_facts(kb, design.relations, ROWS)
        weights = np.array(
            [weight * (1 - out[facts] / kb.whole_rows[facts]) for out in self.slices]
        )
        count = len(facts)
        batch = int(np.clip(count // 16, 64, 512))
        steps = int(effort * np.clip(6 * count**0.5, 60, 2000))
        network = RowNetwork(design, len(weights), 64 if count < 10_000 else 128)
        settings = Settings(
            steps=steps,
            lr=0.02 if count < 10_000 else 0.01,
            weight_decay=0.3 * min(1, (2000 / count) ** 0.5),
            time_budget=seconds and seconds / 2,
        )
        objective = MaskedCells(network, design, rows, weights, batch)
        run_to_end(Run(network, objective, settings, self._rng, Shard()), Progress(stages.callback))

        x, gaussians = experts.linear_inputs(rows.select(slice(_LINEAR))), []
        main = np.isin(np.arange(x.shape[1]), design.first[design.measured])
        logged = main & ~(x <= 0).any(0)
        # With rows to spare, hardly any prior stands in the way of an exact sum or product.
        prior = np.where(main, 0.01 if len(x) > 8 * x.shape[1] else 1, 2)
        for own in weights[:, :_LINEAR] if main.any() else ():
            own = own if own.any() else np.ones_like(own)
            plain, logs = (
                Gaussian.fit(x[own > 0], own[own > 0], mask, prior)
                for mask in (logged & False, logged)
            )
            gaussians.append((plain, logs))
        blend = Blend.even(len(design.type), 4)
        return replace(experts, network=network.eval(), gaussians=tuple(gaussians), blend=blend)

    def _blended(self, experts: Experts) -> Experts:
        design, kb = experts.design, self._facts.kb
        found: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}
        for i, (out, facts) in enumerate(zip(self.slices, self.trials, strict=True)):
            held = kb.with_rows(out)
            held = held.select(sample_facts(held, design.relations, _BLENDED // len(self.slices)))
            values, member = kb.vocabulary.coordinates[held.entity], experts.member(i)
            queries = QueryBatch.of_slots(held, np.flatnonzero(np.isfinite(values)))
            for _, c, part in ValueModel((member,)).parts(queries):
                opinions = member.opinions(facts, design.of_queries(facts, queries.select(part)), c)
                found.setdefault(c, []).append(
                    (opinions, kb.vocabulary.coordinates[queries.answer[part]])
                )
        examples = {
            c: tuple(map(np.concatenate, zip(*own, strict=True))) for c, own in found.items()
        }
        blend = experts.blend.fitted(examples)
        stretch = blend.stretch.copy()
        for c, (opinions, truth) in examples.items():
            step = kb.vocabulary.forms[design.type[c]].step
            stretch[c] = stretch_for(blend(opinions, c), truth, step)
        return replace(experts, blend=blend._replace(stretch=stretch))


class Progress(Callback):
    """Passes on a run's steps, and not its epochs, which are no model's."""

    def __init__(self, callback: Callback) -> None:
        self._callback = callback

    def on_step(self, done: float) -> bool | None:
        return self._callback.on_step(done)


def few_slices(kb: KnowledgeBase, rng: np.random.Generator) -> list[np.ndarray]:
    """Rows to hold out in turn, for a fit that has no trials of its own."""
    rows = int(kb.whole_rows.sum())
    return (
        deal(kb.whole_rows, [rows // 6] * (2 if rows > 3000 else 4), rng)[:-1] if rows > 5 else []
    )


def _relation_sets(facts: Indexes) -> list[np.ndarray]:
    """The relations of each table. In a graph, each one with values that seldom recur."""
    kb = facts.kb
    relations = np.unique(
        kb.relation if kb.is_table else kb.relation[kb.fact[facts.continuous[kb.role]]]
    )
    return [relations] if kb.vocabulary.schema.relation_column else list(relations[:, None])
