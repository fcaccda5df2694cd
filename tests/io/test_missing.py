"""Markers that stand for an empty cell."""

from dataclasses import replace

import pandas as pd
import pytest
from helpers import as_labels

import torch_nary as tn
from torch_nary.data.schema import Schema
from torch_nary.io import Options
from torch_nary.io.layouts.missing import without_missing
from torch_nary.io.sources import open_source

BIRDS = "island,mass,sex\nNorth,3750,male\nSouth,{0},{0}\nSouth,3250.5,{0}\nNorth,3400,female\n"
PLACES = "place,continent,sign\nLima,SA,+\nReno,NA,-\nOslo,EU,+\n"


@pytest.mark.parametrize("marker", ["N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan"])
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", None])
def test_a_certain_marker_is_an_empty_cell(tmp_path, marker, suffix):
    source = frame = pd.DataFrame({"who": ["Ana", "Bo", "Cy"], "what": ["tea", marker, "jam"]})
    if suffix:  # In a workbook, #N/A becomes the error of that name.
        write = frame.to_csv if suffix == ".csv" else frame.to_excel
        write(source := tmp_path / f"a{suffix}", index=False)
    kb = tn.read(source)
    assert kb.labels(1)[1] == [("who", "Bo")]
    assert "read as empty: 1" in kb.notes[0] and "not_missing=" in kb.notes[0]
    kept = tn.read(source, not_missing=marker)
    assert marker in kept.vocabulary.entities
    assert marker in tn.read(source, like=kept).vocabulary.entities


@pytest.mark.parametrize("marker", ["NA", "None", "-"])
def test_a_marker_among_numbers_is_empty_throughout_and_in_later_tables(write, marker):
    path = write("a.csv", BIRDS.format(marker))
    kb = tn.read(path, exclude="mass")
    assert as_labels(kb) == as_labels(tn.read(write("b/a.csv", BIRDS.format("")), exclude="mass"))
    assert marker in tn.read(path, not_missing=marker).vocabulary.entities

    later = pd.DataFrame({"island": ["North"], "sex": [marker]})
    assert tn.read(later, like=kb).labels(0)[1] == [("island", "North")]
    alone = tn.read(later)
    assert marker in alone.vocabulary.entities
    assert "as a value under 'sex'" in alone.notes[0] and "--missing" in alone.notes[0]


def test_a_marker_among_labels_like_it_is_a_value(write):
    frame = pd.read_csv(write("a.csv", PLACES), na_filter=False).assign(n=[1, "NA", 2], m="-")
    frame.loc[0, "m"] = "2020-01-02"
    kb = tn.read(frame)
    assert kb.labels(1)[1] == [("place", "Reno"), ("continent", "NA"), ("sign", "-")]
    assert tn.read(frame, missing=["NA", "-"]).labels(1)[1] == [("place", "Reno")]
    assert tn.read(frame, like=kb, missing=["NA", "-"]).labels(1)[1] == [("place", "Reno")]


def test_a_later_table_adds_a_marker_but_not_where_it_is_a_known_value():
    kb = tn.read(pd.DataFrame({"pet": ["cat", "None"], "town": "Ely", "age": [1, 2]}))
    later = pd.DataFrame({"pet": "None", "town": ["Ely", "None"], "age": [1, "None"]})
    table = without_missing(open_source(later, Options())[0], kb.vocabulary.schema)
    assert table.labels[table.code[1]].tolist() == ["None", "", ""]


def test_an_older_model_keeps_the_markers_that_it_learnt(write):
    path = write("a.csv", BIRDS.format("N/A") + "North,NA,?\n")
    kb = tn.read(path)
    old = kb.with_vocabulary(replace(kb.vocabulary, schema=Schema(missing=["?"])))
    assert {"N/A", "NA", "?"} & {*tn.read(path, like=old).vocabulary.entities} == {"N/A", "NA"}
