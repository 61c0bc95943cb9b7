"""Numbers and vectors: centred, scaled, and with gaps filled by the mean and flagged."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.cores import available_cores, side_by_side
from model_core.errors import InvalidData, quote
from model_core.features.encoded import Feature, Notes

Result = TypeVar("Result")

_CHUNK_VALUES = 2**16  # stays in the cache as float64
_CHUNKS_PER_THREAD = 8  # at least
_EMBEDDING_WIDTH = 64
_FAR_RANGES = 3  # a value is far at this many times the widest training deviation …
_FAR_SPREADS = 6  # … and this many standard deviations
_FAR_FRACTION = 1 / 3  # or, where all are well above 0, at this share of the least …
_SMALL_SPREADS = 4  # … and this many standard deviations below the mean


@dataclass(frozen=True)
class NumberEncoder:
    """Encodes to the caller's units less `origins`. Training also multiplies by `scales`."""

    columns: list[str]  # the column of each input; a vector's name repeats
    terms: list[str]
    means: Vector
    origins: Vector  # the means, or zeros if there is no intercept to absorb them
    scales: Vector  # 0 for a constant, which then has no effect
    floors: Vector  # the least and …
    ceilings: Vector  # … the most that a value less its origin can be without a warning
    gappy: Indices  # inputs that had gaps in training, one per column; each gets an indicator

    @classmethod
    def fit(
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
        low, high, has_gaps = _extremes(values, weights)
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
        means, spreads = _moments(
            values, weights, middle, np.where(varies, half_range, 1), bool(has_gaps.any())
        )
        spreads = np.where(varies, spreads, 0)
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
        gappy = firsts[np.unique(owners[has_gaps])]
        return cls(columns, terms, means, origins, scales, floors, reach, gappy)

    @property
    def width(self) -> int:
        return len(self.terms) + len(self.gappy)

    @cached_property
    def features(self) -> list[Feature]:
        numbers = [
            Feature(*names, "number") for names in zip(self.columns, self.terms, strict=True)
        ]
        gappy = (self.columns[position] for position in self.gappy)
        return numbers + [Feature(column, f"{column} is missing", "gap") for column in gappy]

    @cached_property
    def _gappy_vectors(self) -> list[tuple[int, slice]]:
        """A vector's one indicator is set by a gap anywhere in it."""
        widths = Counter(self.columns)
        spans = (slice(first, first + widths[self.columns[first]]) for first in self.gappy)
        return [(at, span) for at, span in enumerate(spans) if span.stop > span.start + 1]

    @cached_property
    def _as_rows(self) -> tuple[Matrix, Matrix, Matrix]:
        """With one row, NumPy is three times as quick when the shapes are equal."""
        return self.origins[None], self.floors[None], self.ceilings[None]

    def encode(self, values: Matrix, notes: Notes | None = None) -> Matrix:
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
            np.copyto(centred, self.means - self.origins, where=gaps)
            if notes is not None:
                far = (centred < floors) | (centred > ceilings)
                expected = {self.columns[position] for position in self.gappy}
                for position in np.flatnonzero((gaps | far).any(axis=0) & (self.scales > 0)):
                    column = self.columns[position]
                    notes.add(column, "far", far[:, position])
                    if column not in expected:
                        notes.add(column, "gap", gaps[:, position])
        return np.concatenate([centred, flagged], axis=1)


def share_chunks(work: Callable[[list[slice]], Result], n_rows: int, width: int) -> list[Result]:
    """`work` of each thread's share of the rows, which come in chunks."""
    size = max(_CHUNK_VALUES // max(width, 1), 1)
    chunks = [slice(start, start + size) for start in range(0, n_rows, size)]
    n_threads = max(min(len(chunks) // _CHUNKS_PER_THREAD, available_cores()), 1)
    return side_by_side(work, [chunks[first::n_threads] for first in range(n_threads)])


def _with_weight(
    values: Matrix, weights: Vector, chunks: list[slice]
) -> Iterator[tuple[Matrix, Vector]]:
    for rows in chunks:
        present = weights[rows] > 0
        if present.any():
            kept = slice(None) if present.all() else present
            # NumPy is quick along long runs, and a narrow table's long runs are its columns.
            is_narrow = values.shape[1] < 64
            yield (
                np.asarray(values[rows][kept], order="F" if is_narrow else "C"),
                weights[rows][kept],
            )


def _extremes(values: Matrix, weights: Vector) -> tuple[Vector, Vector, np.ndarray]:
    def extremes(chunks: list[slice]) -> tuple[Vector, Vector, np.ndarray]:
        low, high = np.full((2, values.shape[1]), np.nan)
        has_gaps = np.zeros(values.shape[1], bool)
        for chunk, _ in _with_weight(values, weights, chunks):
            low, high = np.fmin(low, np.fmin.reduce(chunk)), np.fmax(high, np.fmax.reduce(chunk))
            if np.isnan(chunk.min()):
                has_gaps |= np.isnan(chunk).any(axis=0)
        return low, high, has_gaps

    lows, highs, gaps = zip(*share_chunks(extremes, *values.shape), strict=True)
    low, high, has_gaps = np.fmin.reduce(lows), np.fmax.reduce(highs), np.any(gaps, axis=0)
    is_empty = np.isnan(low)
    return np.where(is_empty, 0, low), np.where(is_empty, 0, high), has_gaps & ~is_empty


def _moments(
    values: Matrix, weights: Vector, middle: Vector, half_range: Vector, has_gaps: bool
) -> tuple[Vector, Vector]:
    """Weighted means and standard deviations, taken within [−1, 1] so that no square overflows."""
    weights = weights / weights.max()

    def sums(chunks: list[slice]) -> Matrix:
        total, first, second = all_three = np.zeros((3, values.shape[1]))
        for chunk, chunk_weights in _with_weight(values, weights, chunks):
            unit = chunk.astype(np.float64)
            unit -= middle
            unit *= 1 / half_range
            total += chunk_weights.sum()
            if has_gaps:
                gaps = np.isnan(unit)
                total -= chunk_weights @ gaps
                unit[gaps] = 0
            first += chunk_weights @ unit
            second += chunk_weights @ np.square(unit, out=unit)
        return all_three

    total, first, second = np.sum(share_chunks(sums, *values.shape), axis=0)
    total = np.maximum(total, 1e-300)
    mean = np.nan_to_num(first / total)
    variance = np.fmax(second / total - mean**2, 1e-16)
    return middle + half_range * mean, half_range * np.sqrt(variance)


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
