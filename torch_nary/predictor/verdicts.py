"""``classify``: whether whole facts are true, and how often that verdict is right."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from torch_nary.data import KnowledgeBase
from torch_nary.data.roles import fillers
from torch_nary.errors import InputError
from torch_nary.evaluate.classification import classification_figures, corrupt, fit_thresholds
from torch_nary.evidence import in_words
from torch_nary.predictor.basis import Basis

_EXAMPLES = 20_000  # Thresholds are fitted on about this many false facts,
_DRAWS = 5  # from at most this many draws.
_STRAY = 0.1  # The share of mistakes that are taken to ignore the role.


@dataclass(frozen=True)
class Judge:
    """Scores whole facts, which are on the vocabulary of ``basis``.

    Attributes:
        true: All facts that are known, which no corruption may make.
        oracle: Whether a fact comes with its group's node, and passes it on to its corruptions.
    """

    basis: Basis
    true: KnowledgeBase
    oracle: bool = False

    def scores(self, kb: KnowledgeBase, origin: KnowledgeBase | None = None) -> np.ndarray:
        """The mean score of each fact's slots, or with evidence the fact's log-odds."""
        basis, kb = self.basis, self.basis.checked(kb)
        scorer = basis.oracle(kb if origin is None else origin) if self.oracle else basis.scorer
        if not basis.evidence:
            return scorer.fact_scores(kb)
        own = np.empty(len(kb.entity))
        for batch in scorer(kb, np.arange(len(own))):
            own[batch.slots] = batch.scores.gather(1, batch.answer[:, None])[:, 0].cpu().numpy()
        # A false fact is taken to be a true one in which one slot, any one, was drawn anew.
        ratio = np.log(_chance_as_mistake(kb, basis.train)) - own.clip(min=-100)
        return np.log(kb.arity) - np.logaddexp.reduceat(ratio, kb.ptr[:-1])

    def thresholds(self, valid: KnowledgeBase, false: KnowledgeBase | None = None) -> np.ndarray:
        """One per relation, from the facts ``valid`` and from ``false`` ones or corruptions."""
        train = self.basis.train
        if not len(valid := valid.select(~valid.among(train) & ~valid.among(self.basis.more))):
            raise InputError(
                "Thresholds need valid facts that are not trained on or added: give valid= to fit."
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
            false, kept = corrupt(kb, self.basis.train, self.true, rng)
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


def verdicts(judge: Judge, kb: KnowledgeBase, thresholds: np.ndarray) -> pd.DataFrame:
    """A row for each fact, in their order."""
    scores = judge.scores(kb)
    return pd.DataFrame(
        {
            "fact": [in_words(kb.labels(fact)) for fact in range(len(kb))],
            "score": scores,
            "threshold": thresholds[kb.relation],
            "verdict": scores > thresholds[kb.relation],
        }
    )
