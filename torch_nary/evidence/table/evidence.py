"""The evidence of a table: group-by counts, and the network that reranks with them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from torch_nary.data import QueryBatch
from torch_nary.evaluate import Scorer
from torch_nary.evidence.graph.evidence import GraphEvidence
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.reasons import Claim, Reason, Slots, counted, pattern_reasons
from torch_nary.evidence.reranker import Example
from torch_nary.evidence.table.cell_lists import (
    OTHERS,
    ROWS,
    UNSEEN,
    CellLists,
    cell_lists,
    plain_chances,
)
from torch_nary.evidence.table.groupings import GROUPINGS, Groupings
from torch_nary.evidence.table.reranker import CellReranker
from torch_nary.evidence.values.model import ValueModel
from torch_nary.evidence.values.reasons import nearest_with_label
from torch_nary.loader import query_batches
from torch_nary.ops import checked

_SCORES = 1 << 21  # The most that are listed at a time.


@dataclass(frozen=True)
class TableEvidence:
    """What was learnt about a table's columns.

    Attributes:
        groupings: What each column's rows are grouped by.
        reranker: Weighs the groups against the model.
        scale: The factor of the head's scores whose softmax the reranker was fitted on.
        partial: Whether the model takes queries that lack slots.
        links: Where rows are linked through their values, the evidence of that graph.
    """

    groupings: Groupings
    reranker: CellReranker
    scale: float
    partial: bool
    links: GraphEvidence | None

    @torch.no_grad()
    def reasons(
        self, facts: Indexes, queries: QueryBatch, answers: np.ndarray, most: int
    ) -> list[list[Reason]]:
        """For each of ``answers``, ``[queries, k]``, the groups that speak most for it."""
        asked = queries.select(np.arange(len(queries)).repeat(answers.shape[1]))
        arrays = (asked.relation, asked.open_role, answers.ravel())
        heads: list[tuple[int, int, int]] = list(zip(*(a.tolist() for a in arrays), strict=True))
        claims: list[list[Claim]] = [[] for _ in heads]
        best = np.zeros(len(heads))
        for part, _ in query_batches(asked):
            batch = asked.select(part)
            share, trust = self._support(facts, batch, answers.ravel()[part])
            best[part] = share.max(1)
            for i, slots in self._conditions(facts.rows.column, batch, share * trust, most):
                claims[part[i]].append(Claim(*heads[int(part[i])], slots))
        found = counted(facts.lookup, claims)
        if self.links:  # A link comes first if it is far more often right than the best group.
            least = 2 * best.reshape(answers.shape)
            linked = pattern_reasons(
                facts, self.links.patterns, queries, answers, most, least=least
            )
            found = [
                [*one, *(r for r in two if r not in one)][:most]
                for one, two in zip(linked, found, strict=True)
            ]
        if asked.vocabulary.measured.any():
            for own, near, rival in zip(
                found, nearest_with_label(facts, asked, answers.ravel()), best, strict=True
            ):
                if near:
                    own.insert(0 if near.right / (near.cases + 2) > rival else len(own), near)
                    del own[most:]
        # An answer with none of these rests on how common it is.
        plain = [[] if own else [Claim(*head, ())] for head, own in zip(heads, found, strict=True)]
        return [
            own or other for own, other in zip(found, counted(facts.lookup, plain), strict=True)
        ]

    def _conditions(
        self, column: np.ndarray, queries: QueryBatch, support: np.ndarray, most: int
    ) -> Iterator[tuple[int, Slots]]:
        """A query's index, and the visible slots that make up one of its ``most`` best groups."""
        pairs = list(zip(queries.role.tolist(), queries.entity.tolist(), strict=True))
        columns, ptr = column.tolist(), queries.ptr.tolist()
        for i, order in enumerate((-support).argsort(1, kind="stable")[:, :most].tolist()):
            visible = sorted(pairs[ptr[i] : ptr[i + 1]])
            groupings = self.groupings.columns[column[queries.open_role[i]]]
            for g in (g for g in order if support[i, g] > 0):
                used = groupings[g].tolist() if g < GROUPINGS else columns
                yield i, tuple(slot for slot in visible if columns[slot[0]] in used)

    def _support(
        self, facts: Indexes, queries: QueryBatch, answer: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """``[queries, groups]``: each group's smoothed share of the answer, and the trust in it."""
        vocabulary = queries.vocabulary
        chosen = torch.zeros(len(queries), len(vocabulary.candidates[queries.type[0]]))
        chosen[np.arange(len(queries)), vocabulary.column[answer]] = 1  # So that it is listed.
        lists, _ = cell_lists(facts.rows, self.groupings, queries, [chosen])
        gate, alpha, _ = self.reranker.weigh_groups(lists)
        listed = lists.column == torch.from_numpy(vocabulary.column[answer])[:, None]
        share = (lists.features[:, :OTHERS] * listed[..., None]).sum(1)
        rows = lists.groups[..., ROWS]
        share *= rows / (rows + alpha.clamp(min=2))  # A reader is not won over by a row or two.
        return share.numpy(), gate.clamp(min=0.01).pow(0.125).numpy()

    def state_dict(self) -> dict[str, Tensor]:
        """Everything, as tensors."""
        arrays = self.groupings._asdict() | {
            "scale": np.float64(self.scale),
            "partial": self.partial,
        }
        state = {f"table.{name}": torch.tensor(array) for name, array in arrays.items()}
        state |= self.reranker.state_dict(prefix="table.reranker.")
        return state | (self.links.state_dict() if self.links else {})

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor]) -> "TableEvidence":
        """The inverse of :meth:`state_dict`."""
        groupings = Groupings(*(state[f"table.{name}"].numpy() for name in Groupings._fields))
        links = GraphEvidence.from_state_dict(state) if "keys" in state else None
        models = len(state["table.reranker.shared.power"])
        reranker = CellReranker(groupings, models, torch.Generator())
        reranker.load_state_dict({k: state[f"table.reranker.{k}"] for k in reranker.state_dict()})
        numbers = state["table.scale"].item(), bool(state["table.partial"])
        return cls(groupings, reranker, *numbers, links)


