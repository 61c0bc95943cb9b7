"""The few rows that settle how a whole text file is read.

A column is judged by all its cells: days such as 25/02/2024 put every 01/02/2024 in February. Each
such judgement asks only for a few distinct cells of a certain kind. So the file's first few rows of
each kind settle its notation just as all of them would.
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
from service.formats import RawTable, ReadOptions, grid
from service.formats.csv_outline import Outline
from service.formats.raw import pack

# The first keeps an unnamed column from being dropped as empty. The others are those that
# `notation` looks for.
SHAPES = (r"\S", *GROUPED.values(), SHORT_WHOLE, DOTTED_DATE, NUMBERS.matters, DATES.matters)
ENOUGH_DOUBTS = ENOUGH_WITNESSES * DOUBTS_PER_WITNESS


class Witnesses:
    def __init__(self) -> None:
        self._rows: dict[int, list[str]] = {}  # by their position in the file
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
                        self._rows[rows_before + row] = rows[row]

    def as_table(self, outline: Outline) -> tuple[RawTable, list[int]]:
        """With the columns that the whole file has, and the place of each in a row."""
        origin = sorted(self._rows)
        columns = list(zip(*map(self._rows.__getitem__, origin), strict=True))
        heights = [len("".join(cells).strip()) for cells in columns]
        names = grid.name_columns(outline.header, heights, outline.header_row)
        cells = {name: pack(list(columns[at])) for name, at in names.items()}
        table = RawTable(cells, outline.source, written=True, origin=np.array(origin))
        return table, list(names.values())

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
