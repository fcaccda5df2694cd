"""``classify``: whether whole facts are true, and how often that verdict is right."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from torch_nary.context import Context, HeldOut
from torch_nary.data import KnowledgeBase
from torch_nary.data.roles import fillers
from torch_nary.errors import InputError
from torch_nary.evaluate.classification import classification_figures, corrupt, fit_thresholds
from torch_nary.evidence import in_words

_EXAMPLES = 20_000  # Thresholds are fitted on about this many false facts,
_DRAWS = 5  # from at most this many draws.
_STRAY = 0.1  # The share of mistakes that are taken to ignore the role.


@dataclass(frozen=True)
class FactClassifier:
    """Scores whole facts, which are on the vocabulary of ``context``.

    Attributes:
        true: All facts that are known, which no corruption may make.
        oracle: Whether a fact comes with its group's node, and passes it on to its corruptions.
        raw: Whether a fact's score is the head's own, whose scale differs from query to query.
    """

    context: Context
    true: KnowledgeBase
    oracle: bool = False
    raw: bool = False

    def scores(self, kb: KnowledgeBase, origin: KnowledgeBase | None = None) -> np.ndarray:
        """Each fact's log-odds, from the probability of each of its slots given the others."""
        context, kb = self.context, self.context.checked(kb)
        if self.oracle:
            return context.oracle(kb if origin is None else origin).fact_scores(kb)
        if self.raw:
            return context.embedding_scorer.fact_scores(kb)
        own = np.empty(len(kb.entity))
        for slots, queries, scores in context.scorer.of_slots(kb, np.arange(len(own))):
            logs = context.log_probabilities(queries, scores).numpy()
            own[slots] = logs[np.arange(len(slots)), kb.vocabulary.column[queries.answer]]
        if context.trained.by_rows:  # A known row is true, however unlikely it is to recur.
            own[kb.among(context.facts)[kb.fact]] = 0
        # A false fact is taken to be a true one in which one slot, any one, was drawn anew.
        ratio = np.log(_chance_as_mistake(kb, context.train)) - own.clip(min=-100)
        return np.log(kb.arity) - np.logaddexp.reduceat(ratio, kb.ptr[:-1])

    def thresholds(self, valid: KnowledgeBase, false: KnowledgeBase | None = None) -> np.ndarray:
        """One per relation, from the facts ``valid`` and from ``false`` ones or corruptions."""
        if not self.context.trained.by_rows:
            valid = valid.select(~valid.among(self.context.train))
        if not len(valid):
            raise InputError(
                "Thresholds need valid facts that are not trained on: give valid= to fit."
            )
        rng, own, parts = np.random.default_rng(0), self.scores(valid), []
        for _ in range(np.clip(_EXAMPLES // len(valid), 1, _DRAWS) if false is None else 1):
            parts.append(self._contrast(valid, own, false, rng))
        scores, truth, relation = map(np.concatenate, zip(*parts, strict=True))
        return fit_thresholds(scores, truth, relation, valid.num_relations)

    def figures(
        self, kb: KnowledgeBase, false: KnowledgeBase | None, thresholds: np.ndarray, draws: int
    ) -> dict[str, float]:
        """The mean figures over ``draws`` corruptions of ``kb``, or on the ``false`` facts."""
        rng, own, results = np.random.default_rng(1), self.scores(kb), []
        for _ in range(draws if false is None else 1):
            scores, truth, relation = self._contrast(kb, own, false, rng)
            counts = {"true": truth.sum(), "false": (~truth).sum()}
            results.append(classification_figures(scores - thresholds[relation], truth) | counts)
        table = pd.DataFrame(results)
        spread = {"accuracy_std": float(table.accuracy.std()) if results[1:] else 0.0}
        return {str(k): float(v) for k, v in table.mean().items()} | spread | {"draws": len(table)}

    def _contrast(
        self,
        kb: KnowledgeBase,
        own: np.ndarray,
        false: KnowledgeBase | None,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scores, truth and relations of true and false facts. Corruptions come in pairs."""
        origin = None
        if false is None:
            false, kept = corrupt(kb, self.context.train, self.true, rng)
            kb = origin = kb.select(kept)
            own = own[kept]
        if not len(false):
            raise InputError("There are no false facts, and no corruption makes one.")
        truth = np.arange(len(kb) + len(false)) < len(kb)
        scores = np.concatenate([own, self.scores(false, origin)])
        return scores, truth, np.concatenate([kb.relation, false.relation])


def _chance_as_mistake(kb: KnowledgeBase, train: KnowledgeBase) -> np.ndarray:
    """How likely each slot's entity is to be drawn: mostly from its role, else from its type."""
    seen, count = fillers(train)
    in_role = np.isin(kb.role << 32 | kb.entity, seen) / count[kb.role].clip(min=1)
    return (1 - _STRAY) * in_role + _STRAY / kb.vocabulary.num_candidates[kb.role]


def thresholds(held: HeldOut) -> np.ndarray:
    """Each relation's threshold, from the valid facts and their corruptions."""
    return FactClassifier(held.context, held.true).thresholds(held.valid)


def evaluate_classification(held: HeldOut, draws: int, oracle: bool, raw: bool) -> dict[str, float]:
    """The figures on ``held.facts``. ``held.others`` are false facts, and false valid ones."""
    classifier, (false, valid_false) = (
        FactClassifier(held.context, held.true, oracle, raw),
        held.others,
    )
    cuts = classifier.thresholds(held.valid, valid_false or None)
    return classifier.figures(held.facts, false or None, cuts, draws)


def classify(context: Context, facts: KnowledgeBase, thresholds: np.ndarray) -> pd.DataFrame:
    """A row for each fact, in their order."""
    context, (kb,) = context.align(facts)
    scores = FactClassifier(context, kb).scores(kb)
    return pd.DataFrame(
        {
            "fact": [in_words(kb.labels(fact)) for fact in range(len(kb))],
            "score": scores,
            "threshold": thresholds[kb.relation],
            "verdict": scores > thresholds[kb.relation],
        }
    )
