"""How a model is trained."""

from dataclasses import dataclass

from torch_nary.errors import InputError, unknown

OPTIMIZERS = ("adam", "sgd")


@dataclass(frozen=True)
class Settings:
    """The trainer's settings.

    Attributes:
        epochs: The most passes over the training facts.
        lr: The peak learning rate. It is reached after 5% of the run, and falls to 0 at its end.
        optimizer: ``"adam"`` or ``"sgd"``.
        weight_decay: Shrinks all weights by this times the learning rate, in each step.
        batch_size: The most facts per step, with an encoder that does not use the graph.
        passes: The steps per epoch with an encoder that uses the graph, and the fewest otherwise.
        negatives: How many entities a query is contrasted with. ``None``: all of its type.
        hard_negatives: The largest share of them that is drawn from those seen in the open role.
        partial_queries: The share of the queries that lose a random part of their visible slots.
        bfloat16: Whether the head's matrix products use it, on hardware that is faster with it.
        patience: Training stops after this many validations in a row without a better MRR.
        time_budget: The seconds that training may take. The learning rate falls to fit them.
    """

    epochs: int = 50
    lr: float = 0.01
    optimizer: str = "adam"
    weight_decay: float = 0.0
    batch_size: int = 1024
    passes: int = 16
    negatives: int | None = 2048
    hard_negatives: float = 0.0
    partial_queries: float = 0.0
    bfloat16: bool = False
    patience: int = 8
    time_budget: float | None = None

    def __post_init__(self) -> None:
        for name in (
            "epochs",
            "lr",
            "batch_size",
            "passes",
            "negatives",
            "patience",
            "time_budget",
        ):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} must be above 0, not {value}.")
        if not 0 <= self.partial_queries <= 1:
            raise InputError(f"partial_queries must be from 0 to 1, not {self.partial_queries}.")
        if not 0 <= self.hard_negatives < 1:
            raise InputError(
                f"hard_negatives must be from 0 to below 1, not {self.hard_negatives}."
            )
        if self.optimizer not in OPTIMIZERS:
            raise unknown("optimizer", self.optimizer, OPTIMIZERS)
