"""The extremes, means and spreads of a matrix's columns, in one pass over its rows."""

from typing import NamedTuple

import numpy as np

from model_core.arrays import Mask, Matrix, Vector
from model_core.cores import in_chunks

_NARROW = 64  # columns


class Moments(NamedTuple):
    """Of the values that have weight. A column with none has an empty range, and zeros."""

    low: Vector
    high: Vector
    has_gaps: Mask
    total: Vector  # of weight
    mean: Vector
    spread: Vector  # the standard deviation


def moments_of(values: Matrix, weights: Vector) -> Moments:
    first, *others = in_chunks(_of_chunk, values, weights / weights.max())
    return _merged(Moments(*map(np.array, zip(first, *others, strict=True)))) if others else first


def _of_chunk(values: Matrix, weights: Vector) -> Moments:
    if not weights.all():
        values, weights = values[weights > 0], weights[weights > 0]
    # NumPy is quick along long runs, and a narrow table's long runs are its columns.
    values = np.asarray(values, order="F" if values.shape[1] < _NARROW else "C")
    low = np.fmin.reduce(values, initial=np.inf).astype(float)
    high = np.fmax.reduce(values, initial=-np.inf).astype(float)
    middle, reach = _frame(low, high)
    unit = values.astype(float)
    unit -= middle
    unit *= 1 / reach
    total, first = np.full(len(low), weights.sum()), weights.dot(unit)
    if (has_gaps := np.isnan(first)).any():
        gaps = np.isnan(unit)
        unit[gaps] = 0
        total, first = weights.dot(~gaps), weights.dot(unit)
    second = weights.dot(np.square(unit, out=unit))
    share = 1 / np.maximum(total, 1e-300)
    mean = first * share
    spread = np.sqrt(np.maximum(second * share - mean**2, 0))
    return Moments(low, high, has_gaps, total, middle + reach * mean, reach * spread)


def _merged(parts: Moments) -> Moments:
    """From each chunk's, stacked."""
    low, high, total = parts.low.min(axis=0), parts.high.max(axis=0), parts.total.sum(axis=0)
    middle, reach = _frame(low, high)
    shares = parts.total / np.maximum(total, 1e-300)
    means = (np.where(shares > 0, parts.mean, middle) - middle) / reach
    mean = (shares * means).sum(axis=0)
    variance = (shares * ((parts.spread / reach) ** 2 + (means - mean) ** 2)).sum(axis=0)
    has_gaps = np.logical_or.reduce(parts.has_gaps)
    return Moments(low, high, has_gaps, total, middle + reach * mean, reach * np.sqrt(variance))


def _frame(low: Vector, high: Vector) -> tuple[Vector, Vector]:
    """A middle and a reach that put the values within [−1, 1], so that no square overflows."""
    low, high = np.where(low <= high, [low, high], 0) / 2
    return low + high, np.maximum(high - low, 1e-300)
