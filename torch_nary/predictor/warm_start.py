"""Training on from a model: the same one, with room for new entities, relations and roles."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from torch.nn import Module

from torch_nary.data import KnowledgeBase, align, share_vocabulary
from torch_nary.data.columns import predictable
from torch_nary.data.schema import Schema
from torch_nary.data.splits import shares_rows
from torch_nary.evidence.trials import regrouped
from torch_nary.models.baselines import positions
from torch_nary.models.triplere import tail_roles
from torch_nary.nn import GmTransH, Model, NodePiece, TripleRE
from torch_nary.nn.configurable import ConfigurableModule
from torch_nary.predictor.predictor import Predictor


def continued_facts(
    start: Predictor, *parts: KnowledgeBase
) -> tuple[list[KnowledgeBase], list[str]]:
    """Train, valid and test on a vocabulary that extends the model's, and notes on them.

    A fact that the model has learnt cannot be held out, so it moves to train.
    """
    known, shared = start.added.vocabulary, share_vocabulary(*parts)
    own, old = shared[0].vocabulary, {role.name for role in known.roles}
    # Only the new columns are judged, and may be left out.
    kept = replace(own.schema, keep=[*own.schema.keep, *old])
    shared, notes = predictable([kb.with_vocabulary(replace(own, schema=kept)) for kb in shared])
    schema = _with_columns(known.schema, shared[0].vocabulary.schema, old)
    first = align(shared[0], replace(known, schema=schema), grow=True)
    train, *held = share_vocabulary(first, *shared[1:])
    moved = 0
    for i, kb in enumerate(held):
        if (rows := _learnt_rows(kb, train, start.train)).any():
            train, held[i] = train.joined(kb.with_rows(rows)), kb.with_rows(kb.whole_rows - rows)
            moved += rows.sum()
    if moved:
        notes.append(f"Held-out facts that the start has learnt, and that go to train: {moved:,}.")
    return [train, *held], notes


def _with_columns(schema: Schema, later: Schema, old: Collection[str]) -> Schema:
    """The schema, with the ``later`` one's choices for the columns that are not ``old``."""

    def new(choices: Mapping[str, Any] | None) -> dict[str, Any]:
        return {name: choice for name, choice in (choices or {}).items() if name not in old}

    markers = schema.markers_as_values
    return replace(
        schema,
        multi={**schema.multi, **new(later.multi)},
        bins={**schema.bins, **new(later.bins)},
        forms={**schema.forms, **new(later.forms)},
        left_out=sorted({*schema.left_out, *later.left_out}),
        count_column=later.count_column or schema.count_column,
        markers_as_values=None if markers is None else {**markers, **new(later.markers_as_values)},
    )


def _learnt_rows(held: KnowledgeBase, train: KnowledgeBase, learnt: KnowledgeBase) -> np.ndarray:
    """How many of each ``held`` fact's rows are among the ``learnt`` ones.

    Where rows recur, an equal row is another one, unless more are equal than chance explains. Then
    the learnt rows that ``train`` lacks are taken to be the held ones.
    """
    if not learnt.rows_recur:
        return held.whole_rows * held.among(learnt)
    lacking = (held.counts_in(learnt) - held.counts_in(train)) * held.whole_rows / held.count
    return lacking.round().astype(np.int64).clip(0, held.whole_rows) * shares_rows(held, learnt)


def untrained_like(part: Any, kb: KnowledgeBase, changes: Mapping[str, Any] | None = None) -> Any:
    """A model, or a part of one, built anew for these facts from its constructor's arguments.

    Those that are named in ``changes`` are replaced.
    """
    if isinstance(part, list | tuple):
        return [untrained_like(item, kb, changes) for item in part]
    if not isinstance(part, ConfigurableModule):
        return part
    arguments = {
        name: untrained_like(value, kb, changes) for name, value in part.current_arguments.items()
    }
    sizes = ("num_entities", "num_relations", "num_roles")
    arguments |= {name: getattr(kb, name) for name in sizes if name in arguments}
    arguments |= {name: value for name, value in (changes or {}).items() if name in arguments}
    if arguments.get("positions") is not None:
        arguments["positions"] = [
            *arguments["positions"],
            *positions(kb)[len(arguments["positions"]) :],
        ]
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
    new = untrained_like(model, kb).to(next(model.parameters(), None))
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
