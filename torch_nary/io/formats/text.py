"""A file's bytes as text."""

import codecs
import gzip
import io
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bs4 import UnicodeDammit

from torch_nary.errors import InputError, quoted


def unzipped(path: Path) -> Path:
    """The name without its ``.gz``."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if its name ends in ``.gz``."""
    if not path.exists() or path.is_dir():
        raise InputError(f"There is no file {path}.")
    data = path.read_bytes()
    try:
        data = data if unzipped(path) == path else gzip.decompress(data)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged, or not a gzip file: {error}") from None
    if not data:
        raise InputError(f"{path} is empty.")
    return data


@dataclass(frozen=True)
class Origin:
    """Where rows come from, for messages."""

    name: str

    def error(self, line: int, problem: str) -> InputError:
        """An error that says where the problem is."""
        return InputError(f"{self.name}, row {line}: {problem}.")


@dataclass(frozen=True)
class Text(Origin):
    """A decoded file, with ``\\n`` for line ends.

    Attributes:
        marked: Whether it had a byte-order mark, or was not UTF-8.
        newlines: The line ends that it had.
    """

    content: str
    encoding: str = "utf-8"
    marked: bool = False
    newlines: str | tuple[str, ...] | None = None

    @classmethod
    def read(cls, path: Path, encoding: str | None = None) -> Self:
        data = read_bytes(path)
        if encoding:
            try:
                content = data.decode(encoding).removeprefix("\ufeff")
            except (LookupError, UnicodeError) as error:
                raise InputError(f"{path} cannot be read as {encoding}: {error}") from None
        else:
            decoded = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
            content, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
            content = "\0" if content and decoded.contains_replacement_characters else content
        if "\0" in content:
            raise InputError(
                f"{path} is not text in UTF-8, UTF-16 or Windows-1252. "
                "If it is other text, give encoding= (--encoding)."
            )
        lines = io.IncrementalNewlineDecoder(None, True)
        content = lines.decode(content, final=True)
        marked = encoding != "utf-8" or data.startswith(codecs.BOM_UTF8)
        return cls(str(path), content, encoding, marked, lines.newlines)

    @property
    def notes(self) -> list[str]:
        """What a user should know about the decoding."""
        return [] if "utf" in self.encoding else [f"Decoded {self.name} as {self.encoding}."]

    def error(self, line: int, problem: str) -> InputError:
        """An error that shows the file, the line's number and its text."""
        text = self.content.split("\n", line)[line - 1]
        return InputError(f"{self.name}, line {line}: {problem}: {quoted(text)}")
