"""The examples that a table's reranker is fitted on: its own cells, asked for in turn."""

import numpy as np
import torch

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.data.keys import slot_keys
from torch_nary.evidence.reranker import Example, in_time
from torch_nary.evidence.table.cell_lists import ROWS, CellLists
from torch_nary.evidence.table.evidence import CellScorer
from torch_nary.loader.epochs import epoch_order
from torch_nary.train import Settings

_AGAIN = 0.15  # Questions about a known row for each about a new one,
_RARE = 0.03  # where fewer new rows than this match a known one.
_VISIBLE = 2_000_000  # About the most visible slots in a table's examples.


def cell_examples(
    scorer: CellScorer,
    rows: KnowledgeBase,
    partial: float,
    limit: int,
    rng: np.random.Generator,
    seconds: float | None,
    leave_one_out: bool = False,
) -> list[Example]:
    """Lists for the cells of ``rows``, which with ``leave_one_out`` are among the scorer's facts.

    With ``partial`` above 0, there are that many copies per query, or more if ``limit`` has room.
    A copy loses whole cells, each at a random rate.
    """
    if not (listed := ~scorer.facts.continuous[rows.role]).any():
        return []
    limit = min(limit, int(_VISIBLE / rows.arity.mean()))
    slots = rng.permutation(rows.slots_of(epoch_order(rows, rng)[:limit]))
    if not len(slots := slots[listed[slots]]):
        return []
    whole = QueryBatch.of_slots(rows, slots[: max(int(limit / (1 + partial)), 1)])
    some = whole.select(
        rng.integers(len(whole), size=min(limit - len(whole), 2 * len(whole)) if partial else 0)
    )
    draw = slot_keys(some.role, some.query + rng.integers(1 << 30)) / 2.0**64
    queries = whole.joined(some.keeping(draw >= rng.random(len(some))[some.query]))
    unit = rows.count / rows.whole_rows * leave_one_out
    queries = queries.select(rng.permutation(len(queries)))
    return in_time(lambda batch: scorer.example(batch, unit[batch.fact]), queries, seconds, 8192)


def asked_again(
    scorer: CellScorer,
    rows: KnowledgeBase,
    partial: float,
    new: list[Example],
    rng: np.random.Generator,
) -> list[Example]:
    """A few examples beside the ``new`` ones, of ``rows`` that stay among the scorer's facts.

    A question may be about a known row, which no left-out row shows. Where a new row hardly ever
    matches another in all its given cells, that is the likelier reason for a match.
    """
    count = int(_AGAIN * sum(len(example.answer) for example in new))
    if not count:
        return []

    def kind(lists: CellLists) -> torch.Tensor:
        """The column that is asked for, and how many others are not given."""
        return 4 * lists.target + lists.query[:, 1].clamp(max=3).long()

    kinds = torch.cat([kind(example.lists) for example in new])
    matched = torch.cat([example.lists.groups[:, -1, ROWS] > 0 for example in new])
    share = kinds.bincount(matched.float()) / kinds.bincount()
    if not len(rare := (share < _RARE).nonzero()):
        return []
    again = Example.joined(cell_examples(scorer, rows, partial, count, rng, None))
    return [again.select(torch.isin(kind(again.lists), rare))]


def cell_settings(examples: list[Example]) -> Settings:
    count = sum(len(example.answer) for example in examples)
    return Settings(steps=int(np.clip(count // 60, 80, 600)), lr=0.03, batch_size=256)
