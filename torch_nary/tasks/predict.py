"""``predict``: the best answers to queries, with their probabilities and reasons."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from torch_nary.context import Context
from torch_nary.data import QueryBatch
from torch_nary.data.ragged import expand, pointers
from torch_nary.errors import quoted
from torch_nary.evidence import FactLookup, Reason, known_answer
from torch_nary.evidence.lookup import Answers
from torch_nary.evidence.reasons import REASONS
from torch_nary.tasks.estimate import estimate
from torch_nary.tasks.questions import Questions

NO_PAIRS = (np.arange(0), np.arange(0))
_NAMED = 10  # The most left-out answers that a note names.


class Ranked(NamedTuple):
    """The best ``k`` answers to each of ``B`` queries, as ``[B, k]``. Absent ones score −∞.

    Attributes:
        proof: The fact that makes an answer certain, or −1.
        unseen: ``[B]``, the probability that no candidate has.
        mass: ``[B]``, what the other answers' probabilities added up to beside the left-out ones.
    """

    entity: np.ndarray
    score: np.ndarray
    probability: np.ndarray
    proof: np.ndarray
    unseen: np.ndarray
    mass: np.ndarray


def rank_answers(
    context: Context,
    queries: QueryBatch,
    k: int,
    left_out: tuple[np.ndarray, np.ndarray] | None = None,
    among: np.ndarray | None = None,
) -> Ranked:
    """The best answers but for the (query, entity) pairs ``left_out``, whose queries rise.

    ``among`` chooses which entities are listed, and changes no probability.
    """
    vocabulary, count = queries.vocabulary, len(queries)
    k = min(k, int(vocabulary.num_candidates[queries.open_role].max(initial=1)))
    ranked = Ranked(
        np.zeros((count, k), np.int64),
        np.full((count, k), -np.inf),
        np.zeros((count, k)),
        np.full((count, k), -1),
        np.zeros(count),
        np.ones(count),
    )
    proves = left_out is None and context.evidence and not context.trained.by_rows
    proofs = _proofs(context, queries) if proves else None
    asker, entity = (proofs.query, proofs.entity) if proofs else left_out or NO_PAIRS
    ptr = asker.searchsorted(np.arange(count + 1))
    for place, batch, scores in context.scorer(queries):
        row, own = expand(ptr[place], ptr[place + 1] - ptr[place])
        at = torch.from_numpy(row), torch.from_numpy(vocabulary.column[entity[own]])
        scores, never = scores.cpu(), scores.new_tensor(-torch.inf, device="cpu")
        logs, unseen = context.log_probabilities(batch, scores), never.double().expand(len(place))
        seen = logs.logsumexp(1) if context.trained.by_rows else None
        if seen is not None:
            unseen = (-seen.double().expm1()).clamp_(min=1e-12).log_()
            scores.masked_fill_(logs == never, never)
        # An answer that a fact proves is no rival of the others, and comes before them.
        order = scores.index_put(at, scores[at].exp() if proves else never)
        if seen is None or len(row):
            seen = logs.index_put_(at, never).logsumexp(1)
        total = torch.logaddexp(seen, unseen)
        candidates = vocabulary.candidates[batch.type[0]]
        if among is not None:
            order.masked_fill_(torch.from_numpy(~np.isin(candidates, among)), never)
        best = order.topk(min(k, len(candidates)))
        listed = (place, slice(best.indices.size(1)))
        ranked.entity[listed], ranked.score[listed] = candidates[best.indices.numpy()], best.values
        ranked.probability[listed] = (logs.gather(1, best.indices) - total[:, None]).exp()
        ranked.unseen[place], ranked.mass[place] = (unseen - total).exp().nan_to_num(), total.exp()
    if proofs:
        found = proofs.find(np.arange(count).repeat(k), ranked.entity.ravel()).reshape(count, k)
        ranked.proof[:] = np.append(proofs.fact, -1)[found]
        ranked.probability[ranked.proof >= 0] = 1
    return ranked


def predict(
    context: Context,
    questions: Questions,
    k: int,
    known: FactLookup | None,
    explain: bool,
) -> pd.DataFrame:
    """The best ``k`` answers to each question, but for those that ``known`` has."""
    queries, vocabulary = questions.queries, context.vocabulary
    left_out = known.answers(queries) if known else None
    ranked = rank_answers(
        context, queries, k, left_out and (left_out.query, left_out.entity), questions.among
    )
    query, place = np.nonzero(ranked.score > -np.inf)
    entity = ranked.entity[query, place]
    columns: dict[str, Any] = {} if questions.names is None else {"query": questions.names[query]}
    columns["entity"] = pd.array([vocabulary.entities[e] for e in entity.tolist()], str)
    if vocabulary.has_iris:
        columns["label"] = pd.array([vocabulary.shown(x) for x in columns["entity"]], str)
    columns["score"] = ranked.score[query, place]
    columns["probability"] = ranked.probability[query, place]
    if context.trained.by_rows:
        rows = context.indexes.lookup.answers(queries).counts_of(query, entity)
        columns["rows"] = rows if (rows % 1).any() else rows.astype(np.int64)
    if explain:
        why = _reasons(context, queries, ranked)
        columns["evidence"] = pd.Series(
            [why[i] for i in query * ranked.entity.shape[1] + place], dtype=object
        )

    frame = pd.DataFrame(columns)
    labels = [vocabulary.entities[e] for e in left_out.entity.tolist()] if left_out else []
    ptr = left_out.ptr.tolist() if left_out else [0] * (len(queries) + 1)
    per_query: dict[str, list[Any]] = {"left_out": [sorted(labels[a:b]) for a, b in pairwise(ptr)]}
    per_query |= {"unseen": ranked.unseen.tolist()} if context.trained.by_rows else {}
    if len(queries) and vocabulary.measured[role := questions.open_roles[0]]:
        form = vocabulary.forms[vocabulary.role_type[role]]
        for key, values in zip(("median", "low", "high"), estimate(context, queries), strict=False):
            written = form.write(np.nan_to_num(values))
            per_query[key] = [
                None if np.isnan(x) else w for x, w in zip(values, written, strict=True)
            ]
    frame = with_attributes(frame, questions, per_query)
    if (
        context.trained.by_rows
        and not known
        and questions.names is None
        and questions.among is None
    ):
        given = context.indexes.lookup.answers(queries)
        beyond = given.entity[(-given.count).argsort(kind="stable")]
        if len(queries.role) and len(beyond := beyond[~np.isin(beyond, entity)]):
            listed = _listed([vocabulary.entities[e] for e in beyond[:_NAMED]], len(beyond))
            frame.attrs["notes"].append(
                f"Less likely in a new row, though some rows have them: {listed}."
            )
    return frame


def with_attributes(
    frame: pd.DataFrame, questions: Questions, per_query: dict[str, list[Any]]
) -> pd.DataFrame:
    """The frame with ``attrs``: one question's values, or a mapping from each question's name."""
    left_out, names = per_query["left_out"], questions.names
    for key, values in per_query.items():
        frame.attrs[key] = (
            values[0] if names is None else _Shared(zip(names.tolist(), values, strict=True))
        )
    frame.attrs["notes"] = []
    if total := sum(map(len, left_out)):
        listed = _listed(left_out[0][:_NAMED], total) if names is None else f"{total:,}"
        frame.attrs["notes"].append(
            f"Known answers that are left out: {listed}. "
            "include_known=True (--include-known) lists them too."
        )
    return frame


def _listed(first: list[Any], total: int) -> str:
    names = ", ".join(quoted(x if isinstance(x, str) else " with ".join(x)) for x in first)
    return f"{names} and {total - len(first):,} more" if total > len(first) else names


class _Shared(dict[Any, Any]):
    """pandas copies a frame's ``attrs`` deeply in every operation. This mapping is shared."""

    def __deepcopy__(self, _: object) -> "_Shared":
        return self


def _reasons(context: Context, queries: QueryBatch, ranked: Ranked) -> list[list[Reason]]:
    why = context.reasons(queries, ranked.entity, REASONS)
    for i in np.flatnonzero(ranked.proof >= 0):
        why[i] = [known_answer(context.facts, ranked.proof.flat[i])]
    return why


def _proofs(context: Context, queries: QueryBatch) -> Answers:
    """The answers that a fact makes certain, each with that fact.

    A query with all usual roles asks for a whole fact, so a longer one proves nothing.
    """
    lookup = context.indexes.lookup
    found = lookup.answers(queries)
    whole = context.indexes.graph.missing(queries)[found.query] == 0
    fact = np.where(whole, lookup.find(queries.keys_with(found.query, found.entity)), found.fact)
    kept = fact >= 0
    arrays = (found.entity[kept], found.count[kept], fact[kept])
    return Answers(pointers(kept)[found.ptr], *arrays, found.total)
