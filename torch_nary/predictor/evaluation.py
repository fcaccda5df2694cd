"""``evaluate``: ranking facts with a basis that lacks them."""

from collections.abc import Iterable

import numpy as np

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.data.contest import Contest
from torch_nary.errors import InputError
from torch_nary.evaluate import Metrics, rank_slots
from torch_nary.evidence import Counts
from torch_nary.predictor.basis import Basis

_BASELINE_STEPS = 1e10  # All queries of most benchmarks, and a sample of a million rows'.


def evaluate(
    basis: Basis, given: KnowledgeBase, true: Iterable[KnowledgeBase], filtered: bool, oracle: bool
) -> Metrics:
    """Ranks every slot of ``given``. If ``filtered``, answers in ``true`` do not compete."""
    train = basis.train
    basis, (facts, *true) = basis.meeting(given, *true)
    facts, aside = _without_new_repeats(facts, given, train)
    if not (scorable := facts.expressible_in(train.vocabulary)).any():
        raise InputError("The model knows the relation and roles of none of these facts.")

    basis = basis.without(facts)
    scorer, ties = basis.oracle(facts) if oracle else basis.scorer, "ties at their mean rank"
    ties += ", with an oracle for each fact's group" if oracle else ""
    if isinstance(facts, Contest):
        protocol = f"every slot, against its {facts.negatives.shape[1]} given negatives, {ties}"
        return Metrics(rank_slots(scorer, facts, None, scorable), facts, train, protocol)
    known = KnownAnswers(facts, *true, asked=facts) if filtered else None
    ranks = rank_slots(scorer, facts, known, scorable)

    def rank_by_counts() -> tuple[np.ndarray, np.ndarray]:
        counts = Counts(basis.facts)
        slots = counts.affordable(facts, _BASELINE_STEPS)
        return slots, counts.ranks(facts, slots, known)

    among = "the role's type" if len(facts.vocabulary.types) > 1 else "all entities"
    protocol = f"{'filtered' if filtered else 'raw'}, every slot, against {among}"
    protocol += f", {ties}{aside}"
    return Metrics(ranks, facts, train, protocol, rank_by_counts)


def _without_new_repeats(
    facts: KnowledgeBase, given: KnowledgeBase, train: KnowledgeBase
) -> tuple[KnowledgeBase, str]:
    """Rows that differ from training rows only in a left-out column are not held out.

    ``facts`` are the ``given`` ones on the model's vocabulary. The words go into the protocol.
    """
    if len(facts.role) == len(given.role) or (repeats := facts.among(train)).all():
        return facts, ""
    facts = facts.select(~repeats).unique()
    if not (fewer := len(given) - len(facts)):
        return facts, ""
    return facts, f", without {fewer:,} rows that repeat others but for the left-out columns"
