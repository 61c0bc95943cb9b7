"""Reading a raw table's columns as given types, and naming the cells that do not fit."""

import re
from collections import Counter
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from model_core.arrays import Indices, Mask, Matrix, Vector
from model_core.errors import InvalidData, quote
from model_core.notices import Notice
from model_core.table import Categories, Column, Table
from service.columns import bulk, cells
from service.columns.layout import Layout
from service.columns.notation import (
    DATES,
    NUMBERS,
    Expected,
    Notation,
    Readings,
    expected_decimal,
    expected_order,
)
from service.formats import RawTable, ReadOptions
from service.formats.limits import require_mostly_present
from service.formats.raw import as_list, in_all, take

_REGION = re.compile(r"(?!NO$)[A-Z]{2}|EMEA|APAC|APJ|LATAM|EUR|ROW")


class Reader:
    """Keeps what inference has read, so that no column is read twice."""

    def __init__(self, table: RawTable, options: ReadOptions, *, training: bool = False) -> None:
        self.table = table
        self.options = options
        self.training = training
        # The notation that the table turned out to have; set by `read`.
        self.decimal: str | None = None
        self.date_order: str | None = None
        self._notices = table.notices
        self._readings: dict[tuple[str, str, str], Readings] = {}
        self._distinct: dict[str, bulk.Distinct] = {}

    def read(self, layout: Layout) -> Table:
        """The table, which must have every column of the layout."""
        schema, n_rows = layout.table_schema, len(self.table)
        numbers, dates, vectors, categories, texts = [], [], {}, {}, {}
        for column in schema.columns:
            name = column.name
            match column.type:
                case "number":
                    numbers.append(name)
                case "category":
                    categories[name] = self._categories(name, layout)
                case "date":
                    dates.append(name)
                case "text":
                    texts[name] = self._texts(name)
                case "vector":
                    vectors[name] = self._vectors(column)
        matrix = self._numbers(numbers, layout) if numbers else np.empty((n_rows, 0), np.float32)
        if vectors:
            blocks = vectors | dict(zip(numbers, matrix.T[:, :, None], strict=True))
            matrix = np.hstack([blocks[name] for name in schema.spans])
        days = self._dates(dates, layout) if dates else {}
        return Table(schema, matrix, categories, days, texts, notices=self._notices)

    def readings(self, name: str, notation: Notation, unit: str = "") -> Readings:
        key = (name, notation.option, unit)
        if key not in self._readings:
            column, given = self.table.columns[name], getattr(self.options, notation.option)
            self._readings[key] = (
                {given: notation.read(column, given, unit)}
                if given
                else notation.readings(column, unit)
            )
        return self._readings[key]

    def distinct(self, name: str) -> bulk.Distinct:
        if name not in self._distinct:
            self._distinct[name] = bulk.distinct(self.table.columns[name])
        return self._distinct[name]

    def level_counts(self, name: str) -> Counter[str]:
        found, codes = self.distinct(name)
        counts = Counter[str]()
        for cell, count in zip(found, np.bincount(codes).tolist(), strict=True):
            if level := cells.read_level(cell):
                counts[level] += count
        return counts

    def has_na_for_gaps(self, name: str) -> bool:
        """Whether `NA` in a column of codes or words is R's gap, and not a place or an answer."""
        found = self.distinct(name).cells
        if "NA" not in found:
            return False
        others = {cells.read_level(cell) or "" for cell in found} - {"NA"}
        if "" in others or not others:  # a file has one way to write a gap
            return False
        if all(level.isdigit() or level.lower() in ("true", "false") for level in others):
            return True
        return not any(map(_REGION.fullmatch, others)) and self._has_na_among_numbers

    @cached_property
    def _has_na_among_numbers(self) -> bool:
        with_na = (column for column in self.table.columns.values() if bulk.matches(column, "^NA$"))
        samples = ([cell for cell in bulk.sample(column) if cell != "NA"] for column in with_na)
        return any(
            some and not np.isinf(bulk.numbers(some, mark)).any()
            for some in samples
            for mark in ".,"
        )

    def weights(self, name: str, layout: Layout) -> Vector:
        expected = expected_decimal(self.table, [name], layout.decimal, layout.delimiter)
        weights = self._settle([name], NUMBERS, {}, expected)[0][name]
        if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
            remedy = "Give each row a finite weight of 0 or more."
            raise self.refusal(name, wrong, "a weight", remedy, "invalid_weight")
        if not 0 < weights.max() < 1e100:
            state = "too large to add up" if weights.any() else "all 0"
            raise InvalidData(
                f"The weights in {quote(name)} are {state}. An ordinary row has the weight 1.",
                "invalid_weight",
            )
        return weights

    def refusal(self, name: str, wrong: Mask, what: str, remedy: str, code: str) -> InvalidData:
        rows, column = np.flatnonzero(wrong), self.table.columns[name]
        places = [
            f"Row {self.table.row_number(row)}, column {quote(name)}: "
            + quote(as_list(column[row : row + 1])[0])
            for row in rows[:5].tolist()
        ]
        return InvalidData(f"{places[0]} is not {what}{in_all(len(rows))}. {remedy}", code, places)

    def _numbers(self, names: list[str], layout: Layout) -> Matrix:
        columns, units = self.table.columns, layout.units
        mark = self.options.decimal or layout.decimal
        if self.training or self.table.written:
            expected = expected_decimal(self.table, names, mark, layout.delimiter)
            settled, self.decimal = self._settle(names, NUMBERS, units, expected)
            values = list(settled.values())
        else:  # a record's meaning never depends on the others in its batch
            values = [bulk.numbers(columns[name], mark, units.get(name, "")) for name in names]
        matrix = _side_by_side(values)
        if np.count_nonzero(wrong := np.isinf(matrix)):
            at = int(wrong.any(axis=0).argmax())
            unit, row = units.get(names[at], ""), int(wrong[:, at].argmax())
            remedy = self._remedy(names[at], _number_hint(columns[names[at]][row], unit))
            what = f"a number in {quote(unit)}" if unit else "a finite number"
            raise self.refusal(names[at], wrong[:, at], what, remedy, "not_a_number")
        return matrix

    def _dates(self, names: list[str], layout: Layout) -> dict[str, Vector]:
        order = self.options.date_order or layout.date_order
        if self.training or self.table.written:
            expected = expected_order(self.table, names, order)
            dates, self.date_order = self._settle(names, DATES, {}, expected)
            if order and self.date_order not in (None, order):
                self._warn_of_lone_witness(names, order)
        else:
            dates = {name: bulk.dates(self.table.columns[name], order) for name in names}
        for name, days in dates.items():
            if np.count_nonzero(wrong := np.isinf(days)):
                hint = "Write dates as 2024-01-31, with all of the year, or set date_order."
                if not isinstance(self.table.columns[name][int(wrong.argmax())], str):
                    hint = 'Write dates as "2024-01-31"; pandas does so with date_format="iso".'
                remedy = self._remedy(name, hint)
                raise self.refusal(name, wrong, "a clear date", remedy, "not_a_date")
        return dates

    def _warn_of_lone_witness(self, names: list[str], trained: str) -> None:
        """A file may show its own date order, but one cell that does so may be a slip."""
        witnesses = set()
        for column in map(self.table.columns.__getitem__, names):
            rows = np.flatnonzero(np.isinf(DATES.read(column, trained, "")))
            witnesses.update(bulk.distinct(take(column, rows)).cells)
        if len(witnesses) == 1:
            self._notices = [
                *self._notices,
                Notice(
                    "lone_date_witness",
                    f"Only {quote(witnesses.pop())} shows that the dates are not written as in "
                    f"training, and all are read as {self.date_order}. If it is a slip, mend it.",
                ),
            ]

    def _settle(
        self, names: list[str], notation: Notation, units: Mapping[str, str], expected: Expected
    ) -> tuple[dict[str, Vector], str | None]:
        readings = {name: self.readings(name, notation, units.get(name, "")) for name in names}
        return notation.settle(self.table, readings, expected)

    def _remedy(self, name: str, hint: str) -> str:
        if not self.training:
            return f"Correct the cell or leave it empty. {hint}".strip()
        return (
            f"Correct the cell, leave it empty, or set types={name[:60]}:category. {hint}".strip()
        )

    def _spelt(
        self, name: str, read: Callable[[Any], str | None]
    ) -> tuple[list[Any], Indices | None]:
        """The spellings of a column's cells, and each row's place among them if that differs."""
        column = self.table.columns[name]
        found, codes = (column, None) if isinstance(column, list) else self.distinct(name)
        spelt = list(map(read, found))
        if None in spelt:
            wrong = np.array([text is None for text in spelt])
            remedy = "Send a string, a finite number, a boolean or null."
            wrong = wrong if codes is None else wrong[codes]
            raise self.refusal(name, wrong, "a single value", remedy, "not_a_value")
        return spelt, codes

    def _categories(self, name: str, layout: Layout) -> Categories:
        respell, gap = layout.spellers[name], layout.gap_words.get(name)
        spelt, rows = self._spelt(name, cells.read_level)
        levels: dict[str, int] = {}
        codes = np.array(
            [
                levels.setdefault(respell(level), len(levels)) if level and level != gap else -1
                for level in spelt
            ],
            np.int32,
        )
        return Categories(codes if rows is None else codes[rows], list(levels))

    def _texts(self, name: str) -> list[str]:
        spelt, rows = self._spelt(name, cells.read_text)
        return spelt if rows is None else [spelt[row] for row in rows.tolist()]

    def _vectors(self, column: Column) -> Matrix:
        raw, width = self.table.columns[column.name], column.width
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
            raise self.refusal(column.name, wrong, what, remedy, "not_a_vector")
        if len(full) == len(raw):
            return full
        require_mostly_present(len(raw) * width, full.size, "Leave out the rows with no vector.")
        vectors = np.full((len(raw), width), cells.GAP, full.dtype)
        vectors[given] = full
        return vectors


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


def _side_by_side(columns: list[Vector], step: int = 4096) -> Matrix:
    if len(columns[0]) <= step:
        return np.ascontiguousarray(np.array(columns).T)
    matrix = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(matrix), step):  # a block at a time stays in the cache
        matrix[start : start + step] = _side_by_side([c[start : start + step] for c in columns])
    return matrix


def _stack(rows: list[list[Any]], width: int) -> Matrix:
    matrix = np.empty((len(rows), width))
    for at, row in enumerate(rows):
        matrix[at] = row if set(map(type, row)) == {float} else list(map(cells.read_number, row))
    return matrix
