"""Names that a package imports on first use. PyTorch takes a second to load, and PyG two more."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def late_names(package: str, homes: dict[str, str]) -> Callable[[str], Any]:
    """A module's ``__getattr__``, from each name's submodule. A submodule's is the empty string."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f"{package}.{homes[name] or name}")
        return getattr(module, name) if homes[name] else module

    return find
