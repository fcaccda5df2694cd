"""A trained model with its facts and labels. It forwards each question to a task."""

import os
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from torch_nary.context import Context, HeldOut, Snapshot, Trained
from torch_nary.data import KnowledgeBase, align, check_facts, share_vocabulary
from torch_nary.errors import InputError
from torch_nary.evaluate import Metrics
from torch_nary.evidence import Evidence
from torch_nary.io import read
from torch_nary.nn import Encoder, Head, Loss, Model
from torch_nary.ops.shard import resolve_device
from torch_nary.predictor import storage
from torch_nary.predictor.labels import check_related, in_ids_of, over_facts, remember_labels
from torch_nary.predictor.transfer import moved
from torch_nary.tasks.evaluate import calibration, evaluate

if TYPE_CHECKING:
    import pandas as pd

    from torch_nary.io.sources import Source
    from torch_nary.tasks.complete import Completion
    from torch_nary.tasks.questions import Given

_CHANGING = threading.Lock()  # Held while a predictor's facts change. A question needs no lock.
_THRESHOLDS: WeakKeyDictionary[Snapshot, np.ndarray] = WeakKeyDictionary()


class Predictor:
    """What :func:`torch_nary.fit` and :func:`torch_nary.load` return.

    Threads may share it. Each call sees the facts as they were when it began. A ``model`` that has
    been trained before meets the facts by label.
    """

    study: Any = None
    """The Optuna study, if :func:`torch_nary.tune` made this predictor. It is not saved."""

    def __init__(
        self,
        model: Model,
        train: KnowledgeBase,
        valid: KnowledgeBase,
        test: KnowledgeBase,
        record: dict[str, Any],
        evidence: Evidence | None = None,
        added: KnowledgeBase | None = None,
        removed: KnowledgeBase | None = None,
    ) -> None:
        train, valid, test = in_ids_of(model.eval(), train, valid, test)
        remember_labels(model, train.vocabulary)
        none = train.select(slice(0))
        added, removed = (none if kb is None else kb for kb in (added, removed))
        if not added.vocabulary.extends(train.vocabulary):
            added, removed = (align(kb, train.vocabulary) for kb in (added, removed))
        self._snapshot = Snapshot(
            Trained(model, evidence, train, valid, record), test, added, removed
        )

    @property
    def model(self) -> Model:
        """The trained model."""
        return self._snapshot.trained.model

    @property
    def train(self) -> KnowledgeBase:
        """The facts that it learnt from, which are also its encoder's graph."""
        return self._snapshot.trained.train

    @property
    def valid(self) -> KnowledgeBase:
        """The facts that chose its weights. May be empty."""
        return self._snapshot.trained.valid

    @property
    def test(self) -> KnowledgeBase:
        """The facts kept for :meth:`evaluate`. May be empty."""
        return self._snapshot.test

    @property
    def added(self) -> KnowledgeBase:
        """The facts from :meth:`add_facts`. Their vocabulary has all labels that are known."""
        return self._snapshot.added

    @property
    def evidence(self) -> Evidence | None:
        """What was learnt about patterns of facts, if anything."""
        return self._snapshot.trained.evidence

    @property
    def record(self) -> dict[str, Any]:
        """The model's name, seed, settings, figures per epoch, and ``absorb``."""
        return self._snapshot.trained.record

    @property
    def context(self) -> Context:
        """The model and the facts that predictions now draw on, as a task takes them."""
        return self._snapshot.context

    def evaluate(
        self,
        facts: KnowledgeBase | None = None,
        *,
        filtered: bool | None = None,
        also_true: Iterable[KnowledgeBase] = (),
        among: Iterable[str] | None = None,
        oracle: bool = False,
    ) -> Metrics:
        """Opens every slot of every fact, and ranks its entity among the role's candidates.

        Neither these facts nor the valid and test facts serve as evidence.

        Args:
            facts: The facts to rank. By default the predictor's test facts.
            filtered: Whether other true answers, in these facts or the predictor's, are left out.
                By default they are, except in a table, where hits@1 is then what ``complete`` gets.
            also_true: More facts whose answers are left out.
            among: The labels of the only entities that compete with an answer.
            oracle: For Gm-TransH, its paper's protocol: a fact comes with its group's node, which
                gives part of the answer away.
        """
        return evaluate(self._held_out(facts, *also_true), filtered, oracle, among)

    def evaluate_classification(
        self,
        facts: KnowledgeBase | None = None,
        *,
        draws: int = 5,
        false: KnowledgeBase | None = None,
        valid_false: KnowledgeBase | None = None,
        oracle: bool = False,
        raw: bool = False,
    ) -> dict[str, float]:
        """The ``accuracy``, ``f1`` and ``auc`` of :meth:`classify` on true and false facts.

        Args:
            facts: The true facts. By default the predictor's test facts.
            draws: How often each is corrupted into a false one. The figures are the mean.
            false: False facts, in place of corruptions.
            valid_false: Others, to fit the thresholds on, in place of corruptions.
            oracle: See :meth:`evaluate`. A corruption keeps its fact's node.
            raw: Whether facts are judged by the head's own score, as the papers do.
        """
        from torch_nary.tasks.classify import evaluate_classification

        _check_count(draws, "draws")
        check_facts(false=false, valid_false=valid_false)
        none = self.train.select(slice(0))
        held = self._held_out(facts, false or none, valid_false or none)
        return evaluate_classification(held, draws, oracle, raw)

    def evaluate_relations(self, facts: KnowledgeBase | None = None) -> dict[str, float]:
        """How :meth:`predict_relation` ranks the relation of each fact, by default of test."""
        from torch_nary.tasks.relations import RelationRanker

        held = self._held_out(facts)
        return RelationRanker(held.context).figures(held.facts, held.true)

    def calibration(self) -> np.ndarray:
        """``[bins, 2]``: the probability of first answers on test, and how many are right."""
        return calibration(self._held_out(None))

    def predict(
        self,
        relation: str,
        role: str | Sequence[str],
        given: "Given | pd.DataFrame | Sequence[Given]" = (),
        k: int = 10,
        include_known: bool | None = None,
        *,
        among: Iterable[str] | None = None,
        reasons: bool | None = None,
    ) -> "pd.DataFrame":
        """The best entities for an open role, with ``score``, ``probability`` and ``evidence``.

        A table's answers also have ``rows``. The frame's ``attrs`` name the known answers that were
        ``left_out``, and on a table give the probability of an ``unseen`` value.

        Args:
            relation: The fact's relation.
            role: The role to fill, or several, which are then ranked jointly.
            given: The fact's other slots, as a mapping from role to label, or as pairs. A DataFrame
                or a list of mappings is many queries, and the answers gain a ``query`` column.
            k: The most answers to give to a query.
            include_known: Whether to offer answers that a known fact with these slots has. By
                default, only on a table.
            among: The only entities to list.
            reasons: Whether to give ``evidence``. By default, for a single query.
        """
        from torch_nary.tasks.joint import predict_jointly
        from torch_nary.tasks.predict import predict
        from torch_nary.tasks.questions import read_questions

        _check_count(k)
        snapshot, roles = self._snapshot, [role] if isinstance(role, str | int) else list(role)
        questions = read_questions(snapshot.context, relation, roles, given, among)
        include_known = snapshot.trained.by_rows if include_known is None else include_known
        explain = questions.names is None if reasons is None else reasons
        task = predict_jointly if roles[1:] else predict
        return task(
            snapshot.context, questions, k, None if include_known else snapshot.known, explain
        )

    def discover(self, k: int = 100, relation: str | None = None) -> "pd.DataFrame":
        """The likeliest facts that are not known: a column per role, ``probability``, ``evidence``.

        Args:
            k: The most facts to list.
            relation: The only relation to look in.
        """
        from torch_nary.tasks.discover import discover

        _check_count(k)
        snapshot = self._snapshot
        return discover(snapshot.context, snapshot.known, k, relation)

    def predict_relation(self, entities: Sequence[str], k: int = 10) -> "pd.DataFrame":
        """The best relations among some entities, with a ``score`` and the ``slots`` they make."""
        from torch_nary.tasks.relations import RelationRanker

        _check_count(k)
        labels = [entities] if isinstance(entities, str) else entities
        return RelationRanker(self.context).best(labels, k)

    def classify(self, facts: KnowledgeBase) -> "pd.DataFrame":
        """A ``score``, its relation's ``threshold`` and a ``verdict`` for each fact, in order."""
        from torch_nary.tasks.classify import classify, thresholds

        check_facts(facts=facts)
        if (snapshot := self._snapshot) not in _THRESHOLDS:
            _THRESHOLDS[snapshot] = thresholds(snapshot.held_out(self.valid.select(slice(0))))
        return classify(snapshot.unabsorbed, facts, _THRESHOLDS[snapshot])

    def complete(
        self,
        table: "Source",
        *,
        fill: str | Iterable[str] | None = None,
        min_probability: float = 0.0,
        **options: Any,
    ) -> "pd.DataFrame":
        """A copy of a table with its empty cells filled, and columns of probability and evidence.

        Args:
            table: A DataFrame or a file. Columns that the model lacks are copied.
            fill: The columns to fill. By default, all but those that most fitted rows leave empty.
            min_probability: A cell whose best answer is less likely stays empty.
            **options: ``relation``, ``sheets``, ``header_row``, ``delimiter`` or ``encoding``.
        """
        from torch_nary.tasks.complete import complete

        return complete(table, self.context, fill, min_probability, options).to_frame()

    def complete_file(
        self,
        table: str | os.PathLike[str],
        out: str | os.PathLike[str],
        *,
        fill: str | Iterable[str] | None = None,
        min_probability: float = 0.0,
        **options: Any,
    ) -> "Completion":
        """As :meth:`complete`, from file to file: with titles, styles and all sheets."""
        from torch_nary.io.write import check_target
        from torch_nary.tasks.complete import complete

        check_target(table, out := Path(out).expanduser())
        return complete(table, self.context, fill, min_probability, options, out)

    def audit(self, k: int | None = 20, facts: KnowledgeBase | None = None) -> "pd.DataFrame":
        """The least plausible facts, each with its most doubtful slot and a likelier entity.

        Args:
            k: The most facts to list, or ``None`` for all.
            facts: The facts to judge. By default, all that predictions draw on.
        """
        from torch_nary.tasks.audit import audit

        if k is not None:
            _check_count(k)
        check_facts(facts=facts)
        return audit(self.context, facts, k)

    def similar(self, label: str, k: int = 10, type: str | None = None) -> "pd.DataFrame":
        """The entities of the same type with the nearest vectors, and their cosine ``similarity``.

        Args:
            label: The entity.
            k: The most entities to list.
            type: Its type or column, if several have the label.
        """
        from torch_nary.tasks.similar import nearest

        _check_count(k)
        context = self.context
        return nearest(context.vectors, context.vocabulary, label, k, type)

    def vectors(self) -> "pd.DataFrame":
        """A row per entity: ``entity``, ``type``, and its vector as ``x0``, ``x1``, ..."""
        from torch_nary.tasks.similar import labelled

        context = self.context
        return labelled(context.vectors, context.vocabulary)

    def fact_vectors(self, facts: KnowledgeBase) -> Tensor:
        """``[facts, dim]``, whether they were trained on or not."""
        check_facts(facts=facts)
        context, (facts,) = self.context.align(facts)
        return context.embedding_scorer.fact_vectors(context.checked(facts))

    def nearest_facts(self, fact: KnowledgeBase, k: int = 10) -> "pd.DataFrame":
        """The other known facts whose vectors are nearest to one's, and their ``similarity``."""
        from torch_nary.tasks.similar import nearest_facts

        _check_count(k)
        check_facts(fact=fact)
        return nearest_facts(self.context, fact, k)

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

    def on(self, facts: KnowledgeBase) -> "Predictor":
        """The same model on other facts, whose entities are the only candidates.

        Relations and roles meet by label. ``hcnet`` moves as it is. ``default`` and ``patterns``
        leave their vectors behind, count patterns on the new facts too, and adapt to them for some
        seconds, so those may bring new relations. A model that needs its vectors refuses.
        This predictor stays as it is.
        """
        check_facts(facts=facts)
        model, evidence, facts = moved(self._snapshot.trained, facts)
        none = facts.select(slice(0))
        return Predictor(model, facts, none, none, {**self.record, "scale": self.scale}, evidence)

    def read(self, source: "Source | Sequence[Source]", **options: Any) -> KnowledgeBase:
        """As :func:`torch_nary.read`, with the layout, bins and separators of the model's facts."""
        return read(source, like=self.train, **options)

    def add_facts(self, facts: KnowledgeBase) -> None:
        """Makes more facts known, as evidence and as answers, with no training.

        They may name new entities, which can then be given and predicted. A table's rows add up.
        """
        check_facts(facts=facts)
        with _CHANGING:
            self._snapshot = self._snapshot.with_facts(facts)

    def remove_facts(self, facts: KnowledgeBase) -> None:
        """Stops facts from serving as evidence and as known answers. No weight changes.

        A table loses one row for each that is given. Facts that are not known are passed over.
        """
        check_facts(facts=facts)
        with _CHANGING:
            self._snapshot = self._snapshot.without_facts(facts)

    def without_held_out(self) -> "Predictor":
        """The same model with no valid or test facts: it predicts what :meth:`evaluate` ranks."""
        context = self._snapshot.held_out(self.test).context
        none, record = self.train.select(slice(0)), {**self.record, "scale": self.scale}
        shown = self.train.count if context.train_count is None else context.train_count
        hidden = self.train.with_counts(self.train.count - shown)
        return Predictor(
            self.model, self.train, none, none, record, self.evidence, context.extra_facts, hidden
        )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the model, its labels and its facts. It replaces nothing but a saved model."""
        record, snapshot = {**self.record, "scale": self.scale}, self._snapshot
        parts, changes = (self.train, self.valid, self.test), (snapshot.added, snapshot.removed)
        saved = storage.Saved(self.model, *parts, record, self.evidence, *changes)
        storage.write(Path(folder).expanduser(), saved)

    @property
    def entity_vectors(self) -> Tensor:
        """``[entities, dim]``, in the order of ``train.vocabulary.entities``."""
        return self._snapshot.trained.vectors

    @property
    def scale(self) -> float:
        """The factor of the head's scores under which their softmax best fits held-out facts."""
        return self._snapshot.trained.scale

    def _held_out(self, facts: KnowledgeBase | None, *others: KnowledgeBase) -> HeldOut:
        """The view for figures about ``facts``, or else about the test facts."""
        check_facts(facts=facts)
        if not len(facts := self.test if facts is None else facts):
            raise InputError("There are no facts to evaluate: give some, or give test= to fit.")
        held = self._snapshot.held_out(facts, *others)
        if facts is not self.test:
            check_related(
                self.model,
                self.train.joined(held.context.extra_facts),
                held.facts,
                "the evaluated facts",
            )
        return held


def _check_count(k: object, name: str = "k") -> None:
    if not isinstance(k, int | np.integer) or k < 1:
        raise InputError(f"{name} must be 1 or more, and whole, not {k}.")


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
