"""A model together with the facts that its answers may draw on."""

from torch_nary.context.context import Context, Trained
from torch_nary.context.snapshot import HeldOut, Snapshot

__all__ = ["Context", "HeldOut", "Snapshot", "Trained"]
