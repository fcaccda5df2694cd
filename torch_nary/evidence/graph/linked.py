"""Whether a query's answer already shares a fact with one of its visible entities."""

import numpy as np

from torch_nary.data import QueryBatch
from torch_nary.evidence.graph.fact_index import FactIndex, WalkGraph, WalkQueries
from torch_nary.ops import cpu

_FACTS = 2048  # The most that are read of one entity.


def answer_is_linked(
    index: FactIndex, queries: QueryBatch, leave_one_out: bool = False
) -> np.ndarray:
    """A mask of the queries for which it does. An answer is not linked with itself."""
    return _linked(index.graph, index.queries(queries, leave_one_out))


@cpu.kernel()
def _linked(graph: WalkGraph, queries: WalkQueries) -> np.ndarray:
    linked, slots, degree = (
        np.zeros(len(queries.answer), np.bool_),
        graph.slots,
        np.diff(graph.start),
    )
    for q, answer in enumerate(queries.answer):
        for given in queries.entity[queries.ptr[q] : queries.ptr[q + 1]]:
            rare, common = (given, answer) if degree[given] < degree[answer] else (answer, given)
            for i in range(min(degree[rare], _FACTS) * (given != answer)):
                entry = graph.by_entity[graph.start[rare] + i]
                low = entry - slots[entry].place
                for s in range(low, low + slots[entry].arity):
                    linked[q] |= slots[s].entity == common and low != queries.hidden[q]
    return linked
