"""The benchmarks as PyG datasets."""

import os
from collections.abc import Callable
from typing import Any

from torch_geometric.data import HeteroData, InMemoryDataset

from torch_nary.data import SPLITS
from torch_nary.datasets.load import load
from torch_nary.errors import unknown

Transform = Callable[[HeteroData], Any]


class FactDataset(InMemoryDataset):
    """One split of a benchmark, as a dataset of one fact graph. All splits share their ids.

    It keeps no processed files: PyG unpickles those, and the text is quick to read.

    Args:
        source: A benchmark's name or a folder, as for :func:`load`.
        split: ``"train"``, ``"valid"`` (or ``"val"``) or ``"test"``.
        transform: Applied to the graph on every access.
        pre_transform: Applied to it once.
        **options: Arguments of :func:`load`.

    Attributes:
        kb: The split's facts, with their labels.
        num_entities: The number of entities in all splits.
        num_relations: The number of relations.
        num_roles: The number of roles.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        split: str = "train",
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        **options: Any,
    ) -> None:
        if (split := "valid" if split == "val" else split) not in SPLITS:
            raise unknown("split", split, SPLITS)
        super().__init__(None, transform, pre_transform)
        self.kb = kb = load(source, **options)[SPLITS.index(split)]
        self.num_entities, self.num_relations = kb.num_entities, kb.num_relations
        self.num_roles = kb.num_roles
        data = kb.to_hetero_data()
        self.data = data if pre_transform is None else pre_transform(data)
