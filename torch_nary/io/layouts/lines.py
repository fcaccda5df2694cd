"""Lines with no header as facts: the ``tuples`` and ``statements`` layouts."""

import re
from dataclasses import replace

import numpy as np

from torch_nary.data import SHARED, KnowledgeBase, Role, Vocabulary
from torch_nary.data.ragged import pointers
from torch_nary.data.values.form import detect_form, sampled
from torch_nary.data.vocabulary import MAIN_ROLES, triple_roles
from torch_nary.errors import InputError
from torch_nary.io.formats.rows import EMPTY, Rows, number
from torch_nary.io.formats.table import find_header
from torch_nary.io.formats.text import Text
from torch_nary.io.layouts.counts import take_counts

TIME = "time"
"""The qualifier that a line `s r o date` gives its date."""

_YEAR = re.compile(r"1[5-9]\d\d|20\d\d")
_FLAWS = 0.05  # A share of odd rows that still fits, so that the reader can point them out.
_ID = re.compile(r"[/<\d]|[QP]\d+$|m\.\d|\w+:\S")  # How the labels of public graphs start.
_NODE = r"(?:<[^<>\s]*+>|_:\S++)"
_TERM = rf'(?:{_NODE}|"(?:[^"\\\n]|\\.)*+"[^\s.<]*+(?:<[^<>\s]*+>)?)[ \t]*+'
_RDF = re.compile(
    rf"^[ \t]*+(?:(?P<star>(?:{_TERM}\S++[ \t]++)?<<\(?[ \t]*+(?:<|\w*+:[^\s>]++[ \t]).*>>)"
    rf"|{_NODE}[ \t]*+(?:{_TERM}){{2}}(?:(?P<quad>{_TERM})|(?P<note>\{{\|[^\n]*\|\}} ?))?\.\s)"
    r"|\A(?:\s|#.*|@base.*|BASE .*)*+(?P<turtle>@prefix|PREFIX)[ \t]++\S*:[ \t]*+<",
    re.MULTILINE,
)


def read_lines(
    rows: Rows, layout: str | None, count_column: str | int | None, triples: bool = False
) -> KnowledgeBase:
    """A fact per line.

    Without a ``layout``, it is the one that clearly fits. Failing that, with ``triples``, lines of
    three fields are statements.
    """
    if len(rows) > 1 and rows.length[0] == 1 and rows.labels[rows.code[0]] == str(len(rows) - 1):
        rows = rows.select(rows.row > 0)  # The number of facts, as some benchmarks start.
    count, notes = np.ones(len(rows)), list[str]()
    if count_column is not None:
        rows, count, notes = take_counts(rows, count_column)
    if layout != "tuples" and (timed := _with_time(rows, layout)) is not rows:
        rows, layout = timed, "statements"
    if layout is None:
        layout = _detect_layout(rows, triples)
        notes.insert(0, f"Read {rows.origin.name} in the {layout} layout.")
    kb = _read_tuples(rows) if layout == "tuples" else _read_statements(rows)
    return replace(kb, notes=tuple(notes), count=count)


def _with_time(rows: Rows, layout: str | None) -> Rows:
    """The rows with each `s r o date` as `s r o time date`, unless they may be tuples."""
    last = (rows.start + 3)[rows.length == 4]
    if not len(last):
        return rows
    first, second = (len(np.unique(rows.code[rows.column == j])) for j in (0, 1))
    if not layout and first <= second and _holds_relations(rows, rows.column == 0):
        return rows
    sample = sampled(rows.labels[np.unique(rows.code[sampled(last)])])
    form = detect_form(sample, day_first=True)
    dates = form and form.kind == "date" and np.isfinite(form.read(sample)).mean() > 0.9
    if not dates and not all(map(_YEAR.fullmatch, sample)):
        return rows
    labels = rows.labels if TIME in rows.labels else np.append(rows.labels, TIME)
    code = np.insert(rows.code, last, (labels == TIME).argmax())
    return replace(rows, length=rows.length + (rows.length == 4), code=code, labels=labels)


def refuse_rdf(text: Text) -> None:
    """Refuses RDF under another suffix: cut at white space, its punctuation would become labels."""
    if "<" in text.content and (found := _RDF.search(text.content + "\n")):
        names = {"quad": "N-Quads", "turtle": "Turtle", None: "N-Triples"}
        raise text.error(
            text.content.count("\n", 0, found.end() - 1) + 1,
            f"this is {names.get(found.lastgroup, 'RDF-star')}, which is read from a file whose "
            "name ends in .nt, .ttl, .nq or .trig. Rename it",
        )


