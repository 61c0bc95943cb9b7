"""Where a value lies along its column: between two knots, or at a level.

An axis has numbered slots, and slot 0 is a gap's. A number's other slots are its knots. A
category's are its levels, and then one for any other level.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.features.categories import MISSING
from model_core.features.encoder import State
from model_core.features.graph import Graph, Value
from model_core.features.sources import Source
from model_core.table import Table

_FEWEST_KNOTS, _MOST_KNOTS = 16, 64  # between these, the square root of the rows
_MOST_LEVELS = 24
_MANY_ROWS = 100  # from here on, a search of each axis repays its call


Point: TypeAlias = float | str | None  # a number, a level, or a gap


@dataclass(frozen=True, eq=False)
class Axis:
    source: Source
    knots: list[float]  # ascending; none for a category
    levels: list[str]

    @classmethod
    def fit(cls, table: Table, source: Source, is_number: bool, rows: Indices) -> Self:
        return (cls._of_numbers if is_number else cls._of_categories)(table, source, rows)

    @classmethod
    def _of_numbers(cls, table: Table, source: Source, rows: Indices) -> Self:
        """Knots lie evenly by rank among the rows and among the distinct values, half and half.

        So a column that is mostly zero still has knots along its tail.
        """
        values = source.numbers(table).astype(float)
        known = np.append(values[rows], [np.fmin.reduce(values), np.fmax.reduce(values)])
        knots, counts = np.unique(known[~np.isnan(known)], return_counts=True)
        if len(knots) > (most := np.clip(math.isqrt(len(rows)), _FEWEST_KNOTS, _MOST_KNOTS)):
            ranks = np.cumsum(counts) - counts / 2
            along = (ranks - ranks[0]) / (ranks[-1] - ranks[0]) + np.linspace(0, 1, len(knots))
            knots = knots[np.unique(np.searchsorted(along, np.linspace(0, 2, most)))]
        # Differences in the last bits are rounding.
        is_apart = np.diff(knots, prepend=-np.inf) > np.maximum(np.abs(knots) * 2**-50, 1e-290)
        return cls(source, knots[is_apart].tolist() or [0.0], [])

    @classmethod
    def _of_categories(cls, table: Table, source: Source, rows: Indices) -> Self:
        values = source.categories(table)
        counts = np.bincount(values.codes[rows] + 1, minlength=len(values.levels) + 1)[1:]
        seen = sorted((-counts[code], values.levels[code]) for code in np.flatnonzero(counts))
        return cls(source, [], sorted(level for _, level in seen[:_MOST_LEVELS]))

    def state(self) -> State:
        column, part = self.source
        return {"column": column, "part": part, "knots": self.knots, "levels": self.levels}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(Source(state["column"], state["part"]), state["knots"], state["levels"])

    @property
    def n_slots(self) -> int:
        return 1 + (len(self.knots) or len(self.levels) + 1)

    def slots_of_points(self, points: list[Point]) -> list[int]:
        slots = {MISSING: 0} | self._slots
        return [slots.get(str(point), self.n_slots - 1) for point in points]

    def slots_of_levels(self, table: Table) -> Indices:
        values, slots, other = self.source.categories(table), self._slots, self.n_slots - 1
        return np.array([*(slots.get(level, other) for level in values.levels), 0])[values.codes]

    def export(self, graph: Graph, shapes: Matrix) -> Value:
        """[n, n_shapes], given each shape's value at each slot."""
        if not self.knots:
            slots = graph.slots(self.source, self._slots, other=self.n_slots - 1, gap=0)
            return graph.op("Gather", shapes, slots)
        # A shape is its value at the first knot, and a ramp from each knot to the next.
        values, rates = graph.number(self.source), np.append(1 / np.diff(self.knots), 0)
        shares = graph.op("Mul", graph.op("Sub", values, np.array(self.knots)), rates)
        rises = np.diff(shapes[1:], axis=0, append=shapes[-1:])
        along = graph.op("Gemm", graph.op("Clip", shares, 0.0, 1.0), rises, shapes[1])
        return graph.op("Where", graph.op("IsNaN", values), shapes[0], along)

    @cached_property
    def _slots(self) -> dict[str, int]:
        return {level: slot for slot, level in enumerate(self.levels, 1)}


class Places:
    """Places rows on many axes at once, so that one row costs a few operations in all."""

    def __init__(self, axes: list[Axis]) -> None:
        """Those of numbers come first."""
        self._sources = [axis.source for axis in axes if axis.knots]
        self._categories = axes[len(self._sources) :]
        n_slots = max((axis.n_slots for axis in axes if axis.knots), default=1)
        # A value's slot is the first whose end lies above it. None lies above NaN: that gives 0.
        self._ends = np.full((len(self._sources), 1, n_slots), np.inf)
        self._ends[:, :, 0] = -np.inf
        self._starts, self._rates = np.zeros((2, len(self._sources), n_slots))
        for at, knots in enumerate(axis.knots for axis in axes if axis.knots):
            self._ends[at, 0, 1 : len(knots)] = knots[1:]
            self._starts[at, 1 : len(knots) + 1] = knots
            self._rates[at, 1 : len(knots)] = 1 / np.diff(knots)
        self._firsts = n_slots * np.arange(len(self._sources))[:, None]

    def read(self, table: Table) -> tuple[Matrix, Indices]:
        """The numbers, and the categories' slots. Each is (n_axes, n_rows)."""
        numbers = np.array([source.numbers(table) for source in self._sources], float)
        slots = np.array([axis.slots_of_levels(table) for axis in self._categories], np.intp)
        return numbers.reshape(-1, len(table)), slots.reshape(-1, len(table))

    def __call__(self, numbers: Matrix, level_slots: Indices) -> tuple[Indices, Matrix]:
        """Each value's slot, and its share of the way to the next. Beyond the knots that is 0."""
        if numbers.shape[1] < _MANY_ROWS or not len(numbers):
            slots = (numbers[:, :, None] < self._ends).argmax(axis=2)
        else:
            each = zip(self._ends[:, 0], numbers, strict=True)
            slots = np.array([ends.searchsorted(x, "right") % len(ends) for ends, x in each])
        cells = slots + self._firsts
        onward: Vector = np.zeros((len(slots) + len(level_slots), slots.shape[1]))
        shares = (numbers - self._starts.take(cells)) * self._rates.take(cells)
        np.fmax(shares, 0, out=onward[: len(slots)])
        return np.concatenate([slots, level_slots]), onward
