"""Training on from a model: the same one, with room for new entities, relations and roles."""

from dataclasses import replace
from typing import Any

from torch.nn import Module

from torch_nary.data import KnowledgeBase, align, share_vocabulary
from torch_nary.data.columns import predictable
from torch_nary.evidence.trials import regrouped
from torch_nary.models.triplere import tail_roles
from torch_nary.nn import GmTransH, Model, NodePiece, TripleRE
from torch_nary.nn.configurable import ConfigurableModule
from torch_nary.predictor.predictor import Predictor


def continued_facts(
    start: Predictor, *parts: KnowledgeBase
) -> tuple[list[KnowledgeBase], list[str]]:
    """Train, valid and test on a vocabulary that extends the model's, and notes on them.

    A fact that the model has learnt cannot be held out, so it moves to train. In a table whose rows
    recur, an equal row is another one, and stays.
    """
    known, shared = start.added.vocabulary, share_vocabulary(*parts)
    own = shared[0].vocabulary  # Only its new columns are judged, and may be left out.
    kept = replace(own.schema, keep=[*own.schema.keep, *(role.name for role in known.roles)])
    shared, notes = predictable([kb.with_vocabulary(replace(own, schema=kept)) for kb in shared])
    left_out = sorted({*known.schema.left_out, *shared[0].vocabulary.schema.left_out})
    known = replace(known, schema=replace(known.schema, left_out=left_out))
    first = align(shared[0], known, grow=True)
    train, *held = share_vocabulary(first, *shared[1:])
    seen = [kb.among(start.train) & (not start.train.rows_recur) for kb in held]
    if moved := sum(mask.sum() for mask in seen):
        notes.append(f"Held-out facts that the start has learnt, and that go to train: {moved:,}.")
        train = train.joined(*(kb.select(mask) for kb, mask in zip(held, seen, strict=True)))
        held = [kb.select(~mask) if mask.any() else kb for kb, mask in zip(held, seen, strict=True)]
    return [train, *held], notes


def untrained_like(part: Any, kb: KnowledgeBase) -> Any:
    """A model, or a part of one, built anew from its constructor's arguments for these facts."""
    if isinstance(part, list | tuple):
        return [untrained_like(item, kb) for item in part]
    if not isinstance(part, ConfigurableModule):
        return part
    arguments = {name: untrained_like(value, kb) for name, value in part.current_arguments.items()}
    sizes = ("num_entities", "num_relations", "num_roles")
    arguments |= {name: getattr(kb, name) for name in sizes if name in arguments}
    if isinstance(part, TripleRE) and arguments["tail_roles"] is not None:
        new = [role for role in tail_roles(kb) if role >= part.arguments["num_roles"]]
        arguments["tail_roles"] = [*arguments["tail_roles"], *new]
    if isinstance(part, NodePiece):
        arguments["num_anchors"] = part.num_anchors
    if isinstance(part, GmTransH):
        return regrouped(type(part), arguments, kb)
    new = type(part)(**arguments)
    return new.set_features(part.features) if hasattr(part, "set_features") else new


def grown(model: Model, kb: KnowledgeBase) -> Model:
    """A copy of a model with its weights, and with new ones for the labels that ``kb`` adds."""
    new = untrained_like(model, kb).to(next(model.parameters()))
    _inherit(new, model, kb)
    return new


def _inherit(new: Module, old: Module, kb: KnowledgeBase) -> None:
    """Old labels keep their ids, so their weights are the first rows of each table."""
    if isinstance(new, GmTransH):  # Its groups are those of the new facts, and start afresh.
        tensors = []
    else:
        tensors = [*new.named_parameters(recurse=False), *new.named_buffers(recurse=False)]
    for name, tensor in tensors:
        tensor.data[tuple(map(slice, getattr(old, name).shape))] = getattr(old, name).data
    for name, child in new.named_children():
        if not (isinstance(new, GmTransH) and child is new.node):
            _inherit(child, getattr(old, name), kb)
    if isinstance(new, NodePiece) and isinstance(old, NodePiece):
        new.extend(old, kb.to_hetero_data())
