"""A workbook's zip archive: its parts, its sheets and its number formats."""

import io
import posixpath
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, time
from functools import cache, cached_property
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel

from torch_nary.data.limits import check_unpacked
from torch_nary.errors import InputError

Element: TypeAlias = Any

ROWS, COLUMNS = 1_048_576, 16_384
"""The size of an Excel sheet."""

_LOCAL_DATES = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd")  # East Asian ones.
_PADDED = re.compile(r'(?:0|[-() ]|\\.|"[^"]*")+')
_TOKEN = re.compile(r'(0)|\\(.)|"([^"]*)"|(.)')
_DAMAGE = (BadZipFile, EOFError, zlib.error, RuntimeError, etree.LxmlError, OSError)


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Turns what the archive, the XML and the numbers in it may raise into one message."""
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, LookupError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is damaged, locked or not a workbook: {error}") from None


class SheetEntry(NamedTuple):
    """A worksheet's name, the archive's member that holds it, and whether it is shown."""

    name: str
    part: str
    visible: bool


class Package:
    """The members of an ``.xlsx`` or ``.xlsm`` file, which the format calls parts."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name, self.size, self.archive = name, len(data), ZipFile(io.BytesIO(data))
        members = self.archive.infolist()
        check_unpacked(name, len(data), sum(m.file_size for m in members), "Save it as .csv.")
        if any(member.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for member in members):
            raise BadZipFile("it is packed by a method that workbooks do not use")
        self.members = {_normal(member.filename): member for member in members}
        self.main = dict(self._relationships("").values())["officeDocument"]
        self.book = self.xml(self.main)
        self.ns = self.book.tag[: self.book.tag.find("}") + 1]  # Strict files have their own.
        self.links = self._relationships(self.main)
        self.parts = dict(self.links.values())
        mac = any(p.get("date1904") in ("1", "true") for p in self.find(self.book, "workbookPr"))
        self.epoch = MAC_EPOCH if mac else WINDOWS_EPOCH

    def read(self, part: str) -> bytes:
        """A part's bytes, and never more of them than the archive declares."""
        with self.archive.open(member := self.members[part]) as file:
            return file.read(member.file_size + 1)

    def xml(self, part: str) -> Element:
        """A part's root element."""
        return etree.fromstring(self.read(part), etree.XMLParser(resolve_entities=False))

    def stream(self, xml: bytes, *tags: str) -> Iterator[Element]:
        """The elements with these tags, each of which is forgotten at the next."""
        wanted = [self.ns + tag for tag in tags]
        for _, element in etree.iterparse(io.BytesIO(xml), tag=wanted, resolve_entities=False):
            yield element
            element.clear()
            while element.getprevious() is not None and element.getparent() is not None:
                del element.getparent()[0]

    def text_of(self, item: Element) -> str:
        """A string's text in all its fonts, without the hints on how to pronounce it."""
        if len(item) == 1 and (only := item[0]).tag == self.ns + "t":
            return only.text or ""
        runs = item.iter(self.ns + "t")
        return "".join(t.text or "" for t in runs if t.getparent().tag != self.ns + "rPh")

    def find(self, root: Element, *path: str) -> list[Element]:
        """The elements at a path of tags below ``root``."""
        return list(root.iterfind("/".join(self.ns + tag for tag in path)))

    @cached_property
    def sheets(self) -> list[SheetEntry]:
        """The worksheets, in their order, without the sheets that are only a chart."""
        found = []
        for sheet in self.find(self.book, "sheets", "sheet"):
            ids = [value for key, value in sheet.items() if key.endswith("}id")]
            kind, part = self.links[ids[0]]
            if kind == "worksheet":
                visible = sheet.get("state", "visible") == "visible"
                found.append(SheetEntry(sheet.attrib["name"], part, visible))
        return found

    @cached_property
    def formats(self) -> list[str]:
        """The number format of each cell style."""
        if self.parts.get("styles") not in self.members:
            return []
        styles = self.xml(self.parts["styles"])
        own = self.find(styles, "numFmts", "numFmt")
        codes = {int(f.attrib["numFmtId"]): f.get("formatCode", "") for f in own}
        codes = {**_LOCAL_DATES, **BUILTIN_FORMATS, **codes}
        used = (int(style.get("numFmtId", 0)) for style in self.find(styles, "cellXfs", "xf"))
        return [codes.get(i, "General") for i in used]

    def format_of(self, style: str | None) -> str:
        """The number format that a cell's ``s`` attribute stands for."""
        index = int(style or 0)
        return self.formats[index] if 0 <= index < len(self.formats) else "General"

    def shown(self, number: int | float, code: str) -> Any:
        """What a number stands for in a format: itself, a date, or digits with leading zeros."""
        kind, tokens = _format_kind(code)
        if kind in ("date", "duration"):
            with suppress(OverflowError, ValueError):
                value = from_excel(number, self.epoch, timedelta=kind == "duration")
                if isinstance(value, datetime) and value.time() == time():
                    return value.date()
                return value
        if kind == "padded" and isinstance(number, int) and number >= 0:
            digits = list(str(number).zfill(places := tokens.count(None)))
            digits[: -places + 1] = ["".join(digits[: -places + 1])]  # The first takes any excess.
            text = "".join(digits.pop(0) if token is None else token for token in tokens)
            return number if text == str(number) else text
        return number

    def _relationships(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and the target of each of a part's links, by id."""
        folder, name = posixpath.split(part)
        return {
            link.attrib["Id"]: (
                link.attrib["Type"].rpartition("/")[2],
                _normal(posixpath.join(folder, link.attrib["Target"])),
            )
            for link in self.xml(posixpath.join(folder, "_rels", f"{name}.rels")).iterfind("{*}*")
        }


def _normal(part: str) -> str:
    """Part names ignore case, and some programs write them as Windows paths."""
    return posixpath.normpath(unquote(part).replace("\\", "/")).lstrip("/").lower()


@cache
def _format_kind(code: str) -> tuple[str, list[str | None]]:
    """A format's kind, and if it pads with zeros, its text with ``None`` for each digit."""
    if is_date_format(code):
        return "duration" if is_timedelta_format(code) else "date", []
    if _PADDED.fullmatch(code := code.partition(";")[0]):
        tokens = [None if zero else "".join(text) for zero, *text in _TOKEN.findall(code)]
        if tokens.count(None) > 1:
            return "padded", tokens
    return "number", []
