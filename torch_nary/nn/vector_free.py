"""The ``Model`` of a predictor that has no entity vectors, and answers from its evidence alone."""

from typing import TYPE_CHECKING

from torch import Tensor

from torch_nary.errors import InputError
from torch_nary.nn.encoders import Encoder
from torch_nary.nn.heads.head import Head
from torch_nary.nn.model import Model

if TYPE_CHECKING:
    from collections.abc import Callable

    from torch_geometric.data import HeteroData


class VectorFree(Model):
    """It has no weights and no members to train."""

    def __init__(self) -> None:
        super().__init__(Encoder(), Head())
        self.arguments, self.head.accepts_partial = {}, True

    @property
    def members(self) -> list[Model]:
        return []

    def vectors(self, graph: "Callable[[], HeteroData]", hidden: Tensor | None = None) -> Tensor:
        raise InputError(
            "This needs entity vectors, which this model lacks. Fit the default model on its facts."
        )