class CellScorer(Scorer):
    """The log-probability that a new row has each value. What they leave is for a new value.

    It reranks the opinions of a ``model`` and of the experts on ``values`` with the rows of
    ``facts``. With neither, the counts decide alone. ``walked`` are the facts that the links and
    the experts may use, if the model has not learnt all of the rows.
    """

    def __init__(
        self,
        evidence: TableEvidence,
        model: Scorer | None,
        facts: Indexes,
        walked: Indexes | None = None,
        values: ValueModel | None = None,
    ) -> None:
        self._evidence, self._model, self.vocabulary = evidence, model, facts.kb.vocabulary
        self.facts, self._walked, self._values = facts, walked or facts, values

    @torch.no_grad()
    def scores(self, queries: QueryBatch, left_out: np.ndarray | None = None) -> Tensor:
        lists, weight = self._lists(
            queries, np.zeros(len(queries)) if left_out is None else left_out
        )
        chances = self._evidence.reranker(lists)
        # However sure the examples were, the next row may have a new value.
        roles, role = np.unique(queries.open_role, return_inverse=True)
        seen = torch.tensor([self.facts.rows.frequencies(r).count.sum() for r in roles])[role]
        room = (1 / (seen + 2)).float()
        new = chances[:, UNSEEN].exp().maximum(room)
        chances = chances[:, :UNSEEN].log_softmax(1) + (-new).clamp_(min=1e-6 - 1).log1p_()[:, None]
        scores = weight.div_(weight.sum(1, True).clamp_(min=1e-30)).log_().add_(chances[:, OTHERS:])
        row, place = (lists.column >= 0).nonzero(as_tuple=True)
        return scores.index_put_((row, lists.column[row, place]), chances[row, place])

    @torch.no_grad()
    def example(self, queries: QueryBatch, left_out: np.ndarray) -> Example:
        """The lists of queries with answers, from the facts without the weight ``left_out``."""
        lists, weight = self._lists(queries, left_out / self.facts.kb.row_weight)
        answer = torch.from_numpy(self.vocabulary.column[queries.answer])
        lists, place = Example.of(lists, answer)
        unseen = (place == OTHERS) & (weight.gather(1, answer[:, None])[:, 0] == 0)
        return Example(lists, place.masked_fill(unseen, UNSEEN))

    def _lists(self, queries: QueryBatch, left_out: np.ndarray) -> tuple[CellLists, Tensor]:
        evidence, rows = self._evidence, self.facts.rows
        unseen = rows.degree[queries.entity] <= left_out[queries.query] * (1 + 1e-9)
        known = queries.without_unseen(unseen)
        if self._model is None:
            scores = torch.empty(len(known), len(self.vocabulary.candidates[known.type[0]]))
        else:
            shown = queries.without_unseen(unseen & ~self.vocabulary.measured[queries.role])
            scores = checked(self._model.scores(shown if evidence.partial else queries))
            scores = scores.to("cpu", torch.float32)
        # The model is quickest on many queries at once. The rest makes copies of their scores.
        parts, step = [], _SCORES // scores.size(1) + 1
        for start in range(0, len(known), step):
            part = slice(start, start + step)
            some = known.select(part) if step < len(known) else known
            chances = self._chances(some, scores[part]) if self._model else []
            if self._values:
                prior, _ = plain_chances(self._walked.rows, some, np.zeros(len(some)))
                chances += self._values.chances(self._walked, queries.select(part), prior + 1e-9)
            lists, scores[part] = cell_lists(
                rows, evidence.groupings, some, chances, left_out[part]
            )
            parts.append(lists)
        return CellLists(*map(torch.cat, zip(*parts, strict=True))) if parts[1:] else lists, scores

    def _chances(self, queries: QueryBatch, scores: Tensor) -> list[Tensor]:
        """The probabilities under the model, and under the links if there are any."""
        plain = (self._evidence.scale * scores).log_softmax(1).clamp_(min=-50).exp_()
        if not (links := self._evidence.links):
            return [plain]
        # Links know only of new facts, so the known answers keep the model's probability.
        index = self._walked.graph
        query, answer = index.known.all(queries)
        at = torch.from_numpy(query), torch.from_numpy(self.vocabulary.column[answer])
        new = plain.index_put(at, plain.new_zeros(())).sum(1, True)
        linked = links.rescore(index, queries, scores).exp_().mul_(new)
        return [plain, linked.index_put_(at, plain[at])]
