"""The few rows that settle how a whole text file is read.

The server judges a column by all its cells: one 25/02/2024 makes every 01/02/2024 a day in
February. Each such judgement asks only whether some row of a certain kind exists. So a piece that
carries the file's first row of each kind is read just as the whole file would be.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from model_core.arrays import Mask
from service.columns import bulk, inference
from service.columns.notation import DATES, GROUPED, NUMBERS, SHORT_WHOLE
from service.columns.reader import Reader
from service.formats import RawTable, ReadOptions

# The first keeps an unnamed column from being dropped as empty. The others tell `usual_decimal`
# whether a mark may stand between thousands.
SHAPES = (r"\S", *GROUPED.values(), SHORT_WHOLE, NUMBERS.matters, DATES.matters)


class Witnesses:
    def __init__(self) -> None:
        self.rows: dict[int, list[str]] = {}  # by their number in the file
        self._seen: set[tuple[int, str]] = set()  # each column's kinds that have a witness
        self._units: dict[int, str] = {}

    def add(self, rows: Sequence[list[str]], rows_before: int) -> None:
        columns = [pl.Series(cells, dtype=pl.String) for cells in zip(*rows, strict=True)]
        for at, column in enumerate(columns):
            for kind, found in self._unseen_kinds(at, column):
                if found.any():
                    row = int(found.argmax())
                    self._seen.add((at, kind))
                    self.rows[rows_before + row + 1] = rows[row]

    def _unseen_kinds(self, at: int, column: pl.Series) -> Iterator[tuple[str, Mask]]:
        for shape in SHAPES:
            if (at, shape) not in self._seen:
                yield shape, column.str.contains(shape).to_numpy()
        for notation in (NUMBERS, DATES):
            open_choices = [c for c in notation.choices if (at, c) not in self._seen]
            if open_choices and bulk.matches(column, notation.matters):
                for choice in open_choices:  # a cell that a choice cannot read rules it out
                    yield choice, np.isinf(notation.read(column, choice, self._unit(at, column)))

    def _unit(self, at: int, column: pl.Series) -> str:
        reader = Reader(RawTable({"": column}), ReadOptions())
        self._units[at] = self._units.get(at) or inference.declare(reader, "", "number").unit
        return self._units[at]
