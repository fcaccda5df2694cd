"""``fit``: from facts to a predictor."""

import logging
import warnings
from dataclasses import asdict, replace
from typing import Any

import torch

from torch_nary import models
from torch_nary.data import KnowledgeBase, check_facts, share_vocabulary
from torch_nary.data.columns import predictable
from torch_nary.errors import InputError
from torch_nary.evidence import Evidence, train_with_evidence
from torch_nary.nn import Ensemble, Loss, Model, ShardedEncoder
from torch_nary.predictor.device import resolve_device
from torch_nary.predictor.labels import in_ids_of
from torch_nary.predictor.predictor import Predictor
from torch_nary.train import ProgressBar, Settings, train_members
from torch_nary.train.vectors import tokenize_all


def fit(
    train: KnowledgeBase,
    valid: KnowledgeBase | None = None,
    test: KnowledgeBase | None = None,
    *,
    model: str | Model = "default",
    epochs: int | None = None,
    dim: int | None = None,
    loss: Loss | None = None,
    evidence: bool | None = None,
    absorb: bool | None = None,
    paper: bool = False,
    seed: int = 0,
    device: str | torch.device = "cpu",
    progress: bool = True,
    **settings: Any,
) -> Predictor:
    """Trains a model on ``train``.

    A named model leaves out the columns that cannot be predicted, and logs a warning for each.
    Ctrl-C ends training with a warning, and returns the best model so far.

    Args:
        train: The facts to learn from.
        valid: The facts that choose the best weights and stop training early.
        test: Facts to keep with the model for ``evaluate``. Training never looks at them.
        model: A model's name, or a :class:`~torch_nary.nn.Model`, which is trained in place.
        epochs: The most passes over the facts, in place of the model's own.
        dim: The width of a named model's vectors.
        loss: A loss in place of the model's own.
        evidence: Whether known facts rerank and explain the model's answers. Unless this is
            given, only the default model has evidence.
        absorb: Whether predictions draw on the valid and test facts too, which ``evaluate`` never
            does. Unless this is given, they do for all but the named benchmarks.
        paper: Whether a named model takes its paper's loss and settings, not the tuned ones.
        seed: The same seed gives the same result, on the same machine and thread count.
        device: Where to train and predict.
        progress: Whether to show a progress bar on standard error.
        **settings: Fields of :class:`~torch_nary.train.Settings`, such as ``lr`` and
            ``time_budget``, in place of the model's own.
    """
    settings |= {} if epochs is None else {"epochs": epochs}
    Settings.check_names(settings)
    check_facts(train=train, valid=valid, test=test)
    if not isinstance(model, str | Model) or not isinstance(loss, Loss | None):
        raise InputError("model must be a name or a Model, and loss a torch_nary.nn.Loss.")
    if not len(train):
        raise InputError("There are no facts to train on.")
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}.")
    if dim is not None and (dim < 1 or not isinstance(model, str)):
        raise InputError(f"dim={dim} must be a width above 0, and goes with a model's name.")
    if paper and not isinstance(model, str):
        raise InputError("paper=True goes with a model's name.")
    device = resolve_device(device)
    empty = train.select(slice(0))
    train, valid, test = share_vocabulary(train, valid or empty, test or empty)
    if isinstance(model, str):  # The user's own is sized for the vocabulary as it is.
        (train, valid, test), notes = predictable([train, valid, test])
        for note in notes:
            logging.getLogger("torch_nary").warning(note)
    else:
        train, valid, test = in_ids_of(model, train, valid, test)

    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        if isinstance(model, str):
            name, (model, chosen) = model, models.build(model, train, dim, paper)
        else:
            name, chosen = "custom", Settings()
            tokenize_all(model.encoder, train)
            _check_size(model, train)
        if loss is not None:
            members = [Model(member.encoder, member.head, loss) for member in model.members]
            model = Ensemble(members) if isinstance(model, Ensemble) else members[0]
        chosen = chosen.changed(**settings)
        if chosen.partial_queries and model.head.binary:
            raise InputError("partial_queries would leave a triple's query with nothing given.")
        job = (model.to(device), train, valid, chosen, seed, progress)
        model, learnt, record = _train(*job, name == "default" if evidence is None else evidence)
    record |= {
        "model": name,
        "seed": int(seed),
        "settings": asdict(replace(chosen, checkpoint=None)),
    }
    record["absorb"] = not train.vocabulary.benchmark if absorb is None else absorb
    return Predictor(model, train, valid, test, record, learnt)


def _train(
    model: Model,
    train: KnowledgeBase,
    valid: KnowledgeBase,
    settings: Settings,
    seed: int,
    progress: bool,
    evidence: bool,
) -> tuple[Model, Evidence | None, dict[str, Any]]:
    """The trained model, its evidence, and what there is to record of the run."""
    for member in model.members:
        member.history = []
    learnt, record = None, dict[str, bool]()
    try:
        with ProgressBar(progress) as bar:
            if evidence:
                learnt = train_with_evidence(model, train, valid, settings, seed, bar)
            else:
                train_members(model, train, valid, settings, seed, bar)
    except KeyboardInterrupt:
        if not (trained := [member for member in model.members if member.history]):
            raise
        if len(trained) > 1:  # One that was cut short would only weigh the others down.
            most = max(len(member.history) for member in trained)
            trained = [member for member in trained if 2 * len(member.history) > most]
        model = Ensemble(trained) if isinstance(model, Ensemble) else model
        record["interrupted"] = True
        warnings.warn("Training was interrupted. This is the best model so far.", stacklevel=3)
    for owner in list(model.modules()):
        for name, part in owner.named_children():
            if isinstance(part, ShardedEncoder):
                setattr(owner, name, part.gathered())
    return model, learnt, {**record, "history": model.members[-1].history}


@torch.no_grad()
def _check_size(model: Model, kb: KnowledgeBase) -> None:
    count = len(model.vectors(kb.select(slice(0)).to_hetero_data))
    if count != kb.num_entities:
        raise InputError(
            f"The encoder has vectors for {count:,} entities, and the facts name "
            f"{kb.num_entities:,}. Size it after torch_nary.data.share_vocabulary(train, valid)."
        )
