"""``evaluate`` and ``calibration``: how a model does on facts that it cannot see."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from torch_nary.context import Context, HeldOut
from torch_nary.data import KnowledgeBase, KnownAnswers, QueryBatch, clean
from torch_nary.data.fixed_negatives import FixedNegativesSplit
from torch_nary.errors import InputError, unknown
from torch_nary.evaluate import Metrics, Scorer, rank_slots
from torch_nary.evaluate.calibration import reliability, sample_slots
from torch_nary.evidence import CountBaseline
from torch_nary.tasks.estimate import value_errors

_BASELINE_STEPS = 1e10  # All queries of most benchmarks, and a sample of a million rows'.
_CALIBRATED = 5000  # The most queries that calibration is measured on.


class _Among(Scorer):
    """Another scorer, in which only some entities and each query's answer compete."""

    def __init__(self, scorer: Scorer, labels: Iterable[str]) -> None:
        self._scorer, self.vocabulary, self.device = scorer, scorer.vocabulary, scorer.device
        wanted = {clean(label) for label in ([labels] if isinstance(labels, str) else labels)}
        if lacking := wanted.difference(entities := self.vocabulary.entities):
            raise unknown("entity", min(lacking), entities)
        self._out = np.array([label not in wanted for label in entities])

    def scores(self, queries: QueryBatch) -> Tensor:
        out = self._out[self.vocabulary.candidates[queries.type[0]]][None].repeat(len(queries), 0)
        out[np.arange(len(queries)), self.vocabulary.column[queries.answer]] = False
        scores = self._scorer.scores(queries)
        return scores.masked_fill_(torch.from_numpy(out).to(scores.device), -torch.inf)


def evaluate(
    held: HeldOut, filtered: bool | None, oracle: bool, among: Iterable[str] | None = None
) -> Metrics:
    """Ranks every slot. Other true answers compete unless ``filtered``: by default, in tables."""
    context, facts, train = held.context, held.facts, held.context.train
    if not (scorable := facts.expressible_in(train.vocabulary)).any():
        raise InputError("The model knows the relation and roles of none of these facts.")
    scorer, ties = context.oracle(facts) if oracle else context.scorer, "ties at their mean rank"
    ties += ", with an oracle for each fact's group" if oracle else ""
    scorer = scorer if among is None else _Among(scorer, among)
    if isinstance(facts, FixedNegativesSplit):
        protocol = f"every slot, against its {facts.negatives.shape[1]} given negatives, {ties}"
        return Metrics(rank_slots(scorer, facts, None, scorable), facts, train, protocol)
    filtered = not context.trained.by_rows if filtered is None else filtered
    known = KnownAnswers(held.true, *held.others, asked=facts) if filtered else None
    ranked = ~context.indexes.continuous[facts.role]
    ranked |= not ranked.any()
    ranks = rank_slots(scorer, facts, known, scorable, ranked)

    def rank_by_counts() -> tuple[np.ndarray, np.ndarray]:
        counts = CountBaseline(context.indexes.lookup)
        slots = counts.affordable(facts, _BASELINE_STEPS)
        slots = slots[ranked[slots]]
        return slots, counts.ranks(facts, slots, known)

    rivals = "the role's type" if len(facts.vocabulary.types) > 1 else "all entities"
    rivals = rivals if among is None else "the given entities"
    protocol = f"{'filtered' if filtered else 'raw'}, every slot, against {rivals}, {ties}"
    filled = _filled(context, facts, ranks) if context.trained.by_rows and not filtered else None
    baseline = rank_by_counts if among is None else None
    protocol = protocol if ranked.all() else f"{protocol}; values that seldom recur are not ranked"
    errors = value_errors(context, facts) if facts.vocabulary.measured.any() else {}
    return Metrics(ranks, facts, train, protocol, baseline, held.trained_on, filled, errors)


def _filled(context: Context, facts: KnowledgeBase, ranks: np.ndarray) -> np.ndarray:
    """A mask of the slots whose entity ``complete`` would put in their cell, if that were empty.

    A slot is ranked with its cell's other values in sight, so such cells are asked about again.
    """
    _, cell, size = np.unique(facts.fact << 32 | facts.role, False, True, True)
    scorable, filled = facts.expressible_in(context.train.vocabulary), ranks == 1
    slots = np.flatnonzero((size[cell] > 1) & scorable[facts.fact])
    asked = QueryBatch.of_slots(facts, slots)
    asked = asked.keeping(asked.role != asked.open_role[asked.query])
    column = facts.vocabulary.column
    for place, queries, scores in context.scorer(asked):
        filled[slots[place]] = scores.argmax(1).cpu().numpy() == column[queries.answer]
    return filled


def calibration(held: HeldOut) -> np.ndarray:
    """``[bins, 2]``: the probability of first answers, and the share of them that is right."""
    context, facts, said, right = held.context, held.facts, [], []
    known = None if context.trained.by_rows else KnownAnswers(held.true, asked=facts)
    slots = sample_slots(facts, _CALIBRATED)
    listed = ~context.indexes.continuous[facts.role[slots]]
    for _, queries, scores in context.scorer.of_slots(facts, slots[listed | ~listed.any()]):
        answer, skip = (ids.cpu() for ids in context.scorer.columns(queries, known))
        logs = context.log_probabilities(queries, scores)
        if known:
            logs = logs.index_put_(tuple(skip), logs.new_tensor(-torch.inf)).log_softmax(1)
        best = logs.max(1)
        said.append(best.values.exp())
        right.append(best.indices == answer)
    return reliability(torch.cat(said).numpy(), torch.cat(right).numpy())
