"""Workbooks: cells are read as they are shown, and a completed copy changes nothing else."""

import io
import re
from datetime import date, datetime, time, timedelta
from functools import cache
from unittest.mock import patch
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from helpers import as_labels
from hypothesis import given
from hypothesis import strategies as st
from openpyxl.xml.constants import SHEET_MAIN_NS
from PIL import Image

import torch_nary as tn
from torch_nary.io import Options
from torch_nary.io.formats import xlsx_cells
from torch_nary.io.formats.sheet import Cell, with_cells
from torch_nary.io.formats.xlsx_package import Package
from torch_nary.io.layouts.missing import without_missing
from torch_nary.io.sources import open_source
from torch_nary.io.write import write_frame, write_sheets

SHEET = "xl/worksheets/sheet1.xml"


def members(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, change):
    parts = {name: change(name, content) for name, content in members(path).items()}
    with ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def table_of(path):
    schema = tn.read(path, sheets="orders").vocabulary.schema
    return without_missing(open_source(path, Options(sheets=["orders"]))[0], schema)


def complete(path, out, **labels):
    table = table_of(path)
    cells = {
        table.place[j]: [Cell(row, labels[name], 0.75, "=why") for row in rows]
        for j, name in enumerate(table.columns)
        if name in labels and len(rows := table.row[table.fillable()[:, j]])
    }
    write_sheets(out, [with_cells(table.sheet(), cells)])
    return openpyxl.load_workbook(out)["orders"]


def make(path, macros=False):
    with xlsxwriter.Workbook(path) as book:
        page, other = book.add_worksheet("orders"), book.add_worksheet("totals")
        postcode, day = (book.add_format({"num_format": f}) for f in ("00000", "dd/mm/yyyy"))
        page.merge_range("A1:L1", "Orders")
        page.write_row("A2", ["who", "zip", "day", "n", "double"])
        for i, who in enumerate(["Ana", "Bo", "Cy", "Di", "Ed"], 2):
            page.write(i, 0, who)
        page.write("B3", 2134, postcode)
        page.write("C3", date(2024, 1, 31), day)
        page.write_blank("C4", None, book.add_format({"bold": True}))
        page.write_column("D3", [1, "N/A", 3, 4, 5])
        page.write_formula("E3", "=D3*2", value=2)
        page.write_formula("E4", "=D4*2", value="")
        page.write_formula("E5", "=NA()", value="#N/A")
        page.merge_range("B5:C5", "n/a")
        page.write_array_formula("E6:E7", '{=IF(D6:D7,"")}', value="")
        page.write("G4", " ")
        page.write_formula("H5", '=""', value="")
        page.write_comment("A3", "Ask her")
        other.write_formula("A1", "=SUM(orders!D3:D7)", value=13)
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=orders!$D$3:$D$7"})
        page.insert_chart("A10", chart)
        Image.new("RGB", (2, 2)).save(picture := io.BytesIO(), "png")
        other.insert_image("C3", "logo.png", {"image_data": picture})
        if macros:
            book.add_vba_project(io.BytesIO(b"macros"), is_stream=True)
    # The second cell of the array gets no saved value either.
    repack(path, lambda name, xml: re.sub(rb'<c r="E7".*?</c>', b"", xml) if name == SHEET else xml)
    return path


@pytest.fixture
def orders(tmp_path):
    return make(tmp_path / "in.xlsx")


def test_formulas_and_covered_cells_are_not_fillable(orders):
    table = table_of(orders)
    assert np.argwhere(table.fillable()).tolist() == [
        *([1, j] for j in (1, 2, 3)),
        [2, 1],
        *([i, j] for i in (3, 4) for j in (1, 2)),
    ]
    part = table.with_columns(lambda name: name in ("day", "double")).with_rows(np.array([2, 1]))
    assert part.fillable().tolist() == [[False, False], [True, False]]
    assert re.search(r"no saved value.*filled: 3\.", " ".join(table.notes))


def test_only_filled_cells_and_added_columns_change(orders, tmp_path):
    page = complete(orders, out := tmp_path / "out.xlsx", who="x", n="7", double="4")
    before, after = members(orders), members(out)
    assert list(before) == list(after)
    assert [name for name in before if before[name] != after[name]] == [SHEET, "xl/styles.xml"]
    assert page["D4"].fill.fgColor.rgb == "FFD9EAD3"
    sheets = (parts[SHEET].replace(b"<v></v>", b"<v/>") for parts in (before, after))
    old, new = (set(re.findall(rb"<c [^>]*/>|<c .*?</c>", xml)) for xml in sheets)
    assert [cell[:9] for cell in old - new] == [b'<c r="D4"']
    assert before[SHEET].partition(b"</sheetData>")[2] == after[SHEET].partition(b"</sheetData>")[2]
    assert [page[at].value for at in ("D4", "G4", "I2", "I4", "J2", "J4")] == [
        *(7, " "),
        *("n probability", 0.75, "n evidence", "=why"),
    ]
    assert page["J4"].data_type == "s"


