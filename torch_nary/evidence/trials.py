"""Trials: a model trained without a slice of the facts, so that its errors can be seen."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase
from torch_nary.data.anchors import Anchors
from torch_nary.data.fact_nodes import node_table
from torch_nary.data.splits import deal
from torch_nary.evaluate import EmbeddingScorer, Scorer
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.panel import Panel
from torch_nary.nn import GmTransH, Head, Model, NodePiece
from torch_nary.train import Callback, Settings, train


class Trial(NamedTuple):
    """A head and entity vectors that have learnt ``kb`` without ``out`` of each fact's rows.

    It keeps no copy of the facts and no scores, which would add up over the trials of a large fit.
    """

    head: Head
    vectors: Tensor
    kb: KnowledgeBase
    out: np.ndarray
    panel: Panel | None = None

    @property
    def held(self) -> KnowledgeBase:
        """The rows that it has not learnt."""
        return self.kb.with_rows(self.out)

    def open(self) -> tuple[Scorer, Indexes]:
        """Its scorer, with the panel's scores added in, and the facts that it has learnt."""
        facts = Indexes(self.kb.with_rows(self.kb.whole_rows - self.out), self.kb)
        scorer = EmbeddingScorer(self.head, self.vectors, self.kb.vocabulary)
        return self.panel.scorer(scorer, facts) if self.panel else scorer, facts


class Stages(NamedTuple):
    """Shares out a fit's progress and its time budget."""

    callback: Callback
    budget: float | None

    def begin(self, name: str, share: float) -> float | None:
        """Starts a stage, and gives the seconds that it may take."""
        self.callback.on_stage(name, share)
        return self.budget and self.budget * share


def run_trials(
    model: Model,
    kb: KnowledgeBase,
    valid: KnowledgeBase | None,
    sizes: Sequence[int],
    settings: Settings,
    rng: np.random.Generator,
    stages: Stages,
    share: float,
) -> Iterator[Trial]:
    """Trains the members in turn, each from its start and without a slice of ``sizes`` rows.

    A member keeps the weights of its last trial. Each trial takes ``share`` of the ``stages``.
    """
    members, rows, anchors = model.members, kb.whole_rows, Anchors.of(kb)
    valid = valid and anchors.snap(valid)
    start = [
        deepcopy(member.state_dict()) for member in members[: max(len(sizes) - len(members), 0)]
    ]
    for trial, out in enumerate(deal(rows, sizes, rng)[:-1]):
        rest = anchors.snap(kb.with_rows(rows - out))
        member, earlier = members[trial % len(members)], None
        if trial >= len(members):
            earlier = deepcopy(member.state_dict())
            member.load_state_dict(start[trial % len(members)])
        timed = replace(
            settings, time_budget=stages.begin(f"trial {trial + 1} of {len(sizes)}", share)
        )
        trained = _derived_from(member, rest)
        try:
            train(trained, rest, valid, timed, int(rng.integers(1 << 32)), stages.callback)
        except KeyboardInterrupt:
            if earlier:  # A whole trial did better than a part of one.
                member.load_state_dict(earlier)
            raise
        # A later trial or the last training must not change this one's scores.
        frozen = deepcopy(trained) if len(sizes) > len(members) else trained
        with torch.no_grad():
            vectors = anchors.spread(frozen.vectors(rest.to_hetero_data), kb.vocabulary)
        yield Trial(frozen.head, vectors, kb, out)


def reads_the_facts(model: Model) -> bool:
    """Whether a part was built from the training facts: NodePiece's tokens, Gm-TransH's groups."""
    return any(isinstance(part, NodePiece | GmTransH) for part in model.modules())


@torch.no_grad()
def embedding_scorer(model: Model, kb: KnowledgeBase) -> EmbeddingScorer:
    """The scorer of a model whose graph is ``kb``."""
    anchors = Anchors.of(kb)
    x = anchors.spread(model.vectors(anchors.snap(kb).to_hetero_data), kb.vocabulary)
    return EmbeddingScorer(model.head, x, kb.vocabulary)


def _derived_from(member: Model, kb: KnowledgeBase) -> Model:
    """The member itself, or a copy whose tokens and groups come from ``kb`` alone."""
    if not reads_the_facts(member):
        return member
    member = deepcopy(member)
    for part in member.modules():
        if isinstance(part, NodePiece):
            part.tokenize(kb.to_hetero_data())
    if isinstance(head := member.head, GmTransH):
        member.head = regrouped(type(head), head.arguments, kb).to(head.centre)
    return member


def regrouped(kind: type[GmTransH], arguments: dict[str, Any], kb: KnowledgeBase) -> GmTransH:
    """A new head with these constructor arguments, and with the groups of ``kb``."""
    keys, key_node, relation = map(torch.from_numpy, node_table(kb))
    sizes: dict[str, Any] = {"num_nodes": len(relation), "num_keys": len(keys)}
    return kind(**arguments | sizes).match(keys, key_node, relation)
