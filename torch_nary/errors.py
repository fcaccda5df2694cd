"""The errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, label or setting is wrong. The message says which, and how to mend it."""


class DivergenceError(ArithmeticError):
    """A loss or a score is not a number."""


def unknown(kind: str, name: str, names: Iterable[str]) -> InputError:
    """The error for a ``name`` that is not among ``names``, with the nearest ones."""
    names = list(names)
    if nearest := get_close_matches(name, names):
        hint = f" Did you mean {' or '.join(map(repr, nearest))}?"
    else:
        hint = f" Choose from {', '.join(map(repr, names))}." if 0 < len(names) <= 20 else ""
    return InputError(f"Unknown {kind} {name!r}.{hint}")
