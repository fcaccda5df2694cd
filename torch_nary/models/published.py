"""The models of Huang et al. with that paper's losses and settings, not the tuned ones."""

from dataclasses import replace
from typing import Any, NamedTuple

from torch_nary.nn import JointLoss, Loss, MarginLoss
from torch_nary.train import Settings


class Published(NamedTuple):
    """``options`` go to the model's builder."""

    options: dict[str, Any]
    loss: Loss
    settings: Settings


def _sgd(batch_size: int = 960, open_slots: str = "uniform") -> Settings:
    """Section 6.2 of Huang et al. Its rate is for a batch's summed loss, and ours for the mean."""
    return Settings(
        epochs=1000,
        lr=0.0015 * batch_size,
        schedule="constant",
        optimizer="sgd",
        batch_size=batch_size,
        open_slots=open_slots,
        negatives=1,
        shared_negatives=False,
        patience=100,
    )


def published() -> dict[str, Published]:
    """By model name. Where the paper gives no settings, a model takes those of its neighbours."""

    def grouped(dim: int, beta: float, margin: float, batch_size: int) -> Published:
        options = {"dim": dim, "beta": beta, "regularised": False}
        return Published(options, MarginLoss(margin, absolute=True), _sgd(batch_size))

    def triples(**options: Any) -> Published:
        return Published({"dim": 100} | options, MarginLoss(), _sgd(open_slots="bernoulli"))

    return {
        "gm-transh-zero": grouped(150, 0.01, 0.5, 960),
        "gm-transh-radius": grouped(250, 0.05, 1.0, 480),
        "gm-transh-cosine": grouped(200, 0.01, 1.0, 1920),
        "m-transh-id": grouped(100, 0.0, 1.0, 960),
        "m-transh": Published({"dim": 100, "regularised": False}, MarginLoss(1.0, True), _sgd()),
        "transe": triples(p=2),
        "transh": triples(),
        "transr": triples(),
        "ntn": triples(dim=50),
        "correlate": Published({}, JointLoss(), replace(_sgd(), open_slots="all", lr=1.0)),
    }
