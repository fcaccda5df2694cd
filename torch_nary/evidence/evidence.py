"""All that a model learns about evidence, and its use on top of the head's scores."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor
from torch.nn import Module

from torch_nary.data import KnowledgeBase, QueryBatch
from torch_nary.evaluate import Scorer
from torch_nary.evidence.graph.carriers import carrying_facts
from torch_nary.evidence.graph.evidence import GraphEvidence, GraphReranker
from torch_nary.evidence.graph.network import Blend, Network
from torch_nary.evidence.graph.scorers import Corrected, Popularity, WithNewEntities
from torch_nary.evidence.indexes import Indexes
from torch_nary.evidence.panel import Panel
from torch_nary.evidence.reasons import Reason
from torch_nary.evidence.reranker import under
from torch_nary.evidence.table.evidence import CellScorer, TableEvidence
from torch_nary.evidence.values.model import ValueModel, WithValues


@dataclass(frozen=True)
class Evidence:
    """What was learnt about evidence. It holds no facts, so it works with fewer or more of them.

    Attributes:
        panel: Further scorers, whose scores are added to the head's.
        counted: The patterns of a graph or the groupings of a table, with their reranker.
        network: Corrects what those give, as far as ``blend`` says.
        vector_free: For a graph's model with entity vectors, its evidence without them. It has
            the same patterns and network, and its own reranker and blend.
        uses_vectors: Whether the vectors proved to be of use. If not, ``vector_free`` answers.
        values: The experts on numbers, dates and text, if the facts have any.
    """

    panel: Panel
    counted: GraphEvidence | TableEvidence | None
    network: Network | None = None
    blend: Blend | None = None
    vector_free: "Evidence | None" = None
    uses_vectors: bool = True
    values: ValueModel | None = None

    @property
    def graph(self) -> GraphEvidence | None:
        """The patterns of facts, which a table has only if its rows are linked."""
        return self.counted.links if isinstance(self.counted, TableEvidence) else self.counted

    def scorer(self, model: Scorer | None, facts: Indexes) -> Scorer:
        """Log-probabilities, from the head's scores if there is a ``model``, and from ``facts``."""
        scorer = self._of_labels(model, facts)
        return WithValues(scorer, self.values, facts) if self.values else scorer

    def _of_labels(self, model: Scorer | None, facts: Indexes) -> Scorer:
        if self.vector_free and not self.uses_vectors:
            return self.vector_free.scorer(None, facts)
        scorer = self.before_network(model, facts)
        if self.vector_free and len(facts.new_entities):
            scorer = WithNewEntities(scorer, self.vector_free.before_network(None, facts), facts)
        return Corrected(scorer, *self._running, facts) if self._running else scorer

    def before_network(self, model: Scorer | None, facts: Indexes) -> Scorer:
        """The log-probabilities that the network corrects."""
        if isinstance(self.counted, TableEvidence):
            model = model and self.panel.scorer(model, facts)
            return CellScorer(self.counted, model, facts, values=self.values)
        model = self.panel.scorer(model, facts) if model else Popularity(facts)
        return self.counted.scorer(model, facts) if self.counted else model

    def reasons(
        self, facts: Indexes, queries: QueryBatch, answers: np.ndarray, most: int
    ) -> list[list[Reason]]:
        """The best reasons for each of ``answers``, ``[queries, k]``, in one list.

        An answer that nothing counted speaks for gets the facts that carried it in the network.
        """
        if self.vector_free and not self.uses_vectors:
            return self.vector_free.reasons(facts, queries, answers, most)
        found: list[list[Reason]] = [[] for _ in range(answers.size)]
        if self.counted:
            found = self.counted.reasons(facts, queries, answers, most)
        if self._running and len(bare := np.flatnonzero([not own for own in found])):
            asked = queries.select(bare // answers.shape[1])
            chains = carrying_facts(self._running[0], facts, asked, answers.ravel()[bare])
            for i, own in zip(bare, chains, strict=True):
                found[i] = own
        return found

    def state_dict(self) -> dict[str, Tensor]:
        """Everything, as tensors. A scorer's name is a key, even if it has no weights."""
        number, free = self.panel.weight.new_tensor, self.vector_free
        state = {f"scorer.{name}": number(i) for i, name in enumerate(self.panel.members)}
        state |= self.counted.state_dict() if self.counted else {}
        state |= (
            {f"values.{k}": v for k, v in self.values.state_dict().items()} if self.values else {}
        )
        state |= {} if self.uses_vectors else {"vectors_unused": number(1)}
        modules: dict[str, Module | None] = {
            "panel": self.panel,
            "network": self.network,
            "blend": self.blend,
        }
        if free and free.graph:
            modules |= {"free.reranker": free.graph.reranker, "free.blend": free.blend}
        for name, module in modules.items():
            state |= module.state_dict(prefix=f"{name}.") if module else {}
        return state

    @classmethod
    def from_state_dict(cls, state: dict[str, Tensor], train: KnowledgeBase) -> "Evidence":
        """The inverse of :meth:`state_dict`."""
        places = under("scorer.", state)
        panel = Panel(train, sorted(places, key=lambda name: float(places[name]))).eval()
        if places:
            panel.load_state_dict(under("panel.", state))

        def blend(prefix: str) -> Blend | None:
            if not (own := under(prefix, state)):
                return None
            (weights := Blend(0)).load_state_dict(own)
            return weights

        kind = TableEvidence if "table.scale" in state else GraphEvidence
        counted = kind.from_state_dict(state) if state.keys() & {"table.scale", "keys"} else None
        network = Network.from_state_dict(own) if (own := under("network.", state)) else None
        values = ValueModel.from_state_dict(own) if (own := under("values.", state)) else None
        evidence = cls(panel, counted, network, blend("blend."), values=values)
        if not (graph := evidence.graph) or not (own := under("free.reranker.", state)):
            return evidence
        graph = GraphEvidence(graph.patterns, GraphReranker.from_state_dict(own), 1.0)
        free = cls(Panel(train, ()), graph, network, blend("free.blend."))
        return replace(evidence, vector_free=free, uses_vectors="vectors_unused" not in state)

    @property
    def _running(self) -> tuple[Network, Blend] | None:
        network, blend = self.network, self.blend
        return (network, blend) if network and blend and blend.blend[0] else None
