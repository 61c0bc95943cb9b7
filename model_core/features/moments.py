"""The extremes, means and spreads of a matrix's columns, a chunk of rows at a time."""

from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from model_core.arrays import Matrix, Vector
from model_core.cores import available_cores, side_by_side

Result = TypeVar("Result")

_CHUNK_VALUES = 2**16  # stays in the cache as float64
_CHUNKS_PER_THREAD = 8  # at least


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


def extremes(values: Matrix, weights: Vector) -> tuple[Vector, Vector, np.ndarray]:
    def of_chunks(chunks: list[slice]) -> tuple[Vector, Vector, np.ndarray]:
        low, high = np.full((2, values.shape[1]), np.nan)
        has_gaps = np.zeros(values.shape[1], bool)
        for chunk, _ in _with_weight(values, weights, chunks):
            low, high = np.fmin(low, np.fmin.reduce(chunk)), np.fmax(high, np.fmax.reduce(chunk))
            if np.isnan(chunk.min()):
                has_gaps |= np.isnan(chunk).any(axis=0)
        return low, high, has_gaps

    lows, highs, gaps = zip(*share_chunks(of_chunks, *values.shape), strict=True)
    low, high, has_gaps = np.fmin.reduce(lows), np.fmax.reduce(highs), np.any(gaps, axis=0)
    is_empty = np.isnan(low)
    return np.where(is_empty, 0, low), np.where(is_empty, 0, high), has_gaps & ~is_empty


def moments(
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
