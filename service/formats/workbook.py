"""Excel workbooks. A cell keeps its own type, so only text cells have a notation to work out."""

import posixpath
import re
from collections.abc import Iterable
from datetime import timedelta
from io import BytesIO
from typing import Any, TypeAlias
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from model_core.errors import InvalidData, did_you_mean, quote, quote_some
from service.formats import grid
from service.formats.dialect import ReadOptions
from service.formats.limits import require_within
from service.formats.percents import percent_cells
from service.formats.raw import EXACT_INTEGERS, Percent, RawTable, no_rows, pack

Place: TypeAlias = tuple[int, int]  # a row and a column, from 0

CELL_BYTES = 16  # about the least that a cell takes in a sheet's XML
_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
_UNSAVED_FORMULA = re.compile(rb'<c r="([A-Z]+)(\d+)"(?: s="\d+")?><f>[^<]*</f><v(?: ?/>|></v>)')


def read(body: bytes, archive: ZipFile, max_bytes: int, options: ReadOptions) -> RawTable:
    # A sheet is loaded as a full rectangle, so one stray cell far away can stand for gigabytes.
    n_cells = sum(_extent(archive.read(member)) for member in archive.infolist())
    require_within(n_cells * CELL_BYTES, max_bytes)
    book = CalamineWorkbook.from_filelike(BytesIO(body))
    sheet = _choose_sheet(book, options.sheet)
    xml = _sheet_xml(archive, sheet)
    _refuse_unsaved_formulas(xml)
    loaded = book.get_sheet_by_name(sheet, load_merged_cells=True)
    rows = loaded.to_python(skip_empty_area=False)
    header_row = options.header_row
    if header_row is None:
        header_row = grid.find_header(rows[: grid.TOP_ROWS])
    if "xl/styles.xml" in archive.namelist():
        _mark_percents(rows, percent_cells(archive.read("xl/styles.xml"), xml))
    if header_row >= len(rows):
        raise no_rows(f"Sheet {quote(sheet)} has nothing below its header.")
    if merged := [cells for cells in loaded.merged_cell_ranges or () if cells[0][0] >= header_row]:
        _fill_down(rows, merged)
    header = list(map(_cell, rows[header_row - 1])) if header_row else [None] * len(rows[0])
    below = grid.without_footer(rows[header_row + (options.skip_rows or 0) :], options.skip_footer)
    columns = [pack(list(map(_cell, cells))) for cells in zip(*below, strict=True)]
    return grid.to_table(
        header, columns, {"format": "xlsx", "sheet": sheet, "header_row": header_row}
    )


def _extent(xml: bytes) -> int:
    letters, n_rows = {b"A"}, 0
    for cell in _FILLED_CELL.finditer(xml):
        letters.add(cell[1])
        n_rows = max(n_rows, int(cell[2]))
    return n_rows * _column_number(max((len(name), name.upper()) for name in letters)[1])


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _sheet_xml(archive: ZipFile, sheet: str) -> bytes:
    book, links = (
        ElementTree.fromstring(archive.read(path))
        for path in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
    )
    entries = (entry for entry in book.iterfind("{*}sheets/{*}sheet") if entry.get("name") == sheet)
    ids = {value for entry in entries for key, value in entry.items() if key.endswith("}id")}
    paths = {
        posixpath.join("/xl", link.get("Target", "")) for link in links if link.get("Id") in ids
    }
    return b"".join(archive.read(name) for name in archive.namelist() if f"/{name}" in paths)


def _mark_percents(rows: list[list[Any]], cells: Iterable[tuple[bytes, int]]) -> None:
    for letters, number in cells:
        row, at = rows[number - 1] if number <= len(rows) else [], _column_number(letters) - 1
        if at < len(row) and type(row[at]) in (int, float):
            row[at] = Percent(row[at])


def _refuse_unsaved_formulas(xml: bytes) -> None:
    """Libraries write formulas without working them out."""
    columns = set()
    for cell in _UNSAVED_FORMULA.finditer(xml):
        if cell[1] in columns:  # one alone is a total
            raise InvalidData(
                f"Cell {(cell[1] + cell[2]).decode()} has a formula but no saved value. Open the "
                "workbook in a spreadsheet program and save it, or write the values.",
                "unsaved_formula",
            )
        columns.add(cell[1])


def _choose_sheet(book: CalamineWorkbook, wanted: str | None) -> str:
    """The sheet asked for, or the only one that is more than a few notes."""
    names = book.sheet_names
    listed = f"The workbook has the sheets {quote_some(names, len(names))}."
    if wanted is not None:
        if wanted not in names:
            raise InvalidData(
                f"There is no sheet {quote(wanted)}.{did_you_mean(wanted, names)} {listed}",
                "unknown_sheet",
            )
        return wanted
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    if len(shown) < 2:
        return (shown or names)[0]
    loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
    sheets = [sheet for sheet in loaded if sheet.height > 1]
    tables = [sheet for sheet in sheets if sheet.width > 1] or sheets
    if len(tables) > 1:
        raise InvalidData(
            f"More than one sheet holds a table. {listed} Choose one with the option sheet.",
            "ambiguous_sheet",
        )
    return tables[0].name if tables else shown[0]


def _fill_down(rows: list[list[Any]], merged: list[tuple[Place, Place]]) -> None:
    """Cells merged down a column show one value for all their rows, and store it in the first."""
    # A row with nothing of its own is part of a tall record, and not a copy of it.
    is_record = [row.count("") < len(row) for row in rows]
    for (top, column), (bottom, _) in merged:
        for row in range(top + 1, min(bottom + 1, len(rows))):
            is_empty = rows[row][column : column + 1] == [""]
            if not (is_record[row] and is_empty and rows[top][column] != ""):
                break
            rows[row][column] = rows[top][column]


def _cell(value: Any) -> Any:
    if type(value) is float:
        return int(value) if value.is_integer() and abs(value) < EXACT_INTEGERS else value
    if isinstance(value, timedelta):
        return value / timedelta(days=1)
    return None if value == "" else value
