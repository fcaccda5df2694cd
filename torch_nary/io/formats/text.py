"""Reading a file's bytes, unpacking and decoding them, and naming a place in it."""

import gzip
import io
import math
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from charset_normalizer import from_bytes

from torch_nary.data.limits import check_unpacked, unpacked_limit
from torch_nary.errors import InputError, quoted

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # By preference. 16 and 32 need a mark.
_PIECE = 1 << 22


def unzipped(path: Path) -> Path:
    """The name without its ``.gz``."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in ``.gz``."""
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {path}.")
    data = path.read_bytes()
    if unzipped(path) != path:
        limit, unpacked = unpacked_limit(len(data)), io.BytesIO()
        try:
            with gzip.open(io.BytesIO(data)) as file:
                while unpacked.tell() <= limit and (piece := file.read(_PIECE)):
                    unpacked.write(piece)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is damaged, or not a gzip file: {error}") from None
        check_unpacked(str(path), len(data), unpacked.tell(), "Unpack it first.")
        data = unpacked.getvalue()
    if not data:
        raise InputError(f"{path} is empty.")
    return data


@dataclass(frozen=True)
class Origin:
    """The name of the file, sheet or DataFrame that rows come from, for messages."""

    name: str

    def error(self, line: int, problem: str) -> InputError:
        """An error that says where the problem is."""
        return InputError(f"{self.name}, row {line}: {problem}.")


@dataclass(frozen=True)
class Text(Origin):
    """A decoded file, with ``\\n`` for line ends.

    Attributes:
        marked: Whether it had a byte-order mark, or was not UTF-8.
        newlines: Its line end, or each of them in turn if they differ.
        notes: What a user should know about the decoding.
    """

    content: str
    marked: bool = False
    newlines: tuple[str, ...] = ("\n",)
    notes: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path, encoding: str | None = None) -> Self:
        data, notes = read_bytes(path), []
        if encoding:
            try:
                saved = data.decode(encoding)
            except (LookupError, UnicodeError) as error:
                raise InputError(f"{path} cannot be read as {encoding}: {error}") from None
        else:
            # Only validity counts: a table of codes and numbers looks like no language, and a cell
            # that says `charset=windows-1252` does not speak of this file.
            valid = from_bytes(
                data, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
            )
            best = min(valid, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
            saved = "\0" if best is None else str(best)
            if best and best.encoding == "cp1252" and not data.isascii():
                notes.append(f"Decoded {path} as cp1252. For another, give encoding= (--encoding).")
        if "\0" in saved:
            raise InputError(
                f"{path} is not text in UTF-8, UTF-16 or Windows-1252. "
                "If it is other text, give encoding= (--encoding)."
            )
        saved, lines = saved.removeprefix("\ufeff"), io.IncrementalNewlineDecoder(None, True)
        content = lines.decode(saved, final=True)
        ends = lines.newlines or "\n"
        newlines = (ends,) if isinstance(ends, str) else tuple(re.findall(r"\r\n?|\n", saved))
        marked = saved.encode(errors="replace") != data
        return cls(str(path), content, marked, newlines, tuple(notes))

    def error(self, line: int, problem: str) -> InputError:
        """An error that shows the file, the line's number and its text."""
        text = self.content.split("\n", line)[line - 1]
        return InputError(f"{self.name}, line {line}: {problem}: {quoted(text)}")
