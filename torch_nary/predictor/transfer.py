"""``on``: a model's move to another graph, whose relations and roles meet its own by label."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch

from torch_nary.context import Trained
from torch_nary.context.new_entities import is_inductive
from torch_nary.data import KnowledgeBase, align
from torch_nary.errors import InputError, quoted
from torch_nary.evidence import Evidence, GraphEvidence
from torch_nary.evidence.fitting.effort import adapting
from torch_nary.evidence.fitting.graph import GraphFitting
from torch_nary.evidence.fitting.table import counts_alone
from torch_nary.nn import Model
from torch_nary.nn.configurable import ConfigurableModule
from torch_nary.nn.vector_free import VectorFree
from torch_nary.train import Callback, Settings


def moved(trained: Trained, facts: KnowledgeBase) -> tuple[Model, Evidence | None, KnowledgeBase]:
    """The model and the evidence for these facts, and the facts in the model's ids."""
    if not len(facts):
        raise InputError("There are no facts to put the model on.")
    model, evidence, known = trained.model, trained.evidence, trained.train.vocabulary
    bare = replace(known, entities=(), entity_types=(), benchmark=facts.vocabulary.benchmark)
    facts = align(facts, bare).unique()
    if evidence and trained.by_rows:
        return VectorFree(), counts_alone(facts), facts
    if evidence and (free := evidence.vector_free if model.members else evidence):
        if not (graph := free.graph):
            _check_roles(trained, facts)
            return VectorFree(), free, facts
        return VectorFree(), _adapted(free, graph, facts, trained.record.get("seed", 0)), facts
    if not evidence and is_inductive(model.encoder, known):
        _check_roles(trained, facts)
        model = deepcopy(model)
        for part in model.modules():
            if isinstance(part, ConfigurableModule) and part.vocabulary:
                part.vocabulary = facts.vocabulary
        return model, None, facts
    raise InputError(
        "This model needs the vectors of its own entities, so it cannot move to other facts. "
        "Fit 'default', 'patterns' or 'hcnet' with this version, or train on with "
        "fit(start=predictor)."
    )


def _adapted(evidence: Evidence, graph: GraphEvidence, facts: KnowledgeBase, seed: int) -> Evidence:
    """A copy that has counted on the facts too, and has briefly trained on their own queries."""
    settings, none = Settings(partial_queries=0.05), facts.select(slice(0))
    job = (VectorFree(), VectorFree(), facts, none, settings, seed, Callback())
    effort = adapting(evidence.network.shape if evidence.network else None)
    with torch.random.fork_rng([]), torch.inference_mode(False):
        torch.default_generator.manual_seed(seed)
        return GraphFitting(*job).run(effort, evidence, graph.patterns)


def _check_roles(trained: Trained, facts: KnowledgeBase) -> None:
    known = np.bincount(trained.train.role, minlength=facts.num_roles) > 0
    if len(new := np.unique(facts.role[~known[facts.role]])):
        raise InputError(
            f"This model has no weights for {len(new):,} of these facts' roles, such as "
            f"{quoted(facts.vocabulary.role_label(new[0]))}. "
            "'default' and 'patterns' can move to new relations."
        )
