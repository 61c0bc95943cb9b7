"""Naming the cells that do not fit their column, and what to do about them."""

import re
from typing import Any, NamedTuple

import numpy as np

from model_core.arrays import Mask
from model_core.errors import InvalidData, quote
from service.columns import cells
from service.formats.raw import RawTable, cell_at, in_all


class Refusals(NamedTuple):
    table: RawTable
    is_piece: bool  # of a longer file, whose other faults and whose ends are unknown
    is_training: bool

    def of_cells(self, name: str, wrong: Mask, what: str, remedy: str, code: str) -> InvalidData:
        table, rows = self.table, np.flatnonzero(wrong)
        places = [
            f"Row {table.row_number(row)}, column {quote(name)}: "
            + quote(cell_at(table.columns[name], row))
            for row in rows[:5].tolist()
        ]
        message = f"{places[0]} is not {what}{'' if self.is_piece else in_all(len(rows))}. {remedy}"
        is_at_an_end = len(table) > 5 and not 1 < rows[0] < len(table) - 3
        if table.written and is_at_an_end and not self.is_piece:
            option = "skip_rows" if rows[0] <= 1 else "skip_footer"
            message += f" If the row is not data, set {option}."
        return InvalidData(message, code, places, table.row_number(rows[0]))

    def of_numbers(self, name: str, wrong: Mask, unit: str) -> InvalidData:
        what = "a finite number" if unit in ("", cells.FRACTION) else f"a number in {quote(unit)}"
        hint = _number_hint(self._first(name, wrong), unit)
        return self.of_cells(name, wrong, what, self._remedy(name, hint), "not_a_number")

    def of_dates(self, name: str, wrong: Mask, unit: str) -> InvalidData:
        what, cell = "a clear date", self._first(name, wrong)
        if unit == cells.CLOCK:
            what, hint = "a time of day", "Write times as 15:30."
        elif self.table.written and 10_000 < cells.read_number(cell) < 100_000:
            hint = "If it is a spreadsheet's serial number, format the column as dates."
        elif isinstance(cell, str):
            hint = "Write dates as 2024-01-31, with all of the year, or set date_order."
        else:
            hint = 'Write dates as "2024-01-31"; pandas does so with date_format="iso".'
        return self.of_cells(name, wrong, what, self._remedy(name, hint), "not_a_date")

    def _first(self, name: str, wrong: Mask) -> Any:
        return cell_at(self.table.columns[name], int(wrong.argmax()))

    def _remedy(self, name: str, hint: str) -> str:
        if not self.is_training:
            return f"Correct the cell or leave it empty. {hint}".strip()
        return (
            f"Correct the cell, leave it empty, or set types={name[:60]}:category. If it means a "
            f"missing value, name it in the option gaps. {hint}".strip()
        )


def _number_hint(cell: Any, unit: str) -> str:
    given = cells.unit_of(cells.tidy(cell)) if isinstance(cell, str) else ""
    if given != unit and given:
        return (
            f"The column's numbers are {f'in {quote(unit)}' if unit else 'written with no unit'}."
        )
    if given != unit and unit in cells.SCALES:
        return f"Write {quote(unit)} after it, since a bare number could be on either scale."
    has_mark = isinstance(cell, str) and re.search("[.,]", cell)
    return "If the decimal mark is another, set decimal." if has_mark else ""
