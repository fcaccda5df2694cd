"""The context of a question: a trained model, and the facts that it may draw on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from torch_nary.context.new_entities import is_inductive, with_new_entities
from torch_nary.data import KnowledgeBase, KnownAnswers, QueryBatch, Vocabulary, share_vocabulary
from torch_nary.data.anchors import Anchors
from torch_nary.data.fact_nodes import group_keys
from torch_nary.data.roles import repeated_roles, usual_roles
from torch_nary.errors import InputError
from torch_nary.evaluate import EmbeddingScorer, Scorer, fit_scale
from torch_nary.evidence import (
    Evidence,
    Indexes,
    Patterns,
    Reason,
    in_words,
)
from torch_nary.evidence.fitting.table import table_evidence
from torch_nary.evidence.plausibility import GraphAuditor, TableAuditor, count_sample
from torch_nary.evidence.table.cell_lists import plain_chances
from torch_nary.nn import GmTransH, Model, NodePiece
from torch_nary.ops import checked


@dataclass(frozen=True, eq=False)
class Trained:
    """A fitted model with its training facts, which no added or removed fact changes."""

    model: Model
    evidence: Evidence | None
    train: KnowledgeBase
    valid: KnowledgeBase
    record: dict[str, Any]

    @property
    def by_rows(self) -> bool:
        """Whether the model gives a row's likely values, and not a graph's missing facts."""
        return self.train.is_table and self.record.get("by_rows", True)

    @property
    def accepts_partial(self) -> bool:
        """Whether the head takes queries that lack slots, and was trained on some."""
        share = self.record.get("settings", {}).get("partial_queries", 1)
        return self.model.head.accepts_partial and share > 0

    @cached_property
    def needed_roles(self) -> np.ndarray:
        """A mask of the roles that a query of their relation must have."""
        return usual_roles(self.train) & (not self.accepts_partial)

    @cached_property
    def repeated_roles(self) -> np.ndarray:
        """A mask of the roles that a query may have several times."""
        return repeated_roles(self.train)

    @cached_property
    def anchors(self) -> Anchors:
        """The values that training saw in place of all others, if ``fit`` trained the model."""
        return Anchors.of(self.train) if self.record.get("anchored") else Anchors({})

    @torch.no_grad()
    def encode(self, kb: KnowledgeBase, hidden: Tensor | None = None) -> Tensor:
        """The encoder's output on a graph of facts, of which some may be ``hidden``."""
        x = self.model.vectors(self.anchors.snap(kb).to_hetero_data, hidden)
        return self.anchors.spread(x, kb.vocabulary)

    @cached_property
    def vectors(self) -> Tensor:
        """The encoder's output on the training facts."""
        return self.encode(self.train)

    @cached_property
    def scorer(self) -> EmbeddingScorer:
        """The head on those vectors."""
        return EmbeddingScorer(self.model.head, self.vectors, self.train.vocabulary)

    @cached_property
    def scale(self) -> float:
        """The factor of the head's scores under which their softmax best fits held-out facts."""
        if self.evidence:
            return self.evidence.counted.scale if self.evidence.counted else 1.0
        if "scale" in self.record:
            return float(self.record["scale"])
        if not len(valid := self.valid):
            return float(getattr(self.model.loss, "scale", 1))
        known = None if self.by_rows else KnownAnswers(self.train, valid, asked=valid)
        return fit_scale(self.scorer, valid, known)

    @cached_property
    def as_table(self) -> "Trained":
        """The same model by rows, if it was fitted on a table as on a graph, as in format 1."""
        if self.by_rows:
            return self
        evidence = self.evidence
        if evidence and not evidence.counted:
            raise InputError("hcnet ranks a graph's new facts, and cannot fill a table's cells.")
        if evidence and (graph := evidence.graph):
            facts = Indexes(self.train.unique(), self.train)
            counted = table_evidence(self.scorer, facts, self.valid, graph, self.accepts_partial)
            evidence = replace(evidence, counted=counted)
        return replace(self, evidence=evidence, record=self.record | {"by_rows": True})


