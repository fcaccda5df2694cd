"""The errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, label or setting is wrong. The message says which, and how to mend it."""


class DivergenceError(ArithmeticError):
    """A loss or a score is not a number."""


def quoted(text: str, length: int = 200) -> str:
    """Text for a message: in quotes, with control characters spelt out, and cut if it is long."""
    return repr(text if len(text) <= length else text[:length] + "...")


def printable(text: str) -> str:
    """The text with control characters spelt out, so that a label cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def unknown(kind: str, name: str, names: Iterable[str]) -> InputError:
    """The error for a ``name`` that is not among ``names``, with the nearest ones in any case."""
    spelt = {other.casefold(): other for other in names}
    if nearest := get_close_matches(name.casefold(), spelt):
        hint = f" Did you mean {' or '.join(quoted(spelt[other]) for other in nearest)}?"
    elif 0 < len(spelt) <= 20:
        hint = f" Choose from {', '.join(map(quoted, spelt.values()))}."
    else:
        hint = ""
    return InputError(f"Unknown {kind} {quoted(name)}.{hint}")
