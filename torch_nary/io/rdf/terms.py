"""RDF's formats and well-known names, and its terms as labels."""

from importlib import import_module
from pathlib import Path
from typing import Any

from torch_nary.errors import InputError

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
XSD = "http://www.w3.org/2001/XMLSchema#"
WIKIDATA = "http://www.wikidata.org/"
OWN = "urn:torch-nary:"
"""Stands before a name that is no IRI."""

FORMATS = {".nt": "N_TRIPLES", ".ttl": "TURTLE", ".nq": "N_QUADS", ".trig": "TRIG"}
PACKED = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
"""The module that unpacks each suffix."""


def inner_suffix(path: Path) -> str:
    """The suffix that names a file's format, beneath that of any packing."""
    return (path.with_suffix("") if path.suffix.lower() in PACKED else path).suffix.lower()


def oxigraph() -> Any:
    """The library that parses and writes RDF."""
    try:
        return import_module("pyoxigraph")
    except ImportError:
        raise InputError('RDF needs: pip install "torch-nary[rdf]".') from None


def literal(value: str, datatype: str = "", language: str | None = None) -> str:
    """A literal's label, such as ``"Oslo"``, ``"Oslo"@nb`` or ``"73.3"^^xsd:decimal``."""
    if language or datatype in ("", f"{XSD}string"):
        return f'"{value}"@{language}' if language else f'"{value}"'
    short = f"xsd:{datatype.removeprefix(XSD)}" if datatype.startswith(XSD) else f"<{datatype}>"
    return f'"{value}"^^{short}'
