"""The one training loop."""

from torch_nary.train.progress import ProgressBar
from torch_nary.train.schedule import Schedule
from torch_nary.train.settings import Settings
from torch_nary.train.trainer import train, train_members

__all__ = ["ProgressBar", "Schedule", "Settings", "train", "train_members"]
