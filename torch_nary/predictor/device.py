"""Checking the device that a user names."""

import torch

from torch_nary.errors import InputError


def resolve_device(name: str | torch.device) -> torch.device:
    """The device, or an error if PyTorch cannot compute on it here."""
    try:
        return torch.zeros(1, device=name).device
    except (AssertionError, RuntimeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"The device {str(name)!r} cannot be used: {reason}") from None
