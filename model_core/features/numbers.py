"""Numbers and vectors: centred, scaled, and with gaps filled by the mean and flagged."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any, ClassVar, Self

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.cores import in_chunks
from model_core.errors import InvalidData, quote
from model_core.features.dates import are_clock_times, as_text
from model_core.features.encoded import Notes
from model_core.features.encoder import Encoder, Feature, State
from model_core.features.graph import Graph, Value
from model_core.features.moments import moments_of
from model_core.features.sources import TREND, Source
from model_core.table import Table

_LARGEST_VALUE = 1e15  # of a held-out outlier, once scaled, so that float32 logits stay finite
_EMBEDDING_WIDTH = 64
_FAR_RANGES = 3  # a value is far at this many times the widest training deviation …
_FAR_SPREADS = 6  # … and this many standard deviations
_FAR_FRACTION = 1 / 3  # or, where all are well above 0, at this share of the least …
_SMALL_SPREADS = 4  # … and this many standard deviations below the mean


@dataclass(frozen=True)
class NumberEncoder(Encoder):
    """All of a table's numbers and vectors at once, so that a wide table costs one operation."""

    kind: ClassVar[str] = "numbers"
    owners: list[str]  # the column of each input; a vector's name repeats
    terms: list[str]
    means: Vector
    centres: Vector  # the means, or zeros if there is no intercept to absorb them
    factors: Vector  # 0 for a constant, which then has no effect
    floors: Vector  # the least and …
    ceilings: Vector  # … the most that a value less its centre can be without a warning
    ranges: Matrix  # (n_inputs, 2): the least and the most in training
    gappy: Indices  # inputs that had gaps in training, one per column; each gets an indicator

    @classmethod
    def fit(cls, table: Table, weights: Vector, **scaling: bool) -> Self:
        columns, terms = [], []
        for column in table.schema.columns:
            if column.type == "number":
                columns.append(column.name)
                terms.append(column.name)
            elif column.type == "vector":
                columns += [column.name] * column.width
                terms += [f"{column.name}[{position}]" for position in range(column.width)]
        is_bare = not table.schema.named
        return cls._fit(table.numbers, weights, columns, terms, may_be_embedding=is_bare, **scaling)

    @classmethod
    def _fit(
        cls,
        values: Matrix,
        weights: Vector,
        columns: list[str],
        terms: list[str],
        *,
        standardize: bool,
        centre: bool,
        may_be_embedding: bool = False,
    ) -> Self:
        low, high, has_gaps, totals, means, spreads = moments_of(values, weights)
        low, high = np.where(totals > 0, [low, high], 0)
        middle, half_range = low / 2 + high / 2, high / 2 - low / 2
        if (
            huge := np.flatnonzero(np.maximum(-low, high) > (1e300 if standardize else 1e100))
        ).size:
            raise InvalidData(
                f"Column {quote(columns[huge[0]])} has values too large to train on. Rescale it.",
                "value_too_large",
            )
        # Differences in the last bits are rounding, and scaling would make a signal of them.
        varies = half_range > np.maximum(np.abs(middle) * 2**-51, 1e-300)
        spreads = np.where(varies, np.maximum(spreads, 1e-8 * half_range), 0)
        origins = means if centre else np.zeros_like(means)
        sizes = np.hypot(spreads, means - origins)
        is_first = np.array([True, *map(str.__ne__, columns, columns[1:])])
        firsts, owners = np.flatnonzero(is_first), np.cumsum(is_first) - 1
        is_embedding = may_be_embedding and _looks_like_embedding(values, sizes)
        units = _share_scales(sizes, np.zeros_like(owners) if is_embedding else owners)
        is_used = sizes > 0
        scales = is_used / np.where(is_used & standardize, units, 1)
        deviation = np.maximum(high - origins, origins - low)
        reach = np.where(is_used, np.maximum(_FAR_RANGES * deviation, _FAR_SPREADS * units), np.inf)
        # Kilograms sent for grams are only a few deviations from the mean, but are far too small.
        is_positive = is_used & (low > units) & (np.bincount(owners)[owners] == 1)
        least = np.minimum(_FAR_FRACTION * low, means - _SMALL_SPREADS * units)
        least = np.where(is_positive, least, -np.inf)
        floors = np.maximum(-reach, least - origins)
        gappy = firsts[np.unique(owners[has_gaps & (totals > 0)])]
        return cls(columns, terms, means, origins, scales, floors, reach, np.c_[low, high], gappy)

    def state(self) -> State:
        return {
            "columns": self.owners,
            "terms": self.terms,
            "means": self.means,
            "origins": self.centres,
            "scales": self.factors,
            "floors": self.floors,
            "ceilings": self.ceilings,
            "ranges": self.ranges,
            "gappy": self.gappy,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        keys = "columns", "terms", "means", "origins", "scales", "floors", "ceilings", "ranges"
        return cls(*(state[key] for key in (*keys, "gappy")))

    @property
    def columns(self) -> list[str]:
        return list(self._spans)

    @property
    def width(self) -> int:
        return len(self.terms) + len(self.gappy)

    @cached_property
    def features(self) -> list[Feature]:
        inputs = zip(self.owners, self.terms, strict=True)
        numbers = [Feature(column, term, "number", term) for column, term in inputs]
        gappy = (self.owners[position] for position in self.gappy)
        return numbers + [Feature(name, f"{name} is missing", "gap", name) for name in gappy]

    @property
    def origins(self) -> Vector:
        return np.concatenate([self.centres, np.zeros(len(self.gappy))])

    @property
    def scales(self) -> Vector:
        return np.concatenate([self.factors, np.ones(len(self.gappy))])

    def range_of(self, name: str) -> list[float] | None:
        return self.ranges[self.terms.index(name)].tolist() if name in self.terms else None

    def encode(self, table: Table, notes: Notes | None = None) -> Matrix:
        return self._encode(self._read(table), notes)

    def fill(self, out: Matrix, table: Table, rows: Indices | None) -> None:
        """A chunk at a time, so that no float64 copy of the whole is ever made."""
        values, scales = self._read(table), self.scales

        def fill_chunk(out: Matrix, chunk: Any) -> None:
            scaled = self._encode(chunk if rows is None else values[chunk])
            scaled *= scales
            if rows is not None and out.itemsize == 4:
                scaled.clip(-_LARGEST_VALUE, _LARGEST_VALUE, out=scaled)
            out[:] = scaled

        in_chunks(fill_chunk, out, values if rows is None else rows)

    def contributions(
        self, table: Table, weights: Matrix, winners: Indices, rivals: Indices
    ) -> dict[tuple[str, ...], Vector]:
        effects = self.encode(table).T * (weights[:, winners] - weights[:, rivals])
        totals = {column: effects[span].sum(axis=0) for column, span in self._spans.items()}
        for position, effect in zip(self.gappy, effects[len(self.terms) :], strict=True):
            totals[self.owners[position]] += effect
        return {(column,): total for column, total in totals.items()}

    def inputs(self) -> dict[str, dict[str, Any]]:
        steps = np.divide(1, self.factors, out=np.zeros(len(self.terms)), where=self.factors > 0)
        found = {}
        for name, span in self._spans.items():
            at = span.start if self.terms[span.start] == name else span
            found[name] = {"mean": self.means[at].tolist(), "step": steps[at].tolist()}
        return found

    def export(self, graph: Graph, weights: Matrix) -> Value:
        gaps, n_inputs = graph.op("IsNaN", graph.numbers), len(self.terms)
        filled = graph.op("Where", gaps, self.means, graph.numbers)
        logits = graph.op("MatMul", graph.op("Sub", filled, self.centres), weights[:n_inputs])
        if not len(self.gappy):
            return logits
        as_numbers = graph.op("Where", gaps, 1.0, 0.0)
        flags = graph.op("Gather", as_numbers, self.gappy, axis=1)
        for indicator, span in self._gappy_vectors:
            within = graph.op("Gather", as_numbers, np.arange(span.start, span.stop), axis=1)
            is_own = 1.0 * (np.arange(len(self.gappy)) == indicator)
            flag = graph.op("Mul", graph.op("ReduceMax", within, axes=[1]), is_own)
            flags = graph.op("Max", flags, flag)
        return graph.op("Add", logits, graph.op("MatMul", flags, weights[n_inputs:]))

    @cached_property
    def _spans(self) -> dict[str, slice]:
        """Each column's inputs."""
        widths = Counter(self.owners)
        ends = zip(widths.items(), accumulate(widths.values()), strict=True)
        return {column: slice(end - width, end) for (column, width), end in ends}

    @cached_property
    def _gappy_vectors(self) -> list[tuple[int, slice]]:
        """A vector's one indicator is set by a gap anywhere in it."""
        spans = (self._spans[self.owners[first]] for first in self.gappy)
        return [(at, span) for at, span in enumerate(spans) if span.stop > span.start + 1]

    @cached_property
    def _as_rows(self) -> tuple[Matrix, Matrix, Matrix]:
        """With one row, NumPy is three times as quick when the shapes are equal."""
        return self.centres[None], self.floors[None], self.ceilings[None]

    def _read(self, table: Table) -> Matrix:
        return table.numbers

    def _encode(self, values: Matrix, notes: Notes | None = None) -> Matrix:
        origins, floors, ceilings = self._as_rows
        centred: Matrix = values - origins
        if notes is None:
            is_plain = not np.isnan(values.min())
        else:  # these comparisons find far values and gaps alike, so most rows pay for no more
            n_passed = np.count_nonzero(centred >= floors) + np.count_nonzero(centred <= ceilings)
            is_plain = n_passed == 2 * centred.size
        if is_plain and not len(self.gappy):
            return centred
        gaps = np.isnan(centred)
        flagged = gaps[:, self.gappy]
        for indicator, span in self._gappy_vectors:
            flagged[:, indicator] = gaps[:, span].any(axis=1)
        if not is_plain:
            np.copyto(centred, self.means - self.centres, where=gaps)
            if notes is not None:
                far = (centred < floors) | (centred > ceilings)
                expected = {self.owners[position] for position in self.gappy}
                for position in np.flatnonzero((gaps | far).any(axis=0) & (self.factors > 0)):
                    column = self.owners[position]
                    notes.add(column, "far", far[:, position])
                    if column not in expected:
                        notes.add(column, "gap", gaps[:, position])
        return np.concatenate([centred, flagged], axis=1)


class TrendEncoder(NumberEncoder):
    """A date, as days since 1970."""

    kind: ClassVar = "trend"

    @classmethod
    def fit_to(cls, table: Table, weights: Vector, column: str, **scaling: bool) -> Self:
        term = Source(column, TREND).name
        return cls._fit(table.dates[column][:, None], weights, [column], [term], **scaling)

    def inputs(self) -> dict[str, dict[str, Any]]:
        day = self.means if are_clock_times(self.means) else np.trunc(self.means)
        return {self.owners[0]: {"mean": as_text(day)[0]}}

    def _read(self, table: Table) -> Matrix:
        return table.dates[self.owners[0]][:, None]


def _looks_like_embedding(values: Matrix, sizes: Vector) -> bool:
    """Many columns of real numbers, nearly all of like spread."""
    if len(sizes) < _EMBEDDING_WIDTH or not (values[:100] > np.floor(values[:100])).any():
        return False
    narrow, wide = np.sort(sizes)[[len(sizes) // 10, -len(sizes) // 10]]
    return bool(0 < wide <= 4 * narrow)


def _share_scales(sizes: Vector, groups: Indices) -> Vector:
    """One scale for a vector's dimensions, so that a dead one's noise is not blown up."""
    units = sizes.copy()
    for group in np.flatnonzero(np.bincount(groups) > 1):
        members = (groups == group) & (sizes > 0)
        if members.any():
            # A dimension far wider than the rest would drown them, so it is reined in.
            units[members] = np.maximum(np.median(sizes[members]), sizes[members] / 10)
    return units
