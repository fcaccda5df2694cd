"""``Model``: an encoder, a head and a loss, which are trained and saved together."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from torch import Tensor

from torch_nary.errors import InputError
from torch_nary.nn.configurable import ConfigurableModule
from torch_nary.nn.encoders import Encoder
from torch_nary.nn.heads.head import Head
from torch_nary.nn.losses import Loss, SoftmaxLoss

if TYPE_CHECKING:
    from torch_geometric.data import HeteroData


class Model(ConfigurableModule):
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
        for part, kind, needs in (
            (encoder, Encoder, "forward(data, hidden), which gives a vector per entity"),
            (head, Head, "query or score"),
        ):
            if not isinstance(part, kind):
                raise InputError(
                    f"{type(part).__name__} must subclass torch_nary.nn.{kind.__name__}, "
                    f"and define {needs}."
                )
        self.encoder, self.head = encoder, head
        self.loss = SoftmaxLoss() if loss is None else loss
        self.arguments["loss"] = self.loss
        self.history: list[dict[str, float]] = []

    @property
    def members(self) -> list["Model"]:
        """The models that are trained, one after another, to train this one."""
        return [self]

    def vectors(self, graph: "Callable[[], HeteroData]", hidden: Tensor | None = None) -> Tensor:
        """The encoder's output. ``graph`` is called if the encoder uses one, on any device."""
        device = next(self.parameters()).device
        data = graph().to(device) if self.encoder.uses_graph else None
        return self.encoder(data, None if hidden is None else hidden.to(device)).detach()
