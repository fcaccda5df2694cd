"""Reading and writing JSON: an object per fact, in lines or in an array."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from torch_nary.data.limits import check_cells
from torch_nary.errors import InputError
from torch_nary.io.formats.frames import read_sheet
from torch_nary.io.formats.rows import LIST, Grid, Rows
from torch_nary.io.formats.sheet import Sheet
from torch_nary.io.formats.table import Table
from torch_nary.io.formats.text import Text
from torch_nary.io.formats.values import LISTS, as_text

_BETWEEN = re.compile(r"[\s,\[\]]*")
_WITHIN = re.compile(r"[\s,:]*")
_SUSPECT = re.compile(r"\\u(?:0000|[dD][89a-fA-F])")  # A null character, or half of a pair.


class _Saved(NamedTuple):
    content: str
    starts: tuple[int, ...]  # Of the records.


def read_records(text: Text, relation: str, as_table: bool, count_key: str | None) -> Table | Rows:
    """Keys are columns, and a list is several values.

    Unless ``as_table``, WikiPeople's records are the rows of statements, each of which starts with
    its count if there is a ``count_key``.
    """
    try:
        if not (found := list(_records(text))):
            raise InputError(f"{text.name} is empty.")
        lines, starts, records = zip(*found, strict=True)
        if not as_table and _property(records[0]):
            statements = [_statement(text, line, record, count_key) for line, _, record in found]
            return Rows.of(Grid.of(text, statements, lines))
        check_cells(text.name, sum(map(len, records)), len(records) * len(set().union(*records)))
        frame = pd.DataFrame(list(records), dtype=object)
        table = read_sheet(Sheet(relation, frame, source=_Saved(text.content, starts)), text)
    except RecursionError:
        raise InputError(f"{text.name} has values that are nested too deeply.") from None
    return replace(table, line=np.array(lines))


def _records(text: Text) -> Iterator[tuple[int, int, dict[str, Any]]]:
    """The line and the place where each object starts, and the object."""
    content, decoder = text.content, json.JSONDecoder(object_pairs_hook=_without_repeats)
    line, start, end, suspect = 1, 0, 0, _SUSPECT.search(content)
    while (gap := _BETWEEN.match(content, end)) and gap.end() < len(content):
        line, start = line + content.count("\n", start, gap.end()), gap.end()
        try:
            record, end = decoder.raw_decode(content, start)
        except (ValueError, RecursionError) as error:
            raise text.error(line, f"this is not valid JSON ({error})") from None
        if not isinstance(record, dict):
            raise text.error(line, "expected an object, with a key for each role")
        if suspect and _SUSPECT.search(content, start, end):
            try:
                as_text([*record, *record.values()]).encode()
            except (InputError, UnicodeError):
                raise text.error(line, "a label has a null character or a lone surrogate") from None
        yield line, start, record


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("a key occurs twice: put its values in a list")
    return record


def _property(record: dict[str, Any]) -> str | None:
    """The ``P`` of a record with the keys ``P_h``, ``P_t`` and ``N``."""
    heads = [key[:-2] for key in record if key.endswith("_h") and f"{key[:-2]}_t" in record]
    return heads[0] if len(heads) == 1 and "N" in record else None


def _statement(text: Text, line: int, record: dict[str, Any], count_key: str | None) -> list[str]:
    count = [as_text(record.pop(count_key, ""))] if count_key else []
    if not (name := _property(record)):
        raise text.error(line, "expected a statement, with keys like P1_h, P1_t and N")
    rest = {key: as_text(value) for key, value in record.items() if key != "N"}
    cells = [rest.pop(f"{name}_h"), name, rest.pop(f"{name}_t")]
    if LIST in cells[0] + cells[2]:
        raise text.error(line, "a statement has one subject and one object")
    for qualifier, values in rest.items():
        cells += [cell for value in values.split(LIST) if value for cell in (qualifier, value)]
    return count + cells


def as_json(sheet: Sheet, lines: bool) -> bytes:
    """A sheet as valid JSON. Values that came from such a file keep their spelling."""
    names = [_dumped(name) for name in sheet.named_body()]
    if isinstance(source := sheet.source, _Saved):
        added = {names[j]: "null" for j, rows in sheet.changed.items() if -1 in rows}
        records = [dict(_pairs(source.content, start)) | added for start in source.starts]
        for i, j, value in sheet.changes():
            if i:
                records[i - 1][names[j]] = _dumped(value)
    else:
        records = [dict(zip(names, map(_dumped, row), strict=True)) for row in sheet.records()]
    texts = ["{" + ", ".join(map(": ".join, record.items())) + "}" for record in records]
    return ("\n".join(texts) + "\n" if lines else "[\n" + ",\n".join(texts) + "\n]\n").encode()


def _pairs(content: str, start: int) -> Iterator[tuple[str, str]]:
    """The keys and values of the object at ``start``, as JSON on one line."""
    decode, end, key = json.JSONDecoder().raw_decode, start + 1, None
    while (gap := _WITHIN.match(content, end)) and content[gap.end()] != "}":
        value, end = decode(content, gap.end())
        if key is None:
            key = _dumped(value)
            continue
        saved = re.sub(r"\n\s*", " ", content[gap.end() : end])
        yield key, _dumped(value) if "NaN" in saved or "Infinity" in saved else saved
        key = None


def _dumped(value: Any) -> str:
    return json.dumps(_plain(value), ensure_ascii=False)


def _plain(value: Any) -> Any:
    """A value that JSON has. It has no infinity, so that becomes text."""
    if isinstance(value, LISTS):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.number | np.bool_):
        value = float(str(value)) if isinstance(value, np.floating) else value.item()
    if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return as_text(value) or None
