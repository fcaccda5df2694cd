"""Training a model together with its evidence, on the training facts alone."""

import math
import time
from copy import deepcopy
from dataclasses import replace

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, KnownAnswers
from torch_nary.evaluate import Scorer, fit_scale
from torch_nary.evidence.evidence import Evidence
from torch_nary.evidence.index import FactIndex
from torch_nary.evidence.patterns import Patterns, count_patterns, sample_slots
from torch_nary.evidence.reranker import Example, Reranker
from torch_nary.evidence.shortlist import shortlist
from torch_nary.nn import Model
from torch_nary.ops import Shard
from torch_nary.train import ProgressBar, Settings, train, train_members

_HELD_OUT = 0.1  # The largest share of the facts that a trial holds out.
_TRIALS = 4  # The most trials that are run only to give the reranker its fewest examples.
_FEWEST, _MOST = 12_000, 36_000
_COUNTED = 200_000  # The most queries that patterns are counted on.
_CALIBRATED = 6_000  # The most valid queries that the blend is fitted on.
_PARTIAL = 0.15  # Partial queries per whole one, if the head takes them.
_RERANKER = Settings(epochs=6, lr=0.01, weight_decay=0.3)


def train_with_evidence(
    model: Model,
    kb: KnowledgeBase,
    valid: KnowledgeBase,
    settings: Settings,
    seed: int,
    bar: ProgressBar,
) -> Evidence:
    """Trains ``model`` in place, as :func:`~torch_nary.train.train` does, and fits its evidence.

    The reranker must see how the model errs on facts that it has not learnt. So a *trial* trains a
    member without a slice of the facts, and lists candidates for that slice. Each member then goes
    on from its last trial's weights, with all facts.
    """
    rng, kb, members = np.random.default_rng(seed), kb.unique(), model.members
    size = min(math.ceil(_HELD_OUT * len(kb)), int(_MOST / kb.arity.mean()), len(kb) - 1)
    enough = size and min(math.ceil(_FEWEST / (size * kb.arity.mean())), _TRIALS)
    trials = size and min(max(enough, len(members)), len(kb) // size)
    partial = _PARTIAL * model.head.accepts_partial
    # The shares of all stages add up to 1.
    training, counting = 0.68 / (trials + len(members)), 0.14 / (trials + 1)

    def stage(name: str, share: float) -> float | None:
        bar.stage(name, share)
        return settings.time_budget and settings.time_budget * share

    start, order = [deepcopy(m.state_dict()) for m in members], rng.permutation(len(kb))
    examples: list[Example] = []
    scale = None
    for trial in range(trials):
        out = np.isin(np.arange(len(kb)), order[trial * size : (trial + 1) * size])
        rest, held, member = kb.select(~out), kb.select(out), members[trial % len(members)]
        earlier = deepcopy(member.state_dict()) if trial >= len(members) else None
        member.load_state_dict(start[trial % len(members)])
        timed = replace(settings, time_budget=stage(f"trial {trial + 1} of {trials}", training))
        try:
            train(member, rest, None, timed, int(rng.integers(1 << 32)), bar)
        except KeyboardInterrupt:
            if earlier:  # A whole trial did better than a part of one.
                member.load_state_dict(earlier)
            raise
        index = FactIndex(rest, kb)
        patterns = _count(index, partial, rng, stage("counting patterns", counting))
        seconds = stage("listing candidates", 0.08 / trials)
        scorer, limit = _scorer(member, rest), _MOST // trials
        scale = scale or fit_scale(scorer, held, KnownAnswers(kb, asked=held))
        examples += _examples(scorer, index, patterns, scale, held, partial, limit, rng, seconds)

    reranker = Reranker()
    seconds = stage("fitting the reranker", 0.06)
    if examples:
        reranker.fit(examples, replace(_RERANKER, time_budget=seconds))
    train_members(model, kb, valid, settings, seed, bar, training * len(members))
    index = FactIndex(kb, kb)
    patterns = _count(index, partial, rng, stage("counting patterns", counting))
    scale, seconds = scale or 1.0, stage("calibrating", 0.04)
    scorer = _scorer(model, kb)
    if examples := _examples(scorer, index, patterns, scale, valid, 0, _CALIBRATED, rng, seconds):
        reranker.calibrate(examples)
    # Under torchrun, each process has fitted its own.
    for weight in reranker.state_dict().values():
        Shard.current().copy_first(weight)
    return Evidence(patterns, reranker, scale)


@torch.no_grad()
def _scorer(model: Model, kb: KnowledgeBase) -> Scorer:
    return Scorer(model.head, model.vectors(kb.to_hetero_data), kb.vocabulary)


def _count(
    index: FactIndex, partial: float, rng: np.random.Generator, seconds: float | None
) -> Patterns:
    kb, limit = index.kb, _COUNTED
    slots = sample_slots(kb, limit, rng)
    if seconds is not None:
        count_patterns(index, [(kb, slots[:1])])  # Compiles.
        began = time.monotonic()
        count_patterns(index, [(kb, pilot := rng.choice(slots, 1024))])
        limit = int(len(pilot) * max(seconds / (time.monotonic() - began) / (1 + partial) - 1, 1))
    samples = [(kb, slots[:limit])]
    if partial:
        thin = kb.thinned(rng)
        samples.append((thin, sample_slots(thin, int(partial * min(limit, _COUNTED)), rng)))
    return count_patterns(index, samples)


def _examples(
    scorer: Scorer,
    index: FactIndex,
    patterns: Patterns,
    scale: float,
    facts: KnowledgeBase,
    partial: float,
    limit: int,
    rng: np.random.Generator,
    seconds: float | None,
) -> list[Example]:
    """Shortlists for the slots of facts that ``index`` lacks."""
    deadline = time.monotonic() + (seconds or math.inf)
    facts = facts.joined(facts.select(rng.random(len(facts)) < partial).thinned(rng))
    facts = facts.select(~facts.among(index.kb))
    slots, examples = rng.permutation(len(facts.role))[:limit], []
    for start in range(0, len(slots), 1024):
        for batch in scorer(facts, slots[start : start + 1024]):
            lists, _ = shortlist(index, patterns, facts, batch.slots, batch.scores, scale)
            examples.append(Example.of(lists, batch.answer.cpu()))
        if time.monotonic() > deadline:
            break
    return examples
