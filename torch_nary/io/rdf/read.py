"""Reading a file of RDF or a dump of Wikidata, as a stream."""

import io
from dataclasses import replace
from functools import cache
from importlib import import_module
from lzma import LZMAError
from pathlib import Path
from typing import Any
from urllib.parse import unquote
from zlib import error as zlib_error

from torch_nary.data import KnowledgeBase
from torch_nary.data.limits import check_unpacked
from torch_nary.errors import InputError
from torch_nary.io.layouts.lines import read_lines
from torch_nary.io.rdf.statements import Statements
from torch_nary.io.rdf.terms import FORMATS, OWN, PACKED, RDF, inner_suffix, literal, oxigraph
from torch_nary.io.rdf.wikidata import is_dump, read_dump

_DAMAGE = (OSError, EOFError, LZMAError, zlib_error)


class _Unpacked(io.RawIOBase):
    """A file's bytes, which refuses to unpack beyond the limit."""

    def __init__(self, path: Path) -> None:
        module, self._path, self._size = (
            PACKED.get(path.suffix.lower(), "io"),
            path,
            path.stat().st_size,
        )
        self._file, self._read = import_module(module).open(path, "rb"), 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._read += (count := self._file.readinto(buffer))
        check_unpacked(str(self._path), self._size, self._read, "Unpack it first.")
        return int(count)

    def close(self) -> None:
        super().close()
        if hasattr(self, "_file"):
            self._file.close()


def read_rdf(path: Path) -> KnowledgeBase | None:
    """The statements of a file whose name says RDF, or whose JSON is Wikidata's; or else none."""
    if (suffix := inner_suffix(path)) not in (*FORMATS, ".json", ".jsonl", ".ndjson"):
        return None
    found = Statements()
    try:
        with io.BufferedReader(_Unpacked(path), 1 << 16) as file:
            if suffix in FORMATS:
                _parse(file, path, found)
            elif is_dump(file.peek(4096)):
                read_dump(file, str(path), found)
            else:
                return None
    except SyntaxError as error:
        raise InputError(f"{path} is not valid RDF: {error}") from None
    except _DAMAGE as error:
        if suffix not in FORMATS:
            return None  # The reader of JSON says what is wrong.
        raise InputError(f"Could not read {path}: {error}") from None
    from torch_nary.io.formats.frames import read_array

    if not (lines := list(found)):
        raise InputError(f"{path} has no statements.")
    kb = read_lines(read_array(lines), "statements", None)
    schema = replace(kb.vocabulary.schema, labels=found.labels)
    notes = [f"Skipped in {path}, as prose, identifiers or bookkeeping: {found.skipped:,}."]
    kb = kb.with_vocabulary(replace(kb.vocabulary, schema=schema))
    return replace(kb, notes=tuple(notes * bool(found.skipped)))


def _parse(file: Any, path: Path, found: Statements) -> None:
    rdf, blanks = oxigraph(), dict[str, str]()

    @cache
    def label(term: Any) -> str:
        if isinstance(term, rdf.Literal):
            return literal(term.value, term.datatype.value, term.language)
        if isinstance(term, rdf.BlankNode):  # Its name is random, and holds only in its file.
            return blanks.setdefault(term.value, f"_:{path.name}-{len(blanks)}")
        return unquote(term.value[len(OWN) :]) if term.value.startswith(OWN) else str(term.value)

    if file.peek(3).startswith(b"\xef\xbb\xbf"):
        file.read(3)
    # Turtle includes N-Triples, and also reads the `<< s p o >>` that RDF-star allowed there.
    name = FORMATS[inner_suffix(path)].replace("N_TRIPLES", "TURTLE")
    for subject, predicate, value, graph in rdf.parse(
        file, getattr(rdf.RdfFormat, name), base_iri="file:///"
    ):
        if not isinstance(value, rdf.Triple):
            named = "" if isinstance(graph, rdf.DefaultGraph) else label(graph)
            found.add(label(subject), label(predicate), label(value), named)
        elif predicate.value == f"{RDF}reifies" and not isinstance(value.object, rdf.Triple):
            found.reify(
                label(subject), (label(value.subject), label(value.predicate), label(value.object))
            )
        else:
            found.skipped += 1
