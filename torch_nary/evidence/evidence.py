"""All that a model learns about evidence, and its use on top of the head's scores."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.evaluate import Scorer
from torch_nary.evidence.graph.evidence import GraphEvidence
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.panel import Panel
from torch_nary.evidence.reasons import Reason
from torch_nary.evidence.table.evidence import TableEvidence


@dataclass(frozen=True)
class Evidence:
    """What was learnt about evidence. It holds no facts, so it works with fewer or more of them.

    Attributes:
        panel: Further scorers, whose scores are added to the head's.
        counted: The patterns of a graph or the groupings of a table, with their reranker.
    """

    panel: Panel
    counted: GraphEvidence | TableEvidence

    @property
    def graph(self) -> GraphEvidence | None:
        """The patterns of facts, which a table has only if its rows are linked."""
        return self.counted if isinstance(self.counted, GraphEvidence) else self.counted.links

    def scorer(self, model: Scorer, facts: Indexes) -> Scorer:
        """Log-probabilities, from the head's scores and from ``facts``."""
        return self.counted.scorer(self.panel.scorer(model, facts), facts)

    def reasons(
        self, facts: Indexes, queries: QueryBatch, answers: np.ndarray, most: int
    ) -> list[list[Reason]]:
        """The best reasons for each of ``answers``, ``[queries, k]``, in one list."""
        return self.counted.reasons(facts, queries, answers, most)

    def state_dict(self) -> dict[str, Tensor]:
        """Everything, as tensors. A scorer's name is a key, even if it has no weights."""
        names = {
            f"scorer.{name}": self.panel.weight.new_tensor(i)
            for i, name in enumerate(self.panel.members)
        }
        return self.counted.state_dict() | self.panel.state_dict(prefix="panel.") | names

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor], train: KnowledgeBase) -> "Evidence":
        """The inverse of :meth:`state_dict`."""
        keys = sorted(
            (key for key in state if key.startswith("scorer.")), key=lambda key: float(state[key])
        )
        panel = Panel(train, [key.removeprefix("scorer.") for key in keys]).eval()
        if keys:
            panel.load_state_dict({key: state[f"panel.{key}"] for key in panel.state_dict()})
        kind = TableEvidence if "table.scale" in state else GraphEvidence
        return cls(panel, kind.from_state_dict(state))
