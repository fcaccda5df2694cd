"""RDF and Wikidata's dumps as statements, and facts as RDF."""

import bz2
import gzip
import json

import pytest
from helpers import as_labels

import torch_nary as tn

PREFIXES = """@prefix : <http://x.org/> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix wd: <http://www.wikidata.org/entity/> . @prefix p: <http://www.wikidata.org/prop/> .
@prefix ps: <http://www.wikidata.org/prop/statement/> . @prefix wb: <http://wikiba.se/ontology#> .
@prefix pq: <http://www.wikidata.org/prop/qualifier/> .
@prefix wdt: <http://www.wikidata.org/prop/direct/> .
"""


def short(kb):
    """Each fact as a line of last parts."""
    shown, facts = kb.vocabulary.shown, map(kb.labels, range(len(kb)))
    return sorted(
        " ".join([shown(r), *(f"{shown(q)}={shown(e)}" for q, e in slots)]) for r, slots in facts
    )


@pytest.fixture
def turtle(tmp_path):
    def read(text):
        (path := tmp_path / "a.ttl").write_text(PREFIXES + text, "utf-8")
        return tn.read(path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        ":a :in :f {| :as :c ; :for :d |} .",
        "<< :a :in :f >> :as :c . :a :in :f . << :a :in :f >> :for :d .",
        ":n :as :c ; :for :d ; rdf:reifies <<( :a :in :f )>> .",
        ":n a rdf:Statement ; rdf:subject :a ; rdf:predicate :in ; rdf:object :f ;"
        " :as :c ; :for :d .",
    ],
)
def test_each_way_to_annotate_gives_one_statement(turtle, text):
    assert short(turtle(text)) == ["in subject=a object=f as=c for=d"]


def test_two_annotations_with_one_qualifier_are_two_statements(turtle):
    assert len(turtle(":a :in :f {| :as :c |} {| :as :d |} .")) == 2


def test_wikidatas_rdf_and_its_json_give_the_same_statements(turtle, tmp_path):
    kb = turtle("""wd:Q1 rdfs:label "Anne"@fr, "Ann"@en ; wdt:P1 wd:Q2 ; p:P1 wd:s1, wd:s2 .
        wd:s1 a wb:Statement ; ps:P1 wd:Q2 ; pq:P2 "2001-01-01T00:00:00Z"^^xsd:dateTime .
        wd:s2 wb:rank wb:DeprecatedRank ; ps:P1 wd:Q3 .""")

    def claim(target, **more):
        return {
            "mainsnak": {"datavalue": {"type": "wikibase-entityid", "value": {"id": target}}}
        } | more

    year = {"datavalue": {"type": "time", "value": {"time": "+2001-00-00T00:00:00Z"}}}
    claims = {"P1": [claim("Q2", qualifiers={"P2": [year]}), claim("Q3", rank="deprecated")]}
    entity = {"type": "item", "id": "Q1", "labels": {"en": {"value": "Ann"}}, "claims": claims}
    (path := tmp_path / "dump.json.bz2").write_bytes(
        bz2.compress(f"[\n{json.dumps(entity)},\n]".encode())
    )
    assert as_labels(tn.read(path)) == as_labels(kb)
    assert short(kb) == ['P1 subject=Ann object=Q2 P2="2001-01-01T00:00:00Z"^^xsd:dateTime']
    assert kb.vocabulary.measured.sum() == 1


def test_packed_quads_have_their_graph_as_a_qualifier(tmp_path):
    (path := tmp_path / "a.nq.gz").write_bytes(
        gzip.compress(b"<urn:a> <urn:r> <urn:b> <urn:g> .\r\n")
    )
    assert short(tn.read(path)) == ["r subject=a object=b graph=g"]


@pytest.mark.parametrize("name", ["out.ttl", "out.nt.gz"])
def test_written_facts_are_read_back(turtle, tmp_path, name):
    kbs = (
        turtle(':a :in :f {| :as "say \\"hi\\"\\n"@en |} ; :age 41 .'),
        tn.read([("Ann > Bo", "knows", "C y", "since", "ever")], layout="statements"),
    )
    for kb in kbs:
        kb.write(tmp_path / name)
        assert as_labels(tn.read(tmp_path / name)) == as_labels(kb)


def test_a_mistake_is_named_with_its_line(turtle):
    with pytest.raises(tn.InputError, match=r"a.ttl is not valid RDF.*line 9"):
        turtle(":a :r :b .\n:a :r .")


def test_questions_and_answers_use_labels(turtle):
    people = "".join(
        f':p{i} :lives :c{i % 3} . :c{i % 3} rdfs:label "City {i % 3}" .' for i in range(9)
    )
    predictor = tn.fit(turtle(people), model="distmult", epochs=1, progress=False)
    answers = predictor.predict("lives", "subject", {"object": "City 1"}, k=20, include_known=True)
    assert dict(zip(answers.entity, answers.label, strict=True))["http://x.org/c2"] == "City 2"
