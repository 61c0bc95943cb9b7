"""The few rows that settle how a whole text file is read.

The server judges a column by all its cells: days such as 25/02/2024 put every 01/02/2024 in
February. Each such judgement asks only for a few distinct cells of a certain kind. So a piece that
carries the file's first few rows of each kind is read just as the whole file would be.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from model_core.arrays import Mask
from service.columns import bulk, inference
from service.columns.notation import (
    DATES,
    DOTTED_DATE,
    DOUBTS_PER_WITNESS,
    ENOUGH_WITNESSES,
    GROUPED,
    NUMBERS,
    SHORT_WHOLE,
    in_doubt,
)
from service.columns.reader import Reader
from service.formats import RawTable, ReadOptions

# The first keeps an unnamed column from being dropped as empty. The others are those that
# `notation` looks for.
SHAPES = (r"\S", *GROUPED.values(), SHORT_WHOLE, DOTTED_DATE, NUMBERS.matters, DATES.matters)
ENOUGH_DOUBTS = ENOUGH_WITNESSES * DOUBTS_PER_WITNESS


class Witnesses:
    def __init__(self) -> None:
        self.rows: dict[int, list[str]] = {}  # by their number in the file
        self._seen: defaultdict[tuple[int, str], set[str]] = defaultdict(set)  # by column and kind
        self._units: dict[int, str] = {}

    def add(self, rows: Sequence[list[str]], rows_before: int) -> None:
        columns = [pl.Series(cells, dtype=pl.String) for cells in zip(*rows, strict=True)]
        for at, column in enumerate(columns):
            for kind, found, n_wanted in self._kinds(at, column):
                seen = self._seen[at, kind]
                for row in np.flatnonzero(found).tolist():
                    if len(seen) == n_wanted:
                        break
                    if rows[row][at] not in seen:
                        seen.add(rows[row][at])
                        self.rows[rows_before + row + 1] = rows[row]

    def _kinds(self, at: int, column: pl.Series) -> Iterator[tuple[str, Mask, int]]:
        """Each kind that is still wanted, its rows, and how many distinct cells tell enough."""
        for shape in SHAPES:
            if not self._seen[at, shape]:
                yield shape, column.str.contains(shape).to_numpy(), 1
        for notation in (NUMBERS, DATES):
            choices = [c for c in notation.choices if len(self._seen[at, c]) < ENOUGH_WITNESSES]
            if choices and bulk.matches(column, notation.matters):
                read = {c: notation.read(column, c, self._unit(at, column)) for c in choices}
                for choice, values in read.items():
                    yield choice, np.isinf(values), ENOUGH_WITNESSES
                for one, other in combinations(choices, 2):
                    yield one + other, in_doubt(read[one], read[other]), ENOUGH_DOUBTS

    def _unit(self, at: int, column: pl.Series) -> str:
        reader = Reader(RawTable({"": column}), ReadOptions())
        self._units[at] = self._units.get(at) or inference.declare(reader, "", "number").unit
        return self._units[at]
