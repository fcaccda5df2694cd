"""A knowledge base as a DataFrame or a file, from which ``read`` gives the same facts back."""

import os
from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from torch_nary.data import KnowledgeBase
from torch_nary.data.keys import fact_keys
from torch_nary.data.ragged import distinct, split_by
from torch_nary.data.schema import WHOLE
from torch_nary.data.vocabulary import MAIN_ROLES
from torch_nary.errors import InputError
from torch_nary.io.formats.delimited_write import as_lines
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.text import unzipped
from torch_nary.io.layouts.missing import MARKERS
from torch_nary.io.rdf.terms import FORMATS
from torch_nary.io.rdf.write import write_rdf
from torch_nary.io.read import OWN_OPTIONS, read
from torch_nary.io.sources import JSON_LINES, WORKBOOKS
from torch_nary.io.write import as_bytes, check_format, write_bytes

_REPEATED = 10_000_000  # The most rows that are written out one by one, and not as counts.


def to_frame(kb: KnowledgeBase) -> pd.DataFrame:
    """A row per fact, or per row of a table, and a column per role.

    A role that repeats in some fact has lists. The frame's ``attrs`` hold the options with which
    :func:`torch_nary.read` gives these facts back, and which it takes if it is given none.
    """
    frame, options = _as_frame(kb)
    frame.attrs[OWN_OPTIONS] = {"columns": list(frame.columns), "options": options}
    return frame


def write_facts(kb: KnowledgeBase, path: str | os.PathLike[str]) -> dict[str, Any]:
    """Writes the facts in the format that the name asks for, or refuses if it cannot hold them.

    Returns:
        The options with which :func:`torch_nary.read` gives the same facts and counts back.
    """
    if unzipped(path := Path(path).expanduser()).suffix.lower() in FORMATS:
        write_rdf(_as_frame(kb)[0], path)
        return {}
    suffix = check_format(path)
    if not len(kb):
        raise InputError(f"There are no facts to write to {path}.")
    if suffix in (".tsv", ".txt") and not kb.is_table:
        _check_graph(kb)
        options: dict[str, Any] = {"layout": kb.vocabulary.layout, "delimiter": "\t"}
        options |= {"count_column": -1} if kb.weighted else {}
        content = as_lines(_lines(kb))
    else:
        frame, options = _as_frame(kb)
        if suffix not in (".parquet", *JSON_LINES):
            options |= {"header_row": 1, **_join_lists(frame, kb)}
            if suffix not in WORKBOOKS:
                options["delimiter"] = "," if suffix == ".csv" else "\t"
        content = as_bytes(path, [Sheet(options.get("relation", "facts"), frame)])
    _check_reads_back(kb, path, content, options)
    write_bytes(path, content)
    return options


def _as_frame(kb: KnowledgeBase) -> tuple[pd.DataFrame, dict[str, Any]]:
    vocabulary, schema = kb.vocabulary, kb.vocabulary.schema
    options: dict[str, Any] = {"layout": vocabulary.layout}
    columns = _role_columns(kb)
    relation = np.array(vocabulary.relations, object)[kb.relation]
    if kb.is_table:
        used = [vocabulary.roles[role] for role in distinct(kb.role)]
        options["types"] = {role.name: vocabulary.types[role.type] for role in used}
        if plain := _numbers_as_labels(kb):
            options["kinds"] = dict.fromkeys(plain, "label")
        if markers := sorted(MARKERS.intersection(vocabulary.entities + vocabulary.relations)):
            options["not_missing"] = markers
        if schema.relation_column or len(distinct(kb.relation)) > 1:
            options["relation_column"] = name = _unused(
                schema.relation_column or "relation", columns
            )
            columns = {name: relation, **columns}
        elif len(kb):
            options["relation"] = relation[0]
    else:
        _check_graph(kb)
        if vocabulary.layout == "tuples":
            columns = {
                "relation": relation,
                **dict(sorted(columns.items(), key=lambda c: int(c[0]))),
            }
        else:
            subject, object_ = (columns.pop(name, relation[:0]) for name in MAIN_ROLES)
            name = "predicate" if "relation" in columns else "relation"
            columns = {"subject": subject, name: relation, "object": object_, **columns}

    frame, whole = pd.DataFrame(columns), kb.rows is None and not (kb.count % 1).any()
    if kb.is_table and whole and not schema.count_column and kb.num_rows <= max(len(kb), _REPEATED):
        return frame.loc[frame.index.repeat(kb.count.astype(int))].reset_index(drop=True), options
    if kb.weighted or schema.count_column:
        options["count_column"] = name = _unused(schema.count_column or "count", columns)
        frame[name] = kb.count.astype(np.int64) if whole else kb.count / kb.whole_rows
    if kb.rows is not None:
        frame = frame.loc[frame.index.repeat(kb.rows)].reset_index(drop=True)
    return frame, options


def _numbers_as_labels(kb: KnowledgeBase) -> list[str]:
    """The columns of labels that start with a digit, and so might be read as values."""
    vocabulary, (roles, first) = kb.vocabulary, np.unique(kb.role, return_index=True)
    return [
        vocabulary.roles[role].name
        for role, entity in zip(roles, kb.entity[first], strict=True)
        if not vocabulary.measured[role] and vocabulary.entities[entity][0].isdigit()
    ]


