"""The entities of Wikidata's JSON dumps, as the triples that its RDF would have."""

import json
import re
from collections.abc import Iterable
from typing import Any

from torch_nary.errors import InputError
from torch_nary.io.rdf.statements import Statements
from torch_nary.io.rdf.terms import WIKIDATA, XSD, literal

_START = re.compile(rb'\W*\{(?=[^\n]*"type": ?"(item|property)")[^\n]*"id": ?"[QP]\d+"')


def is_dump(start: bytes) -> bool:
    """Whether a file that starts so has an entity of Wikidata in each line."""
    return bool(_START.match(start))


def read_dump(lines: Iterable[bytes], name: str, found: Statements) -> None:
    """Adds the statements whose values are entities, quantities or dates, and not deprecated."""
    for number, line in enumerate(lines, 1):
        try:
            if line := line.removeprefix(b"\xef\xbb\xbf").strip(b"[], \t\r\n"):
                _add_entity(json.loads(line), found)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"Line {number} of {name} is no entity of Wikidata: {error!r}"
            ) from None


def _add_entity(entity: dict[str, Any], found: Statements) -> None:
    subject, labels = f"{WIKIDATA}entity/{entity['id']}", entity.get("labels") or {}
    if label := labels.get("en") or labels.get("mul") or next(iter(labels.values()), None):
        found.labels[subject] = label["value"]
    for name, claims in (entity.get("claims") or {}).items():
        for i, claim in enumerate(claims):
            if claim.get("rank") == "deprecated" or not (value := _value(claim["mainsnak"])):
                found.skipped += 1
                continue
            found.reify(
                node := f"{subject}-{name}-{i}", (subject, f"{WIKIDATA}prop/direct/{name}", value)
            )
            for qualifier, snaks in claim.get("qualifiers", {}).items():
                for value in filter(None, map(_value, snaks)):
                    found.add(node, f"{WIKIDATA}prop/qualifier/{qualifier}", value)


def _value(snak: dict[str, Any]) -> str | None:
    kind, value = (snak.get("datavalue", {}).get(key) for key in ("type", "value"))
    if kind == "wikibase-entityid":
        return f"{WIKIDATA}entity/{value['id']}"
    if kind == "quantity":
        return literal(value["amount"], f"{XSD}decimal")
    if kind == "time":  # A month or a day that is not known is 00.
        return literal(value["time"].lstrip("+").replace("-00", "-01"), f"{XSD}dateTime")
    return None
