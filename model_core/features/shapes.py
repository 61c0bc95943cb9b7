"""The shapes that a column's effect can take, from the broadest to the finest. No label is seen.

Before the data, each level has an effect of its own, and a number's effect is a random walk from
knot to knot. In a curve, each knot may also stand out alone. The shapes are that prior's principal
components over the rows. So they are uncorrelated, and the first few hold most of what it expects.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from model_core.arrays import Indices, Mask, Matrix, Vector
from model_core.features.axes import Axis, Places
from model_core.features.products import ProductEncoder
from model_core.table import Table

_MOST_FOR_PAIRS = 12  # shapes of one column


class _Family(NamedTuple):
    values: Matrix  # (n_slots, n_shapes); over the rows, each has mean 0 and variance 1
    shares: Vector  # of the prior's variance


@dataclass(frozen=True)
class Shapes:
    """Every axis's shapes, numbered from 1. Shape 0 is the constant 1."""

    axes: list[Axis]
    values: list[Matrix]  # by axis
    owners: Indices  # by shape: its axis
    shares: Vector
    is_bend: Mask  # a curve is made of bends, and a pair of products of the other shapes

    @classmethod
    def fit(cls, axes: list[Axis], table: Table, weights: Vector) -> Self:
        places = Places(axes)
        families = [
            _families(axis, _moments(slots, onward, weights / weights.sum(), axis.n_slots))
            for axis, slots, onward in zip(axes, *places(*places.read(table)), strict=True)
        ]
        sizes = [len(family.shares) for both in families for family in both]
        owners, is_bend = np.divmod(np.arange(len(sizes)).repeat(sizes), 2)
        return cls(
            axes,
            [np.hstack([plain.values, bends.values]) for plain, bends in families],
            np.append(-1, owners),
            np.concatenate([[1], *(family.shares for both in families for family in both)]),
            np.append(False, is_bend == 1),
        )

    def of_rows(self, table: Table) -> Matrix:
        """Every shape's value, (n_shapes, n_rows)."""
        every = np.arange(len(self.owners))
        values = np.empty((len(every), len(table)), np.float32)
        ProductEncoder(self.axes, self.values, every[None], np.ones(len(every))).fill(
            values.T, table, None
        )
        return values

    def encoder(self, factors: Indices, scales: Vector) -> ProductEncoder:
        """Of these products of shapes, without the axes that they do not use."""
        kept = np.setdiff1d(self.owners[factors], -1)
        renumbered = np.cumsum(np.isin(self.owners, kept))
        return ProductEncoder(
            [self.axes[axis] for axis in kept],
            [self.values[axis] for axis in kept],
            np.where(factors, renumbered[factors], 0),
            scales,
        )


def _moments(slots: Indices, onward: Vector, weights: Vector, n_slots: int) -> Matrix:
    """M such that fᵀM g is the rows' mean of f × g, for any two shapes given by slot."""
    here, there = weights * (1 - onward), weights * onward
    both = np.bincount(slots, here * onward, n_slots)[:-1]
    own = np.bincount(slots, here * (1 - onward), n_slots)
    own[1:] += np.bincount(slots, there * onward, n_slots)[:-1]
    return (np.diag(own) + np.diag(both, 1) + np.diag(both, -1)).astype(float)


def _families(axis: Axis, moments: Matrix) -> tuple[_Family, _Family]:
    """The plain shapes; and the bends, which add only what a straight line cannot."""
    n_slots, constant = axis.n_slots, np.ones((axis.n_slots, 1))
    if not axis.knots:
        levels = _components(np.eye(n_slots), constant, moments, _MOST_FOR_PAIRS)
        return levels, _Family(np.zeros((n_slots, 0)), np.zeros(0))
    walk = np.tri(n_slots)
    walk[1:] -= walk[1:].mean(axis=0)
    walk[0, 0] = np.sqrt(n_slots / 4)  # a gap is as far from the middle as the ends are
    knots = np.array(axis.knots)
    line = np.append(0, (knots / 2 - knots[0] / 2) / (knots[-1] / 2 - knots[0] / 2 or 1))
    straight = np.column_stack([constant, line, np.arange(n_slots) == 0])
    return (
        _components(walk, constant, moments, _MOST_FOR_PAIRS),
        _components(np.hstack([walk, np.eye(n_slots)]), straight, moments, n_slots),
    )


def _components(root: Matrix, known: Matrix, moments: Matrix, most: int) -> _Family:
    """Of the prior with covariance root @ root.T, apart from what the `known` shapes give."""
    weighted = known.T @ moments
    left = root - known @ np.linalg.lstsq(weighted @ known, weighted @ root, rcond=1e-12)[0]
    left[moments.diagonal() == 0] = 0  # so a gap or a level that no row had is an average one
    variances, mixes = np.linalg.eigh(left.T @ moments @ left)
    kept = np.flatnonzero(variances > 1e-7)[::-1][:most]
    values = left @ mixes[:, kept] / np.sqrt(variances[kept])
    return _Family(values, variances[kept] / variances.sum())