def _role_columns(kb: KnowledgeBase) -> dict[str, np.ndarray]:
    """For each name of a role in use, every fact's label, list of labels or ``None``."""
    names: dict[str, int] = {}
    column = np.array([names.setdefault(r.name, len(names)) for r in kb.vocabulary.roles])[kb.role]
    labels, order = np.array(kb.vocabulary.entities, object), column.argsort(kind="stable")
    columns = {}
    for j, slots in split_by(column[order], order):
        fact, held = kb.fact[slots], labels[kb.entity[slots]]
        columns[list(names)[j]] = cells = np.full(len(kb), None, object)
        if (fact[1:] > fact[:-1]).all():
            cells[fact] = held
        else:
            for i, values in split_by(fact, held):
                cells[i] = values.tolist()
    return columns


def _lines(kb: KnowledgeBase) -> Iterator[list[str]]:
    """The fields of each tuple or statement, and then its weight if any fact has one."""
    vocabulary, is_tuples = kb.vocabulary, kb.vocabulary.layout == "tuples"
    names = [role.name for role in vocabulary.roles]
    rank = [int(name) if is_tuples else (*MAIN_ROLES, name).index(name) for name in names]
    order = np.lexsort((np.array(rank)[kb.role], kb.fact))
    roles = np.array(names, object)[kb.role[order]].tolist()
    labels = np.array(vocabulary.entities, object)[kb.entity[order]].tolist()
    for (a, b), relation, count in zip(pairwise(kb.ptr), kb.relation, kb.count, strict=True):
        line = labels[a : b if is_tuples else a + 2]
        line.insert(0 if is_tuples else 1, vocabulary.relations[relation])
        for slot in () if is_tuples else range(a + 2, b):
            line += roles[slot], labels[slot]
        yield [*line, str(count)] if kb.weighted else line


def _check_graph(kb: KnowledgeBase) -> None:
    """Refuses facts that were built, and not read, in a shape that their layout has no line for."""
    vocabulary = kb.vocabulary
    names = np.array([role.name for role in vocabulary.roles], object)
    if vocabulary.layout == "tuples":
        fits = all(map(str.isdecimal, names))
    else:
        each = (np.bincount(kb.fact, (names == name)[kb.role], len(kb)) for name in MAIN_ROLES)
        fits = all((count == 1).all() for count in each)
    if not fits:
        need = "numbered roles" if vocabulary.layout == "tuples" else "one subject and one object"
        raise InputError(
            f"These facts cannot be written as {vocabulary.layout}, which have {need}."
        )
    pairs = zip(vocabulary.entities, vocabulary.entity_types, strict=True)
    named = [label for label, kind in pairs if kind not in vocabulary.forms]
    if len(set(named)) < len(named):
        raise InputError(
            f"Entities of two types share a label here, and {vocabulary.layout} have no types."
        )


def _join_lists(frame: pd.DataFrame, kb: KnowledgeBase) -> dict[str, Any]:
    """Makes one text of each list, for a format that has none, and gives the option to undo it."""
    multi = {}
    for name in frame.columns[frame.dtypes == "object"]:
        lists = [cell for cell in frame[name] if isinstance(cell, list)]
        if not lists:
            continue
        text = "\0".join(label for cell in lists for label in cell)
        marks = (kb.vocabulary.schema.multi.get(name, "|"), "|", ";", "/")
        multi[name] = mark = next((mark for mark in marks if mark not in text), "\u241f")
        frame[name] = frame[name].map(mark.join, na_action="ignore")
    return {"multi": multi} if multi else {}


def _unused(name: str, taken: Collection[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name


def _check_reads_back(
    kb: KnowledgeBase, path: Path, content: bytes, options: dict[str, Any]
) -> None:
    """No format holds every label and shape, so this tries instead of listing the exceptions."""
    problem = f"{path} would not read back as these facts, so it was not written."
    with TemporaryDirectory() as folder:
        (trial := Path(folder, unzipped(path).name)).write_bytes(content)
        try:
            again = read(trial, **options)
        except InputError as error:
            raise InputError(f"{problem} {str(error).replace(str(trial), str(path))}") from None
    ids: dict[str, int] = {}
    (keys, count), (read_keys, read_count) = (_by_label(one, ids) for one in (kb.unique(), again))
    if not np.array_equal(keys, read_keys) or not np.allclose(count, read_count, 1e-12, 0):
        raise InputError(f"{problem} A .parquet file holds the most.")


def _by_label(kb: KnowledgeBase, ids: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
    """Rising keys of the facts, which depend on their labels alone, and their counts."""
    vocabulary = kb.vocabulary
    entities = [
        w[1] if kb.is_table and (w := WHOLE.fullmatch(x)) else x for x in vocabulary.entities
    ]
    relation, role, entity = (
        np.array([ids.setdefault(label, len(ids)) for label in labels])
        for labels in (vocabulary.relations, [role.name for role in vocabulary.roles], entities)
    )
    keys = fact_keys(relation[kb.relation], kb.ptr, role[kb.role], entity[kb.entity])
    order = np.lexsort((kb.count, keys))
    return keys[order], kb.count[order]
