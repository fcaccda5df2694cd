"""An encoder, a head and a loss."""

from torch import Tensor
from torch_geometric.data import HeteroData

from torch_nary.nn.encoders import Encoder
from torch_nary.nn.heads.head import Head
from torch_nary.nn.losses import Loss, SoftmaxLoss
from torch_nary.nn.part import Part


class Model(Part):
    """What ``fit`` trains and a ``Predictor`` saves.

    Args:
        encoder: Gives the entity vectors.
        head: Scores facts from them.
        loss: What training minimises. By default, softmax cross-entropy.

    Attributes:
        history: The figures of each epoch of its latest training.
    """

    def __init__(self, encoder: Encoder, head: Head, loss: Loss | None = None) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head
        self.loss = SoftmaxLoss() if loss is None else loss
        self.arguments["loss"] = self.loss
        self.history: list[dict[str, float]] = []

    @property
    def members(self) -> list["Model"]:
        """The models that are trained, one after another, to train this one."""
        return [self]

    def vectors(self, data: HeteroData, hidden: Tensor | None = None) -> Tensor:
        """The encoder's output, for a graph and hidden facts that may be on another device."""
        device = next(self.parameters()).device
        return self.encoder(data.to(device), None if hidden is None else hidden.to(device)).detach()
