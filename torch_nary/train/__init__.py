"""The one training loop."""

from torch_nary.train.callbacks import Callback, Callbacks, TensorBoard
from torch_nary.train.progress import ProgressBar
from torch_nary.train.run import Run
from torch_nary.train.settings import Settings
from torch_nary.train.trainer import run_to_end, train, train_members

__all__ = [
    "Callback",
    "Callbacks",
    "ProgressBar",
    "Run",
    "Settings",
    "TensorBoard",
    "run_to_end",
    "train",
    "train_members",
]
