"""Gathering RDF triples into statements: annotations and statement nodes become qualifiers."""

from collections import defaultdict
from collections.abc import Iterator

from torch_nary.io.rdf.terms import RDF, WIKIDATA

Triple = tuple[str, str, str]
Pairs = list[tuple[str, str]]

_RDFS, _SKOS = "http://www.w3.org/2000/01/rdf-schema#", "http://www.w3.org/2004/02/skos/core#"
_NAMES = {f"{_RDFS}label", f"{_SKOS}prefLabel", "http://schema.org/name", "https://schema.org/name"}
_PROSE = {f"{_RDFS}comment", f"{_SKOS}altLabel", "http://schema.org/description"}
_PARTS = {f"{RDF}subject": 0, f"{RDF}predicate": 1, f"{RDF}object": 2}
_PROPERTY, _WIKIBASE = f"{WIKIDATA}prop/", "http://wikiba.se/ontology#"
_BOOKKEEPING = (f"{WIKIDATA}value/", f"{WIKIDATA}reference/", _PROPERTY)


class Statements:
    """Takes triples in any order, and then gives each statement as ``s r o [qualifier value]...``.

    Attributes:
        labels: What to show for an IRI: its English or untagged name, or else any.
        skipped: How many triples held prose, Wikidata's bookkeeping, or a nested triple.
    """

    def __init__(self) -> None:
        self.labels: dict[str, str] = {}
        self.skipped = 0
        self._triples: list[tuple[str, ...]] = []
        self._about: dict[str, list[str]] = defaultdict(lambda: [""] * 3)  # By statement node.
        self._more: list[tuple[str, Triple]] = []  # For a node that stands for several triples.
        self._deprecated: set[str] = set()

    def reify(self, node: str, triple: Triple) -> None:
        """Says that the node's properties are qualifiers of this triple."""
        if any(self._about[node]):
            self._more.append((node, triple))
        else:
            self._about[node] = list(triple)

    def add(self, subject: str, predicate: str, value: str, graph: str = "") -> None:
        """Takes a triple of labels, and the name of its ``graph`` if it has one."""
        if predicate in _NAMES and value.startswith('"'):
            name, _, tag = value[1:].rpartition('"')
            if subject not in self.labels or tag in ("", "@en"):
                self.labels[subject] = name
        elif predicate in _PARTS:
            self._about[subject][_PARTS[predicate]] = value
        elif predicate.startswith(_PROPERTY) and not subject.startswith(_BOOKKEEPING):
            self._add_wikidata(subject, predicate, value)
        elif (
            predicate in _PROSE
            or subject.startswith(_BOOKKEEPING)
            or _WIKIBASE in predicate + value
        ):
            self._deprecated |= {subject} if value == f"{_WIKIBASE}DeprecatedRank" else set()
            self.skipped += 1
        elif value != f"{RDF}Statement":
            self._triples.append((subject, predicate, value, *(("graph", graph) if graph else ())))

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        qualifiers: dict[str, Pairs] = defaultdict(list)
        for subject, predicate, value, *_ in self._triples:
            if subject in self._about and not predicate.endswith("#wasDerivedFrom"):
                qualifiers[subject].append((predicate, value))
        stated: dict[tuple[str, ...], list[Pairs]] = defaultdict(list)
        for node, triple in [*self._about.items(), *self._more]:
            if all(triple) and node not in self._deprecated:
                earlier, own = stated[tuple(triple)], qualifiers[node]
                # RDF-star gives each annotation a blank node, but means one statement by them.
                if earlier and node.startswith("_:") and not dict(earlier[-1]).keys() & dict(own):
                    earlier[-1] = earlier[-1] + own
                else:
                    earlier.append(own)
        for line in self._triples:
            if line[0] not in self._about and line[:3] not in stated:
                yield line
        for main, each in stated.items():
            yield from ((*main, *(x for pair in pairs for x in pair)) for pairs in each)

    def _add_wikidata(self, subject: str, predicate: str, value: str) -> None:
        """All forms of a property take the name of its direct one."""
        form, _, name = predicate.removeprefix(_PROPERTY).rpartition("/")
        direct = f"{_PROPERTY}direct/{name}"
        if not form:
            self._about[value][:2] = subject, direct
        elif form == "statement":
            self._about[subject][2] = value
        elif form in ("direct", "qualifier"):
            self._triples.append((subject, direct, value))
        else:
            self.skipped += 1
