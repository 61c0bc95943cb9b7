"""The parts of labelled data, whether it came as a table or as a matrix."""

import re
from typing import Any

import numpy as np
import polars as pl

from model_core.arrays import Indices, Matrix
from model_core.errors import InvalidData, quote, quote_some
from service.columns import bulk, names
from service.formats import RawMatrix, RawTable
from service.formats.raw import as_list

_TOTAL = re.compile(
    r"\s*((grand |sub)?totals?|sum|summe|gesamt|totale?|итого|合计|总计|合計):?\s*", re.IGNORECASE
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
    for name, cells in columns.items():
        if len(cells) != len(matrix):
            raise InvalidData(
                f"X has {len(matrix):,} rows, but {name} has {len(cells):,} values. "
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


def as_table(matrix: Matrix, titles: list[str], source: dict[str, Any]) -> RawTable:
    return RawTable({name: pl.Series(matrix[:, at]) for at, name in enumerate(titles)}, source)


def without_totals(table: RawTable) -> tuple[RawTable, list[str]]:
    """A spreadsheet's last row is no example if it says "Total" and adds up a column."""
    n_rows = len(table)
    if not table.written or n_rows < 3:
        return table, []
    last = (as_list(column[-1:])[0] for column in table.columns.values())
    if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell) for cell in last):
        return table, []
    for column in table.columns.values():
        for mark in ".," if np.isfinite(bulk.numbers(column[-1:], ".")[0]) else ",":
            values = bulk.numbers(column, mark)
            above = values[:-1][np.abs(values[:-1]) < 1e100]
            if np.count_nonzero(above) > 1 and np.isclose(above.sum(), values[-1], rtol=1e-3):
                return table.take(np.arange(n_rows - 1)), [f"Dropped row {n_rows:,}, the totals."]
    return table, []