@dataclass(frozen=True, eq=False)
class Context:
    """A model and the facts that it may draw on. Vectors and indexes are built on first use.

    A context never changes, so threads may share it.

    Attributes:
        extra_facts: Facts beside the training ones, whose vocabulary they share or extend.
        train_count: How much of each training fact's count is drawn on, if not all of it.
    """

    trained: Trained
    extra_facts: KnowledgeBase
    train_count: np.ndarray | None = None

    @property
    def train(self) -> KnowledgeBase:
        return self.trained.train

    @property
    def evidence(self) -> Evidence | None:
        return self.trained.evidence

    @property
    def vocabulary(self) -> Vocabulary:
        return self.extra_facts.vocabulary

    @cached_property
    def facts(self) -> KnowledgeBase:
        """The distinct facts that are drawn on."""
        shown = self.train if self.train_count is None else self.train.with_counts(self.train_count)
        return shown.joined(self.extra_facts).unique()

    @cached_property
    def indexes(self) -> Indexes:
        return Indexes(self.facts, self.train)

    @cached_property
    @torch.no_grad()
    def vectors(self) -> Tensor:
        """One for each entity of the vocabulary."""
        trained, model, extra = self.trained, self.trained.model, self.extra_facts
        grown = len(extra) or extra.num_entities > self.train.num_entities
        if (
            grown
            and model.encoder.uses_graph
            and is_inductive(model.encoder, self.train.vocabulary)
        ):
            known = self.facts.select(self.facts.expressible_in(self.train.vocabulary))
            return trained.encode(known)
        if self.train_count is not None and model.encoder.uses_graph:
            hidden = torch.from_numpy(np.flatnonzero(self.train_count <= 0))
            x = trained.encode(self.train, hidden)
        else:
            x = trained.vectors
        x = with_new_entities(x, model.head, lambda: trained.scale, self.train, extra)
        if isinstance(model.encoder, NodePiece) and len(extra):
            x = x.index_copy(0, *model.encoder.unseen(self.facts.to_hetero_data()))
        return trained.anchors.spread(x, self.vocabulary) if grown else x

    @cached_property
    def embedding_scorer(self) -> EmbeddingScorer:
        """The head alone."""
        return EmbeddingScorer(self.trained.model.head, self.vectors, self.vocabulary)

    @cached_property
    def scorer(self) -> Scorer:
        """The model's scores: the head's, reranked if there is evidence."""
        if not self.evidence:
            return self.embedding_scorer
        uses_vectors = self.trained.model.members and self.evidence.uses_vectors
        return self.evidence.scorer(self.embedding_scorer if uses_vectors else None, self.indexes)

    def log_probabilities(self, queries: QueryBatch, scores: Tensor) -> Tensor:
        """From the scorer's ``scores``. On a table, they leave room for a value never seen."""
        scores = checked(scores.cpu())
        if self.evidence:
            return scores
        scores = self.trained.scale * scores
        if not self.trained.by_rows:
            return scores.log_softmax(1)
        chance, unseen = plain_chances(self.indexes.rows, queries, np.zeros(len(queries)))
        never = torch.from_numpy(chance == 0)
        scores = (
            scores.masked_fill_(never, -torch.inf).log_softmax(1).masked_fill_(never, -torch.inf)
        )
        return scores.add_(torch.from_numpy(1 - unseen).log()[:, None])

    def reasons(self, queries: QueryBatch, answers: np.ndarray, most: int) -> list[list[Reason]]:
        """Up to ``most`` reasons for each of ``answers``, ``[queries, k]``, in one list."""
        if self.evidence and answers.size:
            return self.evidence.reasons(self.indexes, queries, answers, most)
        return [[] for _ in range(answers.size)]

    @cached_property
    def patterns(self) -> Patterns:
        """The model's patterns of near walks, or else some that are counted on these facts."""
        graph = self.evidence.graph if self.evidence else None
        return graph.patterns._replace(far=False) if graph else count_sample(self.indexes.graph)

    @cached_property
    def auditor(self) -> GraphAuditor | TableAuditor:
        """Several tables are audited as the graph that they make."""
        one_table = self.facts.num_relations == 1 or self.vocabulary.schema.relation_column
        if self.trained.by_rows and one_table:
            return TableAuditor.fit(self.indexes)
        return GraphAuditor.fit(self.indexes.graph, self.patterns)

    @cached_property
    def as_table(self) -> "Context":
        """The context in which a table's cells are filled."""
        return self if self.trained.by_rows else replace(self, trained=self.trained.as_table)

    def align(self, *parts: KnowledgeBase) -> tuple[Self, list[KnowledgeBase]]:
        """This context and ``parts`` on one vocabulary, which gains their new labels."""
        extra, *shared = share_vocabulary(self.extra_facts, *parts)
        same = extra.vocabulary == self.vocabulary
        return self if same else replace(self, extra_facts=extra), shared

    def checked(self, facts: KnowledgeBase) -> KnowledgeBase:
        """The ``facts``, unless the model has no weights for one."""
        if not (known := facts.expressible_in(self.train.vocabulary)).all():
            fact = in_words(facts.labels(int(known.argmin())))
            raise InputError(f"The model was not trained on the relation or a role of {fact}.")
        return facts

    def oracle(self, kb: KnowledgeBase) -> EmbeddingScorer:
        """A scorer that is told the group of each fact of ``kb``, which its answer decides."""
        if not isinstance(head := self.trained.model.head, GmTransH) or self.evidence:
            raise InputError("oracle=True is for m-transh-id and Gm-TransH, without evidence.")
        snap = self.trained.anchors.snap
        keys = group_keys(snap(kb), among=snap(self.train))
        return EmbeddingScorer(head, self.vectors, self.vocabulary, keys=keys)
