"""Reading a raw table's columns as given types."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from itertools import takewhile
from types import NoneType
from typing import Any

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.errors import InvalidData, quote
from model_core.notices import MOST_NAMED_ROWS, Notice
from model_core.table import Categories, Table
from service.columns import bulk, cells, gaps, spellings, strays
from service.columns.layout import Layout
from service.columns.notation import (
    DATES,
    NUMBERS,
    Notation,
    Readings,
    Settled,
    refuse_half_converted,
)
from service.columns.refusals import Refusals
from service.columns.vectors import read_vectors
from service.formats import RawTable, ReadOptions
from service.formats.raw import MANY_ROWS, without

_REGION = re.compile(r"(?!NO$)[A-Z]{2}|EMEA|APAC|APJ|LATAM|EUR|ROW")


class Reader:
    """Keeps what inference has read, so that no column is read twice."""

    def __init__(self, table: RawTable, options: ReadOptions, *, training: bool = False) -> None:
        self.table = table
        self.options = options
        self.training = training
        self._readings: dict[tuple[str, str, str], Readings] = {}
        self._distinct: dict[str, bulk.Distinct] = {}

    def read(self, layout: Layout) -> tuple[Table, dict[str, str | None]]:
        """The table, which must have every column of the layout; and the notation that it shows."""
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
                    vectors[name] = read_vectors(self.table.columns[name], column, self._refusals)
        inputs = Table(schema, np.empty((n_rows, 0), np.float32), categories, texts=texts)
        shown, notices = {}, [*self.table.notices]
        if numbers:
            values, _, shown["decimal"], said = self.settle(NUMBERS, numbers, layout)
            inputs.numbers = self._numbers(values, layout)
            notices += said
        if vectors:
            blocks = vectors | dict(zip(numbers, inputs.numbers.T[:, :, None], strict=True))
            inputs.numbers = np.hstack([blocks[name] for name in schema.spans])
        if dates:
            inputs.dates, orders, shown["date_order"], said = self.settle(DATES, dates, layout)
            self._finish_dates(inputs, layout)
            notices += [*said, *self.overruled(orders, layout)]
        inputs.notices = notices
        return inputs, shown

    def settle(self, notation: Notation, names: list[str], layout: Layout) -> Settled:
        """Columns of numbers or of dates, with infinity for each cell that does not fit."""
        if self.training:
            return self._by_evidence(notation, names, layout)
        columns, units = self.table.columns, layout.units
        usual = getattr(self.options, notation.option) or getattr(layout, notation.option)
        if not self.table.written:  # a record's meaning never depends on the others in its batch
            return Settled(
                {n: notation.read(columns[n], usual, units.get(n, "")) for n in names}, {}
            )
        if names and len(self.table) < MANY_ROWS and not self.options.piece:
            given = getattr(self.options, notation.option)
            expected = notation.expect(self.table, names, usual, layout.delimiter)
            if settled := notation.settle_at_once(self.table, names, units, given, expected):
                return settled
        return self._past_strays(notation, names, layout)

    def _past_strays(self, notation: Notation, names: list[str], layout: Layout) -> Settled:
        """Training drops notes and totals. Here they keep their place, so that answers line up."""
        settled, table = self._by_evidence(notation, names, layout), self.table
        cleared, notices = {}, []
        for name, values in settled.values.items():
            wrong = np.flatnonzero(np.isinf(values))[: strays.MOST].tolist()
            if rows := list(takewhile(partial(strays.is_no_value, table, name), wrong)):
                cleared[name] = without(table.columns[name], rows)
                first = list(map(table.row_number, rows[:MOST_NAMED_ROWS]))
                notices.append(Notice.of_doubt("not_data", name, first, len(rows)))
        if not cleared:
            return settled
        reader = Reader(replace(table, columns=table.columns | cleared), self.options)
        return reader._by_evidence(notation, names, layout)._replace(notices=notices)

    def overruled(self, orders: dict[str, str], layout: Layout) -> list[Notice]:
        """A file may show its own date order, but the cells that show it may be slips."""
        notices = []
        trained = None if self.options.date_order else layout.date_order
        for name, order in orders.items() if trained else ():
            if order != trained:
                text = (
                    f"the dates are read as {order}, as the file shows, and not as {trained}, as "
                    "in training. If a few slips caused that, mend them; if not, set date_order."
                )
                notices.append(Notice.of_column("date_order_changed", name, text))
        return notices

    def readings(self, name: str, notation: Notation, unit: str = "") -> Readings:
        key = (name, notation.option, unit)
        if key not in self._readings:
            column, given = self.table.columns[name], getattr(self.options, notation.option)
            own = self.options.piece.notation.get(name) if self.options.piece else None
            given = own if own in notation.choices else given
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
        if "NA" not in found and " NA" not in found:
            return False
        others = {cells.read_level(cell) or "" for cell in found} - {"NA"}
        if "" in others or not others:  # a file has one way to write a gap
            return False
        if all(level.isdigit() or level.lower() in ("true", "false") for level in others):
            return True
        return not any(map(_REGION.fullmatch, others)) and self._has_na_among_numbers

    @cached_property
    def _has_na_among_numbers(self) -> bool:
        with_na = (
            column for column in self.table.columns.values() if bulk.matches(column, "^ ?NA$")
        )
        samples = (
            [cell for cell in bulk.sample(column) if cell not in ("NA", " NA")]
            for column in with_na
        )
        return any(
            some and not np.isinf(bulk.numbers(some, mark)).any()
            for some in samples
            for mark in ".,"
        )

    def weights(self, name: str, layout: Layout) -> Vector:
        weights = self._by_evidence(NUMBERS, [name], layout).values[name]
        if (wrong := ~(np.isfinite(weights) & (weights >= 0))).any():
            remedy = "Give each row a finite weight of 0 or more."
            raise self._refusals.of_cells(name, wrong, "a weight", remedy, "invalid_weight")
        if not 0 < weights.max() < 1e100:
            state = "too large to add up" if weights.any() else "all 0"
            raise InvalidData(
                f"The weights in {quote(name)} are {state}. An ordinary row has the weight 1.",
                "invalid_weight",
            )
        return weights

    @property
    def _refusals(self) -> Refusals:
        return Refusals(self.table, bool(self.options.piece), self.training)

    def _by_evidence(self, notation: Notation, names: list[str], layout: Layout) -> Settled:
        usual = getattr(self.options, notation.option) or getattr(layout, notation.option)
        expected = notation.expect(self.table, names, usual, layout.delimiter)
        readings = {n: self.readings(n, notation, layout.units.get(n, "")) for n in names}
        return notation.settle(self.table, readings, expected)

    def _numbers(self, values: dict[str, Vector], layout: Layout) -> Matrix:
        for name in layout.gaps.keys() & values.keys():
            is_gap = gaps.among_numbers(values[name], layout.gaps[name])
            values[name] = np.where(is_gap, cells.GAP, values[name])
        matrix = _side_by_side(list(values.values()))
        if np.count_nonzero(wrong := np.isinf(matrix)):
            at = int(wrong.any(axis=0).argmax())
            name = list(values)[at]
            raise self._refusals.of_numbers(name, wrong[:, at], layout.units.get(name, ""))
        return matrix

    def _finish_dates(self, inputs: Table, layout: Layout) -> None:
        """Refuse cells that are no dates, and add what their zones and the option gaps say."""
        for name, days in inputs.dates.items():
            if self.table.written:
                refuse_half_converted(self.table, name)
            if np.count_nonzero(wrong := np.isinf(days)):
                raise self._refusals.of_dates(name, wrong, layout.units.get(name, ""))
            ahead = bulk.offsets(self.table.columns[name]) if layout.local_times else None
            if ahead is not None:
                inputs.offsets[name] = ahead
            if name in layout.gaps:
                is_gap = gaps.among_dates(inputs.local_dates(name), layout.gaps[name])
                inputs.dates[name] = np.where(is_gap, cells.GAP, days)

    def _spelt(
        self, name: str, read: Callable[[Any], str | None]
    ) -> tuple[list[Any], Indices | None]:
        """The spellings of a column's cells, and each row's place among them if that differs."""
        column = self.table.columns[name]
        found, codes = (column, None) if isinstance(column, list) else self.distinct(name)
        if codes is None and len(found) > 4 and set(map(type, found)) <= {str, NoneType}:
            found, codes = bulk.distinct_texts(found)
        spelt = list(map(read, found))
        if None in spelt:
            wrong = np.array([text is None for text in spelt])
            remedy = "Send a string, a finite number, a boolean or null."
            wrong = wrong if codes is None else wrong[codes]
            raise self._refusals.of_cells(name, wrong, "a single value", remedy, "not_a_value")
        return spelt, codes

    def _categories(self, name: str, layout: Layout) -> Categories:
        aliases = layout.aliases.get(name, {})
        spelt, rows = self._spelt(name, lambda cell: cells.read_level(cell, aliases))
        levels: dict[str, int] = {}
        if aliases:
            spelt = [spellings.respell(level, aliases) for level in spelt]
        codes = np.array([levels.setdefault(s, len(levels)) if s else -1 for s in spelt], np.int32)
        return Categories(codes if rows is None else codes[rows], list(levels))

    def _texts(self, name: str) -> list[str]:
        spelt, rows = self._spelt(name, cells.read_text)
        return spelt if rows is None else [spelt[row] for row in rows.tolist()]


def _side_by_side(columns: list[Vector], step: int = 4096) -> Matrix:
    if len(columns[0]) <= step:
        return np.ascontiguousarray(np.array(columns).T)
    matrix = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(matrix), step):  # a block at a time stays in the cache
        matrix[start : start + step] = _side_by_side([c[start : start + step] for c in columns])
    return matrix
