"""Facts as RDF 1.2, with their qualifiers as annotations."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from torch_nary.errors import InputError, unknown
from torch_nary.io.formats.text import unzipped
from torch_nary.io.rdf.terms import FORMATS, OWN, RDF, XSD, oxigraph
from torch_nary.io.write import write_bytes

_LITERAL = re.compile(
    r'"(.*)"(?:@([a-zA-Z]{1,8}(?:-[a-zA-Z0-9]{1,8})*)|\^\^(xsd:\w+|<\w+:[^\s<>"]+>))?', re.DOTALL
)
_SHOWN = ("evidence", "label", "query", "score", "rows")  # Columns of a result that are no slot.


def write_rdf(facts: pd.DataFrame, path: str | os.PathLike[str]) -> None:
    """Writes a frame of facts, as ``discover`` and ``to_frame`` give, as Turtle or N-Triples.

    A row with a ``subject`` and an ``object`` is a triple, which its other cells annotate, the
    ``probability`` too. Any other row is a blank node whose type is its ``relation``. A label that
    is no IRI and no literal becomes an IRI under ``urn:torch-nary:``.
    """
    rdf, path = oxigraph(), Path(path).expanduser()
    if (suffix := unzipped(path).suffix.lower()) not in FORMATS:
        raise unknown("RDF format", suffix, FORMATS)
    if "relation" not in facts:
        raise InputError(f"{path} can only hold facts, with a column named 'relation'.")
    rows = facts.drop(columns=list(_SHOWN if "probability" in facts else ()), errors="ignore")
    triples = (t for i, row in enumerate(rows.to_dict("records")) for t in _triples(rdf, row, i))
    write_bytes(path, rdf.serialize(triples, format=getattr(rdf.RdfFormat, FORMATS[suffix])))


def _triples(rdf: Any, row: dict[Any, Any], number: int) -> Iterator[Any]:
    row = {name: held for name, held in row.items() if isinstance(held, list) or not pd.isna(held)}
    node, relation = rdf.BlankNode(f"fact{number}"), _iri(rdf, row.pop("relation"))
    if all(isinstance(row.get(name), str) for name in ("subject", "object")):
        yield (
            main := rdf.Triple(
                _iri(rdf, row.pop("subject")), relation, _term(rdf, row.pop("object"))
            )
        )
        yield from [rdf.Triple(node, rdf.NamedNode(f"{RDF}reifies"), main)] * bool(row)
    else:
        yield rdf.Triple(node, rdf.NamedNode(f"{RDF}type"), relation)
    for name, held in row.items():
        for value in held if isinstance(held, list) else [held]:
            yield rdf.Triple(node, _iri(rdf, str(name)), _term(rdf, value))


def _term(rdf: Any, value: Any) -> Any:
    if not isinstance(value, str):
        return rdf.Literal(value)
    if not (found := _LITERAL.fullmatch(value)):
        return _iri(rdf, value)
    text, language, datatype = found.groups()
    datatype = datatype and _iri(rdf, datatype.strip("<>").replace("xsd:", XSD, 1))
    return rdf.Literal(text, datatype=datatype, language=language)


def _iri(rdf: Any, label: str) -> Any:
    with suppress(ValueError):
        return rdf.NamedNode(label)
    return rdf.NamedNode(OWN + quote(label, safe=""))