def _detect_layout(rows: Rows, triples: bool) -> str:
    """Whichever of tuples and statements clearly fits, or an error that asks for the layout."""
    fits = _fitting_layouts(rows)
    if len(fits) != 1 and triples and (rows.length == 3).all():
        return "statements"
    if len(fits) != 1:
        raise InputError(
            f"The layout of {rows.origin.name} is not clear. Give layout= (--layout): 'table' for "
            "a header row, 'tuples' for `relation e1 ... en`, 'statements' for `s r o ...`."
        )
    return fits[0]


def _fitting_layouts(rows: Rows) -> list[str]:
    fits = []
    if _holds_relations(rows, rows.column == 0):
        fits.append("tuples")
    if np.mean(rows.length % 2 == 0) <= _FLAWS and _holds_relations(rows, rows.column % 2 == 1):
        fits.append("statements")
    return fits


def header_of(rows: Rows) -> int:
    """The row that would be the header, if these were a table."""
    return find_header(rows.count(rows.code != EMPTY), rows.code[rows.start], rows.position)


def has_header(rows: Rows) -> bool:
    """The first row's values occur nowhere below it, though values in some column do recur."""
    top = header_of(rows)
    below = (rows.row > top) & (rows.code != EMPTY)
    count = np.bincount(rows.code[below], minlength=len(rows.labels))
    if count[rows.code[rows.row == top]].any() or rows.length[top:].max() > rows.length[top]:
        return False
    ids = [bool(_ID.match(label)) for label in rows.labels[rows.code[rows.row == top]]]
    if np.mean(ids) > 0.5 and _fitting_layouts(rows):  # A fact whose labels happen not to recur.
        return False
    column = rows.column[below]
    return bool(
        (np.bincount(column, count[rows.code[below]] > 1) > 0.9 * np.bincount(column)).any()
    )


def _holds_relations(rows: Rows, cells: np.ndarray) -> bool:
    """These cells have few values, which occur in no other cell."""
    is_relation = np.bincount(rows.code[cells], minlength=len(rows.labels)) > 0
    elsewhere = is_relation[rows.code[~cells]]
    few = 0 < 2 * is_relation.sum() <= cells.sum()
    return bool(few and len(elsewhere) and elsewhere.mean() <= _FLAWS / 2)


def _read_tuples(rows: Rows) -> KnowledgeBase:
    """A role is a relation's position, named from ``"1"``."""
    rows.refuse(rows.length < 3, "expected a relation and at least two entities")
    rows.refuse_gaps()
    relation, relations = number(rows.code[rows.start], rows.labels)
    arity = np.zeros(len(relations), np.int64)
    np.maximum.at(arity, relation, rows.length - 1)
    roles = [Role(str(i + 1), r) for r, n in enumerate(arity) for i in range(n)]
    slot = rows.column > 0
    role = (arity.cumsum() - arity)[relation[rows.row[slot]]] + rows.column[slot] - 1
    return _as_facts("tuples", rows, relation, relations, slot, role, roles)


def _read_statements(rows: Rows) -> KnowledgeBase:
    """Each relation has its own subject and object. A qualifier is one role in all relations."""
    rows.refuse(rows.length < 3, "expected a subject, a relation and an object")
    rows.refuse(
        rows.length % 2 == 0,
        "a qualifier has no value, or the line has one more column, such as an id (remove it) or "
        "a weight (give count_column= (--count-column))",
    )
    rows.refuse_gaps()
    relation, relations = number(rows.code[rows.start + 1], rows.labels)
    slot = rows.column % 2 == 0
    cell = np.flatnonzero(slot)
    place = rows.column[cell] // 2
    role = 2 * relation[rows.row[cell]] + place

    name = cell[place > 1] - 1
    reserved = np.isin(rows.labels, MAIN_ROLES)[rows.code[name]]
    clash = np.bincount(rows.row[name[reserved]], minlength=len(rows)) > 0
    rows.refuse(clash, "a qualifier cannot be named 'subject' or 'object'")
    qualifier, qualifiers = number(rows.code[name], rows.labels)
    role[place > 1] = 2 * len(relations) + qualifier

    roles = list(triple_roles([(0, 0)] * len(relations)))
    roles += [Role(label, SHARED) for label in qualifiers]
    return _as_facts("statements", rows, relation, relations, slot, role, roles)


def _as_facts(
    layout: str,
    rows: Rows,
    relation: np.ndarray,
    relations: tuple[str, ...],
    slot: np.ndarray,
    role: np.ndarray,
    roles: list[Role],
) -> KnowledgeBase:
    """A fact per row, whose entities are the cells that ``slot`` marks."""
    entity, labels = number(rows.code[slot], rows.labels)
    vocabulary = Vocabulary(
        layout, relations, tuple(roles), ("entity",), labels, (0,) * len(labels)
    )
    ptr = pointers(rows.count(slot))
    return KnowledgeBase(vocabulary, relation, ptr, role, entity)
