"""Typed values, such as numbers, dates and lists, as the text of a label."""

import json
import math
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from torch_nary.errors import InputError, quoted
from torch_nary.io.formats.rows import LIST

LISTS = (list, tuple, set, np.ndarray)


def as_text(value: Any) -> str:
    """A cell's value as a text file would have it, with ``LIST`` between the values of a list."""
    if isinstance(value, str):
        if LIST in value:
            raise InputError(f"The label {quoted(value)} has a null character. Remove it.")
        return value
    if type(value) is int or (type(value) is float and not math.isnan(value)):
        return str(value)
    if isinstance(value, LISTS):
        return LIST.join(text for text in map(as_text, value) if text)
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)
    if pd.isna(value) is True:
        return ""
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, Decimal):
        return f"{value:f}" if value else "0"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").replace(LIST, r"\x00")
    return str(value)


def as_one_text(value: Any) -> str:
    """A cell's value for a format that has no lists."""
    return as_text(value).replace(LIST, "; ")
