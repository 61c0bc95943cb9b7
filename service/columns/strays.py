"""Rows of a text file or sheet that are not data: totals, notes, and more headers."""

import re
from itertools import product, takewhile
from typing import Any

import numpy as np
import polars as pl

from model_core.errors import InvalidData, quote_some
from model_core.notices import MOST_NAMED_ROWS, Notice
from service.columns import bulk, cells
from service.formats import RawTable
from service.formats.grid import UNNAMED
from service.formats.raw import Cells, as_list, cell_at, name_key, take

_TOTAL = re.compile(
    r"\s*((grand |sub)?totals?|sum|summe|gesamt(summe|ergebnis)?|totale?( g[eé]n[eé]rale?)?|totaal"
    r"|итого|合计|总计|合計|総計):?\s*",
    re.IGNORECASE,
)
_NOTE = re.compile(r"\D\S*[ :].*[^\W\d]{2}|[^\W\d]+:|\*", re.DOTALL)
_MEASURE = re.compile(r"\W{0,2}\d\S*(?: \S+){0,2}\s*")  # a number or a date, in any notation
MOST = 1000  # in one column; more are its values
_MOST_HEADERS = 3  # below the first


def only_examples(table: RawTable) -> tuple[RawTable, list[Notice]]:
    """A file without its totals row, or the headers that joining several files leaves in it."""
    if not table.written or len(table) < 3:
        return table, []
    notices = []
    if headers := _repeated_headers(table):
        rows = tuple(map(table.row_number, headers[:MOST_NAMED_ROWS]))
        more = f", and {len(headers) - 1:,} more like it" * (len(headers) > 1)
        message = f"Dropped row {rows[0]:,}, which repeats the header{more}."
        notices.append(Notice("repeated_header", message, rows=rows, count=len(headers)))
    if totals := _totals_and_footer(table):
        footer = ", and the notes below it" * (len(totals) > 1)
        rows = tuple(map(table.row_number, totals))
        message = f"Dropped row {rows[0]:,}, which holds totals{footer}."
        notices.append(Notice("totals_row", message, rows=rows, count=len(rows)))
    if not notices:
        return table, []
    return table.take(np.delete(np.arange(len(table)), headers + totals)), notices


def is_no_value(table: RawTable, name: str, row: int) -> bool:
    """Whether a cell is of a row that training would drop: a header, a total, a lone remark."""
    if not isinstance(cell := cell_at(table.columns[name], row), str):
        return False
    if name_key(cell) == name_key(name) or _TOTAL.fullmatch(cell):
        return True
    others = (cell_at(column, row) for key, column in table.columns.items() if key != name)
    is_unit = table.row_number(row) == 1 < len(table) and not re.search(r"\d", cell)
    is_remark = is_unit or bool(_NOTE.match(cell, 0, 200))
    return is_remark and len(table.columns) > 1 and all(map(cells.is_gap, others))


def refuse_more_headers(table: RawTable) -> None:
    """Surveys put each question below its name, and instruments put the unit there."""
    rows = range(min(_MOST_HEADERS, len(table)))
    if n_headers := len(list(takewhile(lambda row: _is_header(table, row), rows))):
        first = [cell_at(column, 0) for column in table.columns.values()]
        raise InvalidData(
            f"Row 1, {quote_some(first, len(first), 3)}, is unlike the rows below it, and seems to "
            f"belong to the header. Set skip_rows={n_headers}; or if it is data, skip_rows=0.",
            "extra_header",
            row=1,
        )


def _is_header(table: RawTable, row: int) -> bool:
    """Whether no cell of the row is like its column, and at least two are plainly unlike."""
    n_unlike = 0
    for column in table.columns.values():
        cell = cell_at(column, row)
        if (is_like := None if cells.is_gap(cell) else _is_like(cell, column)) is True:
            return False
        n_unlike += (is_like is False) * (2 if cell == "Response" else 1)  # SurveyMonkey's word
    return n_unlike >= 2


def _is_like(cell: Any, column: Cells) -> bool | None:
    """None in a column of ids or prose, where any cell may stand."""
    below = [c for c in as_list(column[_MOST_HEADERS:100]) if not cells.is_gap(c)]
    if not isinstance(cell, str) or _is_measure(cell) or cell in below:
        return True
    if len(below) >= 5 and all(map(_is_measure, below)):
        return False
    if 3 * len(set(map(str, below))) > len(below) or not below:
        return None
    return len(_rows_holding(column, cell)) > 1


def _is_measure(cell: Any) -> bool:
    return not isinstance(cell, str) or (len(cell) < 60 and bool(_MEASURE.fullmatch(cell)))


def _rows_holding(column: Cells, text: str) -> set[int]:
    text = text.strip()
    if isinstance(column, list):
        return {row for row, c in enumerate(column) if isinstance(c, str) and c.strip() == text}
    if column.dtype != pl.String:
        return set()
    return set(((column == text) | (column == f" {text}") | (column == f"{text} ")).arg_true())


def _repeated_headers(table: RawTable) -> list[int]:
    titles = [name for name in table.columns if not name.startswith(UNNAMED.format(""))]
    if not titles:
        return []
    rows = sorted(_rows_holding(table.columns[titles[-1]], titles[-1]))
    for name in titles[:-1]:
        found = as_list(take(table.columns[name], np.array(rows))) if rows else []
        rows = [r for r, c in zip(rows, found, strict=True) if name_key(str(c)) == name_key(name)]
    return rows


def _totals_and_footer(table: RawTable) -> list[int]:
    """A row that says "Total" and adds up a column, and any one-cell notes that follow it."""
    for row in range(len(table) - 1, max(len(table) - 5, 1), -1):
        found = [cell_at(column, row) for column in table.columns.values()]
        if any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in found):
            return list(range(row, len(table))) if _adds_up(table, row) else []
        if sum(not cells.is_gap(cell) for cell in found) > 1:
            break
    return []


def _adds_up(table: RawTable, row: int) -> bool:
    for column, mark in product(table.columns.values(), ".,"):
        cell = cell_at(column, row)
        unit = cells.unit_of(cells.tidy(cell)) if isinstance(cell, str) else ""
        if np.isfinite(total := cells.read_number(cell, mark, unit)):
            above = bulk.numbers(column[:row], mark, unit)
            above = above[np.abs(above) < 1e100]
            if np.count_nonzero(above) > 1 and np.isclose(above.sum(), total, rtol=1e-3):
                return True
    return False
