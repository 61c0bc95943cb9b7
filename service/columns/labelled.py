"""The parts of labelled data, whether it came as a table or as a matrix."""

import re
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from model_core.arrays import Indices, Matrix
from model_core.errors import InvalidData, quote, quote_some
from model_core.notices import MOST_NAMED_ROWS, Notice
from service.columns import bulk, cells, names
from service.formats import RawMatrix, RawTable
from service.formats.limits import require_few_columns
from service.formats.raw import MANY_ROWS, as_list

_TOTAL = re.compile(
    r"\s*((grand |sub)?totals?|sum|summe|gesamt(summe|ergebnis)?|totale?( g[eé]n[eé]rale?)?|totaal"
    r"|итого|合计|总计|合計|総計):?\s*",
    re.IGNORECASE,
)


def beside(matrix: RawMatrix) -> tuple[RawTable, str, str | None]:
    """A matrix's labels and weights as a table, with the names of those two columns."""
    if matrix.y is None:
        raise InvalidData(
            "The data has X but no y. Send a label for each row: "
            '{"X": …, "y": …} in JSON, or both arrays in an .npz file.',
            "missing_target",
        )
    columns = {"y": matrix.y}
    if matrix.sample_weight is not None:
        columns["sample_weight"] = matrix.sample_weight
    for name, column in columns.items():
        if len(column) != len(matrix):
            raise InvalidData(
                f"X has {len(matrix):,} rows, but {name} has {len(column):,} values. "
                "Give one for each row.",
                "wrong_length",
            )
    return RawTable(columns), "y", "sample_weight" if len(columns) > 1 else None


def find_target(table: RawTable, target: str | None) -> str:
    if target is None:
        raise InvalidData(
            "Name the column that holds the labels with the option target. "
            f"The columns are {quote_some(table.columns, len(table.columns), 8)}.",
            "missing_target",
        )
    return names.find(target, table.columns, "target")


def refuse_weight_column(weight: str | None) -> None:
    if weight is not None:
        raise InvalidData(
            "The option weight names a column of a table. With X, send sample_weight.",
            "invalid_option",
        )


def labelled_rows(targets: Indices, target: str) -> Indices:
    rows = np.flatnonzero(targets >= 0)
    if not len(rows):
        raise InvalidData(f"No row has a label in {quote(target)}. Fill some in.", "no_labels")
    return rows


def unlabelled(target: str, count: int) -> Notice:
    message = f"Dropped {count:,} row{'s' * (count != 1)} with no label in {quote(target)}."
    return Notice("unlabelled_rows", message, target, count=count)


def as_table(matrix: Matrix, titles: list[str], source: dict[str, Any]) -> RawTable:
    require_few_columns(len(titles))
    columns = matrix.T.tolist() if len(matrix) < MANY_ROWS else map(pl.Series, matrix.T)
    return RawTable(dict(zip(titles, columns, strict=True)), source)


def only_examples(table: RawTable) -> tuple[RawTable, list[Notice]]:
    """A file without its totals row, or the headers that joining several files leaves in it."""
    if not table.written or len(table) < 3:
        return table, []
    headers = _repeated_headers(table)
    notices = []
    if headers:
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


def _repeated_headers(table: RawTable) -> list[int]:
    def holding(name: str) -> set[int]:
        column = table.columns[name]
        if isinstance(column, list):
            return {row for row, cell in enumerate(column) if cell == name}
        return set((column == name).arg_true()) if column.dtype == pl.String else set()

    # The first column may have no name of its own, and two that agree are evidence enough.
    return sorted(set.intersection(*map(holding, list(table.columns)[-2:])))


def _totals_and_footer(table: RawTable) -> list[int]:
    """A row that says "Total" and adds up a column, and any one-cell notes that follow it."""
    for row in range(len(table) - 1, max(len(table) - 5, 1), -1):
        found = [as_list(column[row : row + 1])[0] for column in table.columns.values()]
        if any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in found):
            return list(range(row, len(table))) if _adds_up(table, row) else []
        if sum(not cells.is_gap(cell) for cell in found) > 1:
            break
    return []


def _adds_up(table: RawTable, row: int) -> bool:
    for column, mark in product(table.columns.values(), ".,"):
        (cell,) = as_list(column[row : row + 1])
        unit = cells.unit_of(cells.tidy(cell)) if isinstance(cell, str) else ""
        if np.isfinite(total := cells.read_number(cell, mark, unit)):
            above = bulk.numbers(column[:row], mark, unit)
            above = above[np.abs(above) < 1e100]
            if np.count_nonzero(above) > 1 and np.isclose(above.sum(), total, rtol=1e-3):
                return True
    return False
