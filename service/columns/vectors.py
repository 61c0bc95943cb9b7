"""A column of arrays, such as embeddings, as a matrix."""

from typing import Any

import numpy as np
import polars as pl

from model_core.arrays import Matrix
from model_core.table import Column
from service.columns import bulk, cells
from service.columns.refusals import Refusals
from service.formats.limits import require_mostly_present
from service.formats.raw import Cells, as_list


def read_vectors(raw: Cells, column: Column, refusals: Refusals) -> Matrix:
    width = column.width
    if isinstance(raw, pl.Series) and raw.dtype == pl.List:
        given = raw.is_not_null().to_numpy()
        wrong = (raw.list.len() != width).fill_null(False).to_numpy(writable=True)
        full = raw.filter(given & ~wrong).list.to_array(width).to_numpy()
    else:
        raw = as_list(raw)
        items = list(map(cells.read_vector, raw))
        given = np.array([not cells.is_gap(cell) for cell in raw])
        wrong = given & np.array([row is None or len(row) != width for row in items])
        full = _stack([row for row in items if row and len(row) == width], width)
    wrong[given & ~wrong] = np.isinf(full).any(axis=1)
    if wrong.any():
        what = f"an array of {width:,} finite numbers"
        remedy = "Give every row the same number of values, or null."
        if bulk.matches(raw, r"\.\.\."):
            remedy = "Its '...' stands for values that were left out. Save array.tolist()."
        raise refusals.of_cells(column.name, wrong, what, remedy, "not_a_vector")
    if len(full) == len(raw):
        return full
    require_mostly_present(len(raw) * width, full.size, "Leave out the rows with no vector.")
    vectors = np.full((len(raw), width), cells.GAP, full.dtype)
    vectors[given] = full
    return vectors


def _stack(rows: list[list[Any]], width: int) -> Matrix:
    matrix = np.empty((len(rows), width))
    for at, row in enumerate(rows):
        matrix[at] = row if set(map(type, row)) == {float} else list(map(cells.read_number, row))
    return matrix
