"""Checking the device that a user names."""

import torch

from torch_nary.errors import InputError
from torch_nary.ops import Shard
from torch_nary.ops.shard import check_device


def resolve_device(name: str | torch.device) -> torch.device:
    """The device, or an error if PyTorch cannot compute on it here."""
    Shard.current()  # Under torchrun, this makes "cuda" the process's own GPU.
    try:
        check_device(torch.device(name))
        return torch.zeros(1, device=name).device
    except (AssertionError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The device {str(name)!r} cannot be used: {reason}") from None
