"""The parts of labelled data, whether it came as a table or as a matrix."""

from typing import Any

import numpy as np
import polars as pl

from model_core.arrays import Indices, Matrix
from model_core.errors import InvalidData, quote, quote_some
from model_core.notices import Notice
from service.columns import names
from service.formats import RawMatrix, RawTable
from service.formats.limits import require_few_columns
from service.formats.raw import MANY_ROWS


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
