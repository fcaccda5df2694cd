"""The ``records`` layout: a JSON object per fact, in lines or in an array."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from torch_nary.data import KnowledgeBase
from torch_nary.errors import InputError
from torch_nary.io.formats.frames import as_text, read_frame
from torch_nary.io.formats.rows import Grid, Rows
from torch_nary.io.formats.table import LIST, Table
from torch_nary.io.formats.text import Text
from torch_nary.io.layouts.lines import read_lines
from torch_nary.io.options import Options

_BETWEEN = re.compile(r"[\s,\[\]]*")


def read_records(text: Text, relation: str, options: Options) -> Table | KnowledgeBase:
    """Keys are columns, and a list is several values. WikiPeople's records are statements."""
    if not (found := list(_records(text))):
        raise InputError(f"{text.name} is empty.")
    lines, records = zip(*found, strict=True)
    if options.layout == "statements" or (options.layout != "table" and _property(records[0])):
        key = options.count_column
        statements = [
            [as_text(record.pop(str(key), ""))] * bool(key) + _statement(text, line, record)
            for line, record in found
        ]
        rows = Rows.of(Grid.of(text, statements, lines))
        return read_lines(rows, "statements", 1 if key else None)
    frame = pd.DataFrame(list(records), dtype=object)
    return replace(read_frame(frame, relation, text), line=np.array(lines))


def _records(text: Text) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each object, and the line that it starts on."""
    content, decoder = text.content, json.JSONDecoder(object_pairs_hook=_without_repeats)
    line, start, end = 1, 0, 0
    while (gap := _BETWEEN.match(content, end)) and gap.end() < len(content):
        line, start = line + content.count("\n", start, gap.end()), gap.end()
        try:
            record, end = decoder.raw_decode(content, start)
        except (ValueError, RecursionError) as error:
            raise text.error(line, f"this is not valid JSON ({error})") from None
        if not isinstance(record, dict):
            raise text.error(line, "expected an object, with a key for each role")
        yield line, record


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise ValueError("a key occurs twice: put its values in a list")
    return record


def _property(record: dict[str, Any]) -> str | None:
    """The ``P`` of a record with the keys ``P_h``, ``P_t`` and ``N``."""
    heads = [key[:-2] for key in record if key.endswith("_h") and f"{key[:-2]}_t" in record]
    return heads[0] if len(heads) == 1 and "N" in record else None


def _statement(text: Text, line: int, record: dict[str, Any]) -> list[str]:
    if not (name := _property(record)):
        raise text.error(line, "expected a statement, with keys like P1_h, P1_t and N")
    rest = {key: as_text(value) for key, value in record.items() if key != "N"}
    cells = [rest.pop(f"{name}_h"), name, rest.pop(f"{name}_t")]
    if LIST in cells[0] + cells[2]:
        raise text.error(line, "a statement has one subject and one object")
    for qualifier, values in rest.items():
        cells += [cell for value in values.split(LIST) if value for cell in (qualifier, value)]
    return cells
