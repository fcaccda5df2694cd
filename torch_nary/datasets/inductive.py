"""Benchmarks of new graphs: a model is fitted on one graph, and asked about another's entities."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from torch_nary.data import SHARED, KnowledgeBase, share_vocabulary
from torch_nary.datasets.catalog import INDUCTIVE
from torch_nary.errors import unknown
from torch_nary.io import read


class InductiveSplit(NamedTuple):
    """Two graphs, each on a vocabulary of its own, and the protocol of their papers.

    Attributes:
        train: The graph to fit on.
        valid: Held-out facts of that graph. May be empty.
        graph: The facts that questions about the new entities may draw on.
        new_valid: Held-out facts of the new graph, to tune on.
        test: Its other held-out facts.
        ranked: The facts that published figures rank.
        also_true: Further facts, whose answers are left out, and whose entities compete.
        among: The labels of the candidates, if not all entities are.
        protocol: All that, in words.
    """

    train: KnowledgeBase
    valid: KnowledgeBase
    graph: KnowledgeBase
    new_valid: KnowledgeBase
    test: KnowledgeBase
    ranked: KnowledgeBase
    also_true: tuple[KnowledgeBase, ...]
    among: tuple[str, ...] | None
    protocol: str

    def ranks(self, predictor: Any) -> np.ndarray:
        """The ranks that the protocol counts, from a predictor fitted or put on ``graph``."""
        metrics = predictor.evaluate(self.ranked, also_true=self.also_true, among=self.among)
        return metrics.ranks[self.ranked.vocabulary.role_relation[self.ranked.role] != SHARED]


def load_inductive(name: str, with_train: bool | None = None) -> InductiveSplit:
    """A benchmark of new graphs, by name.

    Args:
        name: One of ``INDUCTIVE``.
        with_train: Whether the new graph has the training facts too. By default, as in its papers.
    """
    from torch_nary.datasets.download import locate

    if (name := str(name).lower()) not in INDUCTIVE:
        raise unknown("inductive benchmark", name, INDUCTIVE)
    benchmark = INDUCTIVE[name]
    with_train = benchmark.only_new if with_train is None else with_train
    parts = {}
    for file in locate(name):
        kb = read(file, layout=benchmark.layout, deduplicate=False, kinds={"*": "label"})
        parts[file.stem] = kb.with_vocabulary(replace(kb.vocabulary, benchmark=True))
    train, valid = share_vocabulary(
        parts["train"], parts.get("valid", parts["train"].select(slice(0)))
    )
    shown = [parts["msg"], *[train] * with_train]
    *shown, new_valid, test = share_vocabulary(*shown, parts["new-valid"], parts["test"])
    graph, among = shown[0].joined(*shown[1:]), None
    if benchmark.only_new:
        among = tuple(sorted(set(graph.vocabulary.entities) - set(train.vocabulary.entities)))
    ranked = new_valid.joined(test) if benchmark.ranks_valid else test
    also_true = (new_valid, test, *[train] * benchmark.all_compete)
    protocol = "filtered, {} of {}, among {} entities, on msg.txt{}".format(
        "every position" if benchmark.layout == "tuples" else "subjects and objects",
        "new-valid.txt and test.txt" if benchmark.ranks_valid else "test.txt",
        "both graphs'" if benchmark.all_compete else "the new",
        " and train.txt" * with_train,
    )
    return InductiveSplit(train, valid, graph, new_valid, test, ranked, also_true, among, protocol)