def test_a_filled_cell_has_its_columns_type_and_keeps_its_style(orders, tmp_path):
    page = complete(orders, out := tmp_path / "out.xlsx", zip="00501", day="2024-02-29")
    assert (page["B4"].value, page["B4"].number_format) == (501, "00000")
    assert (page["C4"].value, page["C4"].number_format) == (datetime(2024, 2, 29), "dd/mm/yyyy")
    assert page["C4"].font.bold and "B5:C5" in page.merged_cells
    again = tn.read(out, sheets="orders", columns=["who", "zip", "day"])
    assert again.labels(1)[1] == [("who", "Bo"), ("zip", "00501"), ("day", "2024-02-29")]


def test_formulas_are_brought_up_to_date_when_the_copy_is_opened(orders, tmp_path):
    repack(orders, lambda _, xml: re.sub(rb"<calcPr[^>]*>", b"", xml))
    complete(orders, out := tmp_path / "out.xlsx", n="7")
    assert b'</sheets><calcPr fullCalcOnLoad="1"/>' in members(out)["xl/workbook.xml"]


def test_macros_stay_or_nothing_is_written(tmp_path):
    path = make(tmp_path / "in.xlsm", macros=True)
    with pytest.raises(tn.InputError, match=r"has macros.*\.xlsm"):
        complete(path, out := tmp_path / "out.xlsx", n="7")
    assert not out.exists()
    complete(path, tmp_path / "out.xlsm", n="7")
    assert members(tmp_path / "out.xlsm")["xl/vbaProject.bin"] == b"macros"


def test_a_workbook_takes_the_type_of_its_suffix(orders, tmp_path):
    complete(orders, with_macros := tmp_path / "a.xlsm", n="7")
    assert b"macroEnabled.main" in members(with_macros)["[Content_Types].xml"]
    page = complete(with_macros, out := tmp_path / "b.xlsx", zip="00501")
    assert b"macroEnabled" not in members(out)["[Content_Types].xml"]
    assert page.parent.sheetnames == ["orders", "totals"]


@pytest.mark.parametrize(("column", "row", "name"), [(4, 1, "E4"), (2, 2, "C5"), (4, 4, "E7")])
def test_a_locked_cell_is_never_written(orders, tmp_path, column, row, name):
    sheet = with_cells(table_of(orders).sheet(), {column: [Cell(row, "1", 1, "")]})
    with pytest.raises(tn.InputError, match=f"{name} .* cannot be filled"):
        write_sheets(tmp_path / "out.xlsx", [sheet])


