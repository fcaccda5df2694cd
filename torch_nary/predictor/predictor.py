"""A trained model with its facts and labels."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import KnowledgeBase, KnownAnswers, answers_to, share_vocabulary
from torch_nary.errors import DivergenceError, InputError
from torch_nary.evaluate import Metrics, candidates_by_type, fit_scale, rank_slots
from torch_nary.nn import Encoder, Head, Loss, Model, OpenFacts
from torch_nary.ops import Candidates
from torch_nary.predictor import storage
from torch_nary.predictor.device import resolve_device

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
    """

    def __init__(
        self,
        model: Model,
        train: KnowledgeBase,
        valid: KnowledgeBase,
        test: KnowledgeBase,
        record: dict[str, Any],
    ) -> None:
        self.model, self.record = model.eval(), record
        self.train, self.valid, self.test = train, valid, test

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
        if not len(facts := self.test if facts is None else facts):
            raise InputError("There are no facts to evaluate: give some, or give test= to fit.")
        train = self.train
        _, facts, *also_true = share_vocabulary(train, facts, *also_true)
        # A qualifier may be known while its relation is not, and the other way round.
        scorable = facts.relation < train.num_relations
        scorable[facts.fact[facts.role >= train.num_roles]] = False
        if not scorable.any():
            raise InputError("The model knows the relation and roles of none of these facts.")

        trained_on = np.flatnonzero(train.among(facts))
        x = self._encode(trained_on) if len(trained_on) else self.entity_vectors
        # An entity that the model has no vector for gets the average one.
        x = torch.cat([x, x.mean(0).expand(facts.num_entities - len(x), -1)])
        known = KnownAnswers(train, self.valid, self.test, facts, *also_true) if filtered else None
        ranks = rank_slots(self.model.head, x, facts, known, scorable)
        among = "the role's type" if len(train.vocabulary.types) > 1 else "all entities"
        protocol = f"{'filtered' if filtered else 'raw'}, every slot, against {among}"
        return Metrics(ranks, facts, train, f"{protocol}, ties at their mean rank")

    @torch.no_grad()
    def predict(
        self,
        relation: str,
        role: str,
        given: Mapping[str, str] | Iterable[tuple[str, str]] = (),
        k: int = 10,
        include_known: bool = False,
    ) -> "pd.DataFrame":
        """The best entities for an open role: a table of ``entity``, ``score`` and ``probability``.

        Args:
            relation: The fact's relation.
            role: The role to fill.
            given: The fact's other slots, as a mapping from role to label, or as pairs.
            k: The most answers to give.
            include_known: Whether to offer answers that a known fact with these slots has.
        """
        import pandas as pd

        if k < 1:
            raise InputError(f"k must be 1 or more, not {k}.")
        words = self.train.vocabulary
        relation_id = words.relation_id(relation)
        open_role = words.role_id(relation_id, role)
        pairs = given.items() if isinstance(given, Mapping) else given
        by_role = [(words.role_id(relation_id, name), label) for name, label in pairs]
        slots = sorted((r, words.entity_id(r, label)) for r, label in by_role)
        self._check_roles(relation_id, [open_role, *(r for r, _ in slots)])

        x, kind = self.entity_vectors, words.roles[open_role].type
        ids = ([relation_id], [open_role], [0] * len(slots), [r for r, _ in slots])
        facts = OpenFacts(*(torch.tensor(i, dtype=torch.long, device=x.device) for i in ids))
        query = self.model.head.query(x[[entity for _, entity in slots]], facts)
        candidates = self._candidates[kind]
        scores = candidates.score(query, x.new_empty(1, len(candidates)))[0].cpu()
        if scores.isnan().any():
            raise DivergenceError("The model gave a score that is NaN.")

        entities = words.candidates[kind]
        if not include_known:
            parts = (self.train, self.valid, self.test)
            known = np.concatenate([answers_to(kb, relation_id, open_role, slots) for kb in parts])
            new = ~np.isin(entities, known)
            entities, scores = entities[new], scores[torch.from_numpy(new)]
        best = scores.topk(min(k, len(scores))).indices
        probability = (self.scale * scores.double()).softmax(0)
        return pd.DataFrame(
            {
                "entity": [words.entities[entities[i]] for i in best.tolist()],
                "score": scores[best].double().numpy(),
                "probability": probability[best].numpy(),
            }
        )

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the model, its labels and its facts. It replaces nothing but a saved model."""
        record = {**self.record, "scale": self.scale}
        storage.write(Path(folder), self.model, (self.train, self.valid, self.test), record)

    @cached_property
    def entity_vectors(self) -> Tensor:
        """``[entities, dim]``, in the order of ``train.vocabulary.entities``."""
        return self._encode()

    @cached_property
    def scale(self) -> float:
        """The factor of the scores under which their softmax best fits the valid facts."""
        if "scale" in self.record:
            return float(self.record["scale"])
        if not len(self.valid):
            return float(getattr(self.model.loss, "scale", 1))
        known = KnownAnswers(self.train, self.valid)
        return fit_scale(self.model.head, self.entity_vectors, self.valid, known)

    @cached_property
    def _candidates(self) -> list[Candidates]:
        return candidates_by_type(self.model.head, self.entity_vectors, self.train.vocabulary)

    @torch.no_grad()
    def _encode(self, hidden: np.ndarray | None = None) -> Tensor:
        encoder, device = self.model.encoder, next(self.model.parameters()).device
        graph = self.train.to_hetero_data().to(device) if encoder.uses_graph else None
        facts = None if hidden is None else torch.from_numpy(hidden).to(device)
        return encoder(graph, facts).detach()

    def _check_roles(self, relation: int, named: list[int]) -> None:
        """Refuses a role that is named twice, and missing roles if the head needs them."""
        kb, head = self.train, self.model.head
        own = {i: r.name for i, r in enumerate(kb.vocabulary.roles) if r.relation == relation}
        for role, name in own.items():
            if named.count(role) > 1:
                raise InputError(f"The role {name!r} is named more than once.")
        if head.accepts_partial:
            return
        facts = np.flatnonzero(kb.relation == relation)
        count = np.bincount(kb.role[kb.slots_of(facts)], minlength=kb.num_roles)
        if missing := [own[r] for r in own if count[r] == len(facts) and r not in named]:
            raise InputError(
                f"{type(head).__name__} needs every role. "
                f"Give {', '.join(map(repr, missing))} too, or use the default model."
            )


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
    model, (train, valid, test), record = storage.read(Path(folder), own)
    return Predictor(model.to(resolve_device(device)), train, valid, test, record)
