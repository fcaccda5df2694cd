"""The one training loop."""

from torch_nary.train.settings import Settings
from torch_nary.train.trainer import train

__all__ = ["Settings", "train"]