@pytest.mark.parametrize(
    "change",
    [
        lambda xml: re.sub(rb'(<row| <?c) r="\w+"', rb"\1", xml).replace(b' r="A', b' z="A'),
        lambda xml: re.sub(rb"<(/?)(?=[a-z])", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
    ],
    ids=["no places", "prefixes"],
)
def test_other_programs_xml(tmp_path, change):
    frame = pd.DataFrame({"who": ["Ana", "Bo"], "what": ["tea", None]})
    frame.to_excel(path := tmp_path / "a.xlsx", sheet_name="orders", index=False)
    repack(path, lambda name, xml: change(xml) if name == SHEET else xml)
    assert as_labels(tn.read(path)) == as_labels(tn.read(frame, relation="orders"))
    assert list(complete(path, tmp_path / "b.xlsx", what="jam").values)[2][:3] == (
        "Bo",
        "jam",
        0.75,
    )


@pytest.mark.parametrize("mac", [False, True])
def test_cells_are_read_as_shown(tmp_path, mac):
    shown = {
        "02134": (2134, "00000"),
        "123456": (123456, "00000"),
        "02134-0001": (21340001, r"00000\-0000"),
        "ID007": (7, '"ID"000'),
        "2.5": (2.5, "00000"),
        "1234": (1234, "#,##0.00"),
        "1850-03-04": (date(1850, 3, 4), "yyyy-mm-dd"),
        "2024-01-31 10:30:00": (datetime(2024, 1, 31, 10, 30), "d/m/yy h:mm"),
        "10:30:00": (time(10, 30), "h:mm"),
        "1 day, 6:00:00": (timedelta(hours=30), "[h]:mm"),
        "True": (True, "General"),
        "😀": ("_xD83D__xDE00_", "General"),
    }
    book = openpyxl.Workbook()
    book.epoch = datetime(1904, 1, 1) if mac else book.epoch
    book.active.append(["value", "kind"])
    for value, code in shown.values():
        book.active.append([value, "k"])
        book.active.cell(book.active.max_row, 1).number_format = code
    book.save(tmp_path / "a.xlsx")
    assert tn.read(tmp_path / "a.xlsx").vocabulary.entities == (*shown, "k")


def test_a_space_in_the_last_cell_adds_no_rows(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        page = book.add_worksheet("orders")
        page.write_row("A1", ["who", "what"])
        page.write_row("A2", ["Ana", None])
        page.write("XFD1048576", " ")
    assert table_of(path).sheet().body.shape == (1, 2)
    with pytest.raises(tn.InputError, match="too large for Excel"):
        complete(path, tmp_path / "b.xlsx", what="tea")


def test_values_keep_their_text_and_type_in_a_new_workbook(tmp_path):
    texts = ["_x0041_", "_x005F_x0041_", "_x0041\x1b", "a\rb", "007", "5", "1850-03-04"]
    values = [2**60 + 1, 0.1 + 0.2, np.float32(0.1), np.inf, True, date(1850, 3, 4), time(9, 5)]
    days = pd.to_datetime(["2020-01-02 00:00", "2020-01-02 10:30", *[None] * 5])
    frame = pd.DataFrame({"text": texts, "value": pd.Series(values, dtype=object), "day": days})
    write_frame(path := tmp_path / "a.xlsx", frame, "table")
    assert as_labels(tn.read(path)) == as_labels(tn.read(frame))
    page = openpyxl.load_workbook(path).active
    assert "".join(cell.data_type for cell in (*page["B"][1:], *page["C"][1:3])) == "snnsbsddd"
    assert {cell.data_type for cell in page["A"]} == {"s"}


@pytest.mark.parametrize("text", ["a\ufffeb", "x" * 40_000], ids=["U+FFFE", "long"])
def test_text_that_a_workbook_cannot_hold_is_refused(tmp_path, text):
    with pytest.raises(tn.InputError, match="cannot hold the text"):
        write_frame(tmp_path / "a.xlsx", pd.DataFrame({"a": [text]}), "a")
    assert not list(tmp_path.iterdir())


CELLS = [
    "<c{}/>",
    '<c{} s="1"/>',
    "<c{}><v>7</v></c>",
    '<c{} t="b"><v>1</v></c>\n',
    "<c{}><f>A1&lt;2</f></c>",
    '<c{} t="str"><f t="shared" si="0"/><v>é</v></c>',
    '<c{} t="inlineStr"><is><t>a r="B2" &amp; b</t></is></c>',
    '<c{} t="inlineStr"><is><r><rPr><b/></rPr><t>a</t></r><r><t>b</t></r></is></c>',
]
ADDRESSES = [' r="{}"', ' r="{}"', ' r="{}"', " r='{}'", ""]


@cache
def blank():
    openpyxl.Workbook().save(out := io.BytesIO())
    return out.getvalue()


def cells_of(xml):
    package = Package("a", blank())
    package.read = lambda _: xml.encode()
    sheet = xlsx_cells.Worksheet.read(package, package.sheets[0])
    return sorted(
        zip(sheet.row, sheet.column, (sheet.contents[i] for i in sheet.content), strict=True)
    )


@given(
    st.lists(st.lists(st.tuples(*map(st.sampled_from, (CELLS, ADDRESSES))), max_size=12)),
    st.booleans(),
    st.integers(20, 2000),
)
def test_cutting_repeated_cells_changes_none(rows, numbered, block):
    xml = f'<worksheet xmlns="{SHEET_MAIN_NS}"><sheetData>'
    for i, row in enumerate(rows, 1):
        cells = (c.format(at.format(f"{chr(65 + j)}{i}")) for j, (c, at) in enumerate(row))
        xml += (f'<row r="{i}">' if numbered else "<row>") + "".join(cells) + "</row>"
    xml += "</sheetData></worksheet>"
    with patch.object(xlsx_cells, "_BLOCK", block):
        assert cells_of(xml) == cells_of(f"{xml}<!-- Nothing is cut beside a comment. -->")


@pytest.mark.parametrize("prefix", [b"", b"x:"])
def test_a_repeated_cell_is_parsed_once(prefix):
    xml = b"".join(b'<c r="%s9"><v>1</v></c>' % name for name in (b"A", b"B", b"AA", b"AB"))
    kept, repeats = xlsx_cells._without_repeats(re.sub(b"(</?)", rb"\1" + prefix, xml))
    assert re.findall(rb' r="(\w+)', kept) == [b"A9", b"AB9"]
    assert repeats.T.tolist() == [[8, 1, 1], [8, 26, 1]]


def test_text_that_looks_like_cells_is_text():
    text = '<c r="A1"><v>1</v></c>' * 4
    cell = f'<c r="A1" t="str"><v><![CDATA[{text}]]></v></c>'
    xml = f'<worksheet xmlns="{SHEET_MAIN_NS}"><sheetData><row>{cell}</row></sheetData></worksheet>'
    assert cells_of(xml) == [(0, 0, ("str", None, text, False))]
