"""Encoded training rows, ready to be fitted at any λ."""

from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from model_core.arrays import Indices, Mask, Matrix, Vector
from model_core.features import Encoders
from model_core.features.encoder import Encoder
from model_core.features.terms import TermEncoder
from model_core.loss.block import Block
from model_core.loss.objective import Objective
from model_core.loss.penalty import Penalty
from model_core.loss.rows import LocalRows, Rows
from model_core.options import TrainOptions
from model_core.table import Dataset, Table

_SHORTCUT_FROM_CLASSES = 3  # with fewer, it saves less than it takes to make


@dataclass(frozen=True)
class Problem:
    encoders: Encoders
    rows: Rows
    unit: float  # weights and λ are divided by this, so that any scale of them suits float32
    block: Block | None = None  # the same rows in one piece, if they are in this process
    n_threads: int = 1

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        encoders: Encoders,
        weights: Vector,
        *,
        precise: bool,
        n_threads: int,
    ) -> Self:
        """The rows that have weight."""
        rows = None if weights.all() else np.flatnonzero(weights)
        kept = slice(None) if rows is None else rows
        design = encoders.design(dataset.table, rows, np.float64 if precise else np.float32)
        if len(dataset.classes) >= _SHORTCUT_FROM_CLASSES:
            design = replace(design, shortcut=encoders.shortcut(dataset.table, rows, design))
        unit = float(weights[kept].mean())
        block = Block(design, dataset.targets[kept], weights[kept] / unit)
        return cls(
            encoders, LocalRows(block, len(dataset.classes), n_threads), unit, block, n_threads
        )

    def widened(self, encoder: Encoder, table: Table, rows: Indices) -> "Problem":
        assert self.block
        block = widen(self.block, encoder, table, rows)
        local = LocalRows(block, self.rows.shape.n_classes, self.n_threads)
        return Problem(self.encoders.with_dense(encoder), local, self.unit, block, self.n_threads)

    def only(self, features: Mask) -> "Problem":
        """The other features are zero in every row, and so in θ."""
        assert self.block
        block = self.block.only(features)
        rows = LocalRows(block, self.rows.shape.n_classes, self.n_threads)
        return replace(self, rows=rows, block=block)

    def objective(self, l2: float | Vector, l1: float = 0) -> Objective:
        """`l2` is one strength, or one for each feature."""
        n_features, intercept = self.rows.shape.n_features, self.encoders.intercept
        penalty = Penalty.of(l2 / self.unit, n_features, intercept=intercept, lasso=l1 / self.unit)
        return Objective(self.rows, penalty)

    def carry_over(self, theta: Matrix, fitted_with: Encoders) -> Matrix:
        """A θ fitted on other rows, as a start for these: vocabularies and levels may differ."""
        known = dict(zip(fitted_with.keys, count()))
        rows = np.array([known.get(key, -1) for key in self.encoders.keys])
        scales, found = self.encoders.scales, (rows >= 0) & (self.encoders.scales > 0)
        factors = np.zeros(len(rows), theta.dtype)
        factors[found] = fitted_with.scales[rows[found]] / scales[found]
        start: Matrix = theta.take(rows, axis=0) * factors[:, None]
        return start


class WeightRange(NamedTuple):
    """Of the rows that have weight."""

    least: float
    mean: float
    most: float

    @classmethod
    def of(cls, weights: Vector) -> Self:
        weights = weights if weights.all() else weights[weights > 0]
        return cls(float(weights.min()), float(weights.mean()), float(weights.max()))


def widen(block: Block, encoder: Encoder, table: Table, rows: Indices) -> Block:
    """The block, which holds these rows of the table, with more dense features."""
    old = block.design.dense
    dense = np.zeros((len(old), old.shape[1] + encoder.width), old.dtype)
    dense[:, : old.shape[1]] = old
    encoder.fill(dense[:, old.shape[1] :], table, rows)
    return replace(block, design=replace(block.design, dense=dense))


def fit_encoders(table: Table, weights: Vector, options: TrainOptions) -> Encoders:
    standardize, intercept = options.standardize, options.fit_intercept
    encoders = Encoders.fit(table, weights, standardize=standardize, intercept=intercept)
    if not options.terms:
        return encoders
    return encoders.with_dense(
        TermEncoder.fit(table, weights, options.terms, standardize=standardize, centre=intercept)
    )


def needs_float64(
    options: TrainOptions, l2: float | None, weights: WeightRange, encoders: Encoders
) -> bool:
    """Rounding X to float32 costs a share of about 1e-15 · n_features · w / λ of the objective.

    `l2` is None for a held-out fit, which comes before λ is chosen.
    """
    if l2 is None:
        l2 = weights.most if options.l2 == "auto" or options.l1 else options.l2
    elif options.l1:  # the lasso's duality gap shrinks only as fast as the gradient's error
        return True
    tol = options.tol or 1e-6
    return (
        not options.standardize
        or tol < 1e-7
        or weights.least < 1e-12 * weights.most
        or not 1e-13 * (encoders.n_dense + 1) * weights.most / tol < l2 < 1e12 * weights.mean
    )
