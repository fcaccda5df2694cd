"""A trained model with its facts and labels."""

import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, KnownAnswers, align, check_facts, share_vocabulary
from torch_nary.errors import InputError
from torch_nary.evaluate import Metrics
from torch_nary.evaluate.calibration import first_answers, reliability
from torch_nary.evidence import Evidence
from torch_nary.io import read
from torch_nary.nn import Encoder, Head, Loss, Model
from torch_nary.predictor import storage
from torch_nary.predictor.answers import best_answers
from torch_nary.predictor.basis import Basis
from torch_nary.predictor.cliques import over_facts
from torch_nary.predictor.device import resolve_device
from torch_nary.predictor.evaluation import evaluate
from torch_nary.predictor.question import Answerable, Given, as_fact
from torch_nary.predictor.trained import Trained

if TYPE_CHECKING:
    import pandas as pd

    from torch_nary.io.sources import Source
    from torch_nary.predictor.completion import Completion


class Predictor:
    """What :func:`torch_nary.fit` and :func:`torch_nary.load` return.

    Attributes:
        model: The trained model.
        train: The facts that it learnt from, which are also its encoder's graph.
        valid: The facts that chose its weights. May be empty.
        test: The facts kept for :meth:`evaluate`. May be empty.
        record: The model's name, seed, settings and figures per epoch, and under ``absorb``
            whether predictions draw on the valid and test facts.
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
        oracle: bool = False,
    ) -> Metrics:
        """Opens every slot of every fact, and ranks its entity among the role's candidates.

        Neither these facts nor the valid and test facts serve as evidence.

        Args:
            facts: The facts to rank. By default the predictor's test facts.
            filtered: Whether other true answers, in these facts or the predictor's, are left out.
            also_true: More facts whose answers are left out.
            oracle: For Gm-TransH, its paper's protocol: a fact comes with its group's node, which
                gives part of the answer away.
        """
        true = [self.train, self.valid, self.test, self.added, *also_true]
        return evaluate(self._strict, self._given_or_test(facts), true, filtered, oracle)

    def evaluate_classification(
        self,
        facts: KnowledgeBase | None = None,
        *,
        draws: int = 5,
        false: KnowledgeBase | None = None,
        valid_false: KnowledgeBase | None = None,
        oracle: bool = False,
    ) -> dict[str, float]:
        """The ``accuracy``, ``f1`` and ``auc`` of :meth:`classify` on true and false facts.

        Args:
            facts: The true facts. By default the predictor's test facts.
            draws: How often each is corrupted into a false one. The figures are the mean.
            false: False facts, in place of corruptions.
            valid_false: Others, to fit the thresholds on, in place of corruptions.
            oracle: See :meth:`evaluate`. A corruption keeps its fact's node.
        """
        from torch_nary.predictor.verdicts import Judge

        _check_count(draws, "draws")
        check_facts(false=false, valid_false=valid_false)
        none, facts = self.added.select(slice(0)), self._given_or_test(facts)
        basis, (facts, valid, true, false, valid_false) = self._strict.meeting(
            facts, self.valid, self._all_facts, false or none, valid_false or none, hide=True
        )
        judge = Judge(basis, true.joined(facts), oracle)
        thresholds = judge.thresholds(valid, valid_false or None)
        return judge.figures(facts, false or None, thresholds, draws)

    def evaluate_relations(self, facts: KnowledgeBase | None = None) -> dict[str, float]:
        """How :meth:`predict_relation` ranks the relation of each fact, by default of test."""
        from torch_nary.predictor.relations import Relations

        parts = (self._given_or_test(facts), self._all_facts)
        basis, (facts, true) = self._strict.meeting(*parts, hide=True)
        return Relations(basis).figures(facts, true.joined(facts))

    def calibration(self) -> np.ndarray:
        """``[bins, 2]``: the probability of first answers on test, and how many are right."""
        if not len(self.test):
            raise InputError("There are no test facts to measure on: give test= to fit.")
        basis, known = self._strict, KnownAnswers(self._all_facts, asked=self.test)
        test = self.test.with_vocabulary(self.added.vocabulary)
        return reliability(*first_answers(basis.scorer, basis.scale, test, known))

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
        _check_count(k)
        fact = as_fact(self.added.vocabulary, relation, role, given)
        self._answerable.check(fact)
        basis = self._basis
        scores = next(basis.scorer(fact, np.array([0]))).scores[0]
        known = None if include_known else self._all_facts
        return best_answers(fact, scores, k, known, basis.scale, basis.reasoning)

    def predict_relation(self, entities: Sequence[str], k: int = 10) -> "pd.DataFrame":
        """The best relations among some entities, with a ``score`` and the ``slots`` they make."""
        from torch_nary.predictor.relations import Relations

        _check_count(k)
        return Relations(self._basis).best([entities] if isinstance(entities, str) else entities, k)

    def classify(self, facts: KnowledgeBase) -> "pd.DataFrame":
        """A ``score``, its relation's ``threshold`` and a ``verdict`` for each fact, in order."""
        from torch_nary.predictor.verdicts import Judge, verdicts

        check_facts(facts=facts)
        basis, (facts,) = self._strict.meeting(facts)
        return verdicts(Judge(basis, facts), facts, self._thresholds)

    def complete(
        self, table: "Source", *, min_probability: float = 0.0, **options: Any
    ) -> "pd.DataFrame":
        """A copy of a table with its empty cells filled, and columns of probability and evidence.

        Args:
            table: A DataFrame or a file. Columns that the model lacks are copied.
            min_probability: A cell whose best answer is less likely stays empty.
            **options: ``relation``, ``sheets``, ``header_row``, ``delimiter`` or ``encoding``.
        """
        from torch_nary.predictor.completion import complete

        needed = self._answerable.needed
        return complete(table, self._basis, needed, min_probability, options).to_frame()

    def complete_file(
        self,
        table: str | os.PathLike[str],
        out: str | os.PathLike[str],
        *,
        min_probability: float = 0.0,
        **options: Any,
    ) -> "Completion":
        """As :meth:`complete`, from file to file: with titles, styles and all sheets."""
        from torch_nary.predictor.completion import check_target, complete

        check_target(table, out := Path(out).expanduser())
        needed = self._answerable.needed
        return complete(table, self._basis, needed, min_probability, options, out)

    def audit(self, k: int | None = 20, facts: KnowledgeBase | None = None) -> "pd.DataFrame":
        """The least plausible facts, each with its most doubtful slot and a likelier entity.

        Args:
            k: The most facts to list, or ``None`` for all.
            facts: The facts to judge. By default, all that predictions draw on.
        """
        from torch_nary.predictor.audit import audit

        _check_count(k)
        check_facts(facts=facts)
        return audit(self._basis, facts, k)

    def similar(self, label: str, k: int = 10, type: str | None = None) -> "pd.DataFrame":
        """The entities of the same type with the nearest vectors, and their cosine ``similarity``.

        Args:
            label: The entity.
            k: The most entities to list.
            type: Its type or column, if several have the label.
        """
        from torch_nary.predictor.neighbours import nearest

        _check_count(k)
        return nearest(self._basis.vectors, self.added.vocabulary, label, k, type)

    def vectors(self) -> "pd.DataFrame":
        """A row per entity: ``entity``, ``type``, and its vector as ``x0``, ``x1``, ..."""
        from torch_nary.predictor.neighbours import labelled

        return labelled(self._basis.vectors, self.added.vocabulary)

    def fact_vectors(self, facts: KnowledgeBase) -> Tensor:
        """``[facts, dim]``, whether they were trained on or not."""
        check_facts(facts=facts)
        basis, (facts,) = self._basis.meeting(facts)
        return basis.scorer.fact_vectors(basis.checked(facts))

    def nearest_facts(self, fact: KnowledgeBase, k: int = 10) -> "pd.DataFrame":
        """The other known facts whose vectors are nearest to one's, and their ``similarity``."""
        from torch_nary.predictor.neighbours import nearest_facts

        _check_count(k)
        check_facts(fact=fact)
        basis, (fact,) = self._basis.meeting(fact)
        return nearest_facts(basis, fact, k)

    def per_slot(
        self,
        train: KnowledgeBase,
        valid: KnowledgeBase | None = None,
        test: KnowledgeBase | None = None,
    ) -> "Predictor":
        """For a model fitted on ``train.star_to_clique()``: the same one on the facts themselves.

        A candidate's score is the sum over the triples that it would make with the other slots.
        """
        check_facts(train=train, valid=valid, test=test)
        none = train.select(slice(0))
        train, valid, test = share_vocabulary(train, valid or none, test or none)
        model = over_facts(self.model, self.train, train.joined(valid, test))
        record = {key: value for key, value in self.record.items() if key != "scale"}
        return Predictor(model, train, valid, test, record)

    def read(self, source: "Source | Sequence[Source]", **options: Any) -> KnowledgeBase:
        """As :func:`torch_nary.read`, with the layout, bins and separators of the model's facts."""
        return read(source, like=self.train, **options)

    def add_facts(self, facts: KnowledgeBase) -> None:
        """Makes more facts known, as evidence and as answers, with no training.

        They may name new entities, which can then be given and predicted.
        """
        check_facts(facts=facts)
        facts = align(facts, self.added.vocabulary)
        self.added = self.added.joined(facts.select(~facts.among(self.train))).unique()
        for name in ("_all_facts", "_strict", "_basis", "_thresholds"):
            vars(self).pop(name, None)

    def without_held_out(self) -> "Predictor":
        """The same model with no valid or test facts: it predicts what :meth:`evaluate` ranks."""
        none, record = self.train.select(slice(0)), {**self.record, "scale": self.scale}
        return Predictor(self.model, self.train, none, none, record, self.evidence, self.added)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the model, its labels and its facts. It replaces nothing but a saved model."""
        record = {**self.record, "scale": self.scale}
        parts = (self.train, self.valid, self.test)
        saved = storage.Saved(self.model, *parts, record, self.evidence, self.added)
        storage.write(Path(folder).expanduser(), saved)

    @property
    def entity_vectors(self) -> Tensor:
        """``[entities, dim]``, in the order of ``train.vocabulary.entities``."""
        return self._trained.vectors

    @property
    def scale(self) -> float:
        """The factor of the head's scores under which their softmax best fits held-out facts."""
        return self._trained.scale

    def _given_or_test(self, facts: KnowledgeBase | None) -> KnowledgeBase:
        check_facts(facts=facts)
        if not len(facts := self.test if facts is None else facts):
            raise InputError("There are no facts to evaluate: give some, or give test= to fit.")
        return facts

    @cached_property
    def _thresholds(self) -> np.ndarray:
        from torch_nary.predictor.verdicts import Judge

        basis, (valid, true) = self._strict.meeting(self.valid, self._all_facts)
        return Judge(basis, true).thresholds(valid)

    @cached_property
    def _all_facts(self) -> KnowledgeBase:
        return self.train.joined(self.valid, self.test, self.added)

    @cached_property
    def _trained(self) -> Trained:
        return Trained(self.model, self.evidence, self.train, self.valid, self.record)

    @cached_property
    def _answerable(self) -> Answerable:
        return Answerable(self.train, self.model.head)

    @cached_property
    def _strict(self) -> Basis:
        """For ranking: no valid or test fact."""
        return Basis(self._trained, self.added)

    @cached_property
    def _basis(self) -> Basis:
        """For predicting."""
        if not self.record.get("absorb") or not (len(self.valid) or len(self.test)):
            return self._strict
        return Basis(self._trained, self.valid.joined(self.test, self.added))


def _check_count(k: int | None, name: str = "k") -> None:
    if k is not None and k < 1:
        raise InputError(f"{name} must be 1 or more, not {k}.")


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
