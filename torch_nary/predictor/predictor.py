"""A trained model with its facts and labels."""

import os
from collections.abc import Iterable
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import (
    KnowledgeBase,
    KnownAnswers,
    align,
    check_facts,
    share_vocabulary,
)
from torch_nary.errors import InputError
from torch_nary.evaluate import Metrics, Scorer, fit_scale, rank_slots
from torch_nary.evidence import Evidence, FactIndex
from torch_nary.nn import Encoder, Head, Loss, Model
from torch_nary.predictor import storage
from torch_nary.predictor.answers import best_answers
from torch_nary.predictor.device import resolve_device
from torch_nary.predictor.question import Given, as_fact, check_answerable
from torch_nary.predictor.vectors import with_newcomers

if TYPE_CHECKING:
    import pandas as pd


class Predictor:
    """What :func:`torch_nary.fit` and :func:`torch_nary.load` return.

    Attributes:
        model: The trained model.
        train: The facts that it learnt from, which are also its encoder's graph.
        valid: The facts that chose its weights. May be empty.
        test: The facts kept for :meth:`evaluate`. May be empty.
        record: The model's name, seed, settings and figures per epoch.
        evidence: What was learnt about patterns of facts, if anything.
        added: The facts from :meth:`add_facts`. Its vocabulary has all labels that are known.
    """

    def __init__(
        self,
        model: Model,
        train: KnowledgeBase,
        valid: KnowledgeBase,
        test: KnowledgeBase,
        record: dict[str, Any],
        evidence: Evidence | None = None,
        added: KnowledgeBase | None = None,
    ) -> None:
        self.model, self.record, self.evidence = model.eval(), record, evidence
        self.train, self.valid, self.test = train, valid, test
        self.added = train.select(slice(0)) if added is None else added

    def evaluate(
        self,
        facts: KnowledgeBase | None = None,
        *,
        filtered: bool = True,
        also_true: Iterable[KnowledgeBase] = (),
    ) -> Metrics:
        """Opens every slot of every fact, and ranks its entity among the role's candidates.

        Args:
            facts: The facts to rank. By default the predictor's test facts.
            filtered: Whether other true answers, in these facts or the predictor's, are left out.
            also_true: More facts whose answers are left out.
        """
        check_facts(facts=facts)
        if not len(facts := self.test if facts is None else facts):
            raise InputError("There are no facts to evaluate: give some, or give test= to fit.")
        added, facts, *also_true = share_vocabulary(self.added, facts, *also_true)
        if not (scorable := facts.expressible_in(self.train.vocabulary)).any():
            raise InputError("The model knows the relation and roles of none of these facts.")

        hidden, shown = self.train.among(facts), ~added.among(facts)
        if hidden.any() or not shown.all() or added.vocabulary != self.added.vocabulary:
            scorer, _ = self._prepare(hidden, added.select(shown))
        else:
            scorer, _ = self._prepared
        known = KnownAnswers(self._all_facts, facts, *also_true) if filtered else None
        ranks = rank_slots(scorer, facts, known, scorable)
        among = "the role's type" if len(facts.vocabulary.types) > 1 else "all entities"
        protocol = f"{'filtered' if filtered else 'raw'}, every slot, against {among}"
        return Metrics(ranks, facts, self.train, f"{protocol}, ties at their mean rank")

    def predict(
        self, relation: str, role: str, given: Given = (), k: int = 10, include_known: bool = False
    ) -> "pd.DataFrame":
        """The best entities for an open role, with ``score``, ``probability`` and ``evidence``.

        Args:
            relation: The fact's relation.
            role: The role to fill.
            given: The fact's other slots, as a mapping from role to label, or as pairs.
            k: The most answers to give.
            include_known: Whether to offer answers that a known fact with these slots has.
        """
        if k < 1:
            raise InputError(f"k must be 1 or more, not {k}.")
        fact = as_fact(self.added.vocabulary, relation, role, given)
        check_answerable(fact, self.train, self.model.head)
        scorer, index = self._prepared
        scores = next(scorer(fact, np.array([0]))).scores[0]
        known = None if include_known else self._all_facts
        if self.evidence and index:
            return best_answers(fact, scores, k, known, 1.0, (index, self.evidence.patterns))
        return best_answers(fact, scores, k, known, self.scale, None)

    def add_facts(self, facts: KnowledgeBase) -> None:
        """Makes more facts known, as evidence and as answers, with no training.

        They may name new entities, which can then be given and predicted.
        """
        check_facts(facts=facts)
        facts = align(facts, self.added.vocabulary)
        self.added = self.added.joined(facts.select(~facts.among(self.train))).unique()
        for name in ("_prepared", "_all_facts"):
            vars(self).pop(name, None)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the model, its labels and its facts. It replaces nothing but a saved model."""
        record = {**self.record, "scale": self.scale}
        parts = (self.train, self.valid, self.test)
        saved = storage.Saved(self.model, *parts, record, self.evidence, self.added)
        storage.write(Path(folder).expanduser(), saved)

    @cached_property
    @torch.no_grad()
    def entity_vectors(self) -> Tensor:
        """``[entities, dim]``, in the order of ``train.vocabulary.entities``."""
        return self.model.vectors(self.train.to_hetero_data())

    @cached_property
    def scale(self) -> float:
        """The factor of the head's scores under which their softmax best fits held-out facts."""
        if self.evidence:
            return self.evidence.scale
        if "scale" in self.record:
            return float(self.record["scale"])
        if not len(self.valid):
            return float(getattr(self.model.loss, "scale", 1))
        scorer = Scorer(self.model.head, self.entity_vectors, self.train.vocabulary)
        return fit_scale(scorer, self.valid, KnownAnswers(self.train, self.valid))

    @cached_property
    def _all_facts(self) -> KnowledgeBase:
        return reduce(KnowledgeBase.joined, (self.train, self.valid, self.test, self.added))

    @cached_property
    def _prepared(self) -> tuple[Scorer, FactIndex | None]:
        return self._prepare(np.zeros(len(self.train), bool), self.added)

    @torch.no_grad()
    def _prepare(self, hidden: np.ndarray, added: KnowledgeBase) -> tuple[Scorer, FactIndex | None]:
        """Scores from the training facts that are not ``hidden``, and from ``added``."""
        head, x = self.model.head, self.entity_vectors
        if hidden.any():
            x = self.model.vectors(
                self.train.to_hetero_data(), torch.tensor(hidden).nonzero()[:, 0]
            )
        x = with_newcomers(x, head, self.scale if len(added) else 1, self.train, added)
        if self.evidence is None:
            return Scorer(head, x, added.vocabulary), None
        index = FactIndex(self.train.select(~hidden).joined(added), self.train)
        return Scorer(head, x, added.vocabulary, partial(self.evidence.rescore, index)), index


def load(
    folder: str | os.PathLike[str],
    *,
    encoder: type[Encoder] | None = None,
    head: type[Head] | None = None,
    loss: type[Loss] | None = None,
    device: str | torch.device = "cpu",
) -> Predictor:
    """Opens a saved predictor. Nothing in its files is run or imported.

    Args:
        folder: Where it was saved.
        encoder: The encoder's class, if it is your own.
        head: The head's class, if it is your own.
        loss: The loss's class, if it is your own.
        device: Where to predict.
    """
    own = [kind for kind in (encoder, head, loss) if kind is not None]
    saved = storage.read(Path(folder).expanduser(), own)
    saved.model.to(resolve_device(device))
    return Predictor(*saved)
