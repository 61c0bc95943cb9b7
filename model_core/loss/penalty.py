"""What the objective charges for θ:  Σⱼ ½ λⱼ ‖θⱼ‖² + μ ‖θⱼ‖, over its rows θⱼ.

The first term is the ridge. The second is the lasso, whose corner at θⱼ = 0 takes a feature out of
every class at once. A "gradient" is that of the smooth part: the loss and the ridge.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from model_core.arrays import Matrix, Vector, inner
from model_core.cores import in_chunks


@dataclass(frozen=True)
class Penalty:
    ridge: Vector  # (n_features,) λⱼ
    intercept: bool  # whether the first row of θ is one, and so is free
    lasso: float = 0  # μ

    @classmethod
    def of(
        cls, ridge: float | Vector, n_features: int, *, intercept: bool, lasso: float = 0
    ) -> Self:
        return cls(ridge * (np.arange(n_features) >= intercept).astype(float), intercept, lasso)

    def with_ridge(self, ridge: Vector) -> Self:
        return replace(self, ridge=ridge * (np.arange(len(ridge)) >= self.intercept))

    @cached_property
    def weakest(self) -> float:
        return float(self.ridge[int(self.intercept) :].min(initial=np.inf))

    @cached_property
    def thresholds(self) -> Vector:
        """The slope that each row must exceed to leave zero."""
        return self.lasso * (np.arange(len(self.ridge)) >= self.intercept)

    def at(self, theta: Matrix) -> float:
        return _ridge_at(theta, self.ridge) + self._lasso_at(theta)

    def add_gradient(self, theta: Matrix, gradient: Matrix) -> float:
        """Add it in place, and return the value. At a step, it is also the Hessian times that."""

        def add(theta: Matrix, gradient: Matrix, ridge: Vector) -> float:
            gradient += theta * ridge.astype(theta.dtype)[:, None]
            return _ridge_at(theta, ridge)

        return sum(in_chunks(add, theta, gradient, self.ridge)) + self._lasso_at(theta)

    def prox(self, theta: Matrix, rates: Vector) -> Matrix:
        """Each row moved towards zero by μ times its rate, and no further than zero."""
        lengths = row_lengths(theta)
        left = np.maximum(lengths - rates * self.thresholds, 0)
        return theta * (left / np.where(left > 0, lengths, 1)).astype(theta.dtype)[:, None]

    def slopes(self, theta: Matrix, gradient: Matrix) -> Matrix:
        """The objective's shortest subgradient, which is zero only at the optimum."""
        if not self.lasso:
            return gradient
        lengths = row_lengths(theta)[:, None]
        pull = (self.thresholds[:, None] / np.where(lengths > 0, lengths, 1)).astype(theta.dtype)
        at_zero = self.prox(gradient, np.ones(len(theta)))
        return np.where(lengths > 0, gradient + pull * theta, at_zero)

    def dual_gap(self, theta: Matrix, value: float, gradient: Matrix) -> float:
        """The most that moving the penalised rows can gain, by the better of two bounds.

        The ridge's is Σⱼ ‖slopeⱼ‖² / 2λⱼ. The lasso's shrinks the residuals by a factor s until
        no row's gradient exceeds μ, and is (1 − s) · the smooth part + Σⱼ μ ‖θⱼ‖ + s θⱼ·gⱼ.
        """
        rows, gap = slice(int(self.intercept), None), np.inf
        if self.weakest:
            slopes = self.slopes(theta, gradient)[rows]
            gap = sum(in_chunks(_ridge_at, slopes, 1 / self.ridge[rows]))
        if self.lasso:
            shrink = self.lasso / float(row_lengths(gradient[rows]).max(initial=self.lasso))
            slack = self._lasso_at(theta) + inner(theta[rows], gradient[rows])
            gap = min(gap, (1 - shrink) * value + shrink * slack)
        return gap

    def _lasso_at(self, theta: Matrix) -> float:
        return float(self.thresholds @ row_lengths(theta)) if self.lasso else 0


def _ridge_at(theta: Matrix, ridge: Vector) -> float:
    # Row by row: one float32 sum over a large θ would be out by far more than `tol`.
    return float(ridge.dot(np.vecdot(theta, theta))) / 2


def row_lengths(theta: Matrix) -> Vector:
    lengths: Vector = np.sqrt(np.einsum("fk,fk->f", theta, theta))
    return lengths


def centred(theta: Matrix) -> Matrix:
    """Centre θ over classes, in place. That changes no probability, and can only cost less."""
    theta -= theta.dot(_averaging(theta.shape[-1], theta.dtype))
    return theta


@cache
def _averaging(n_classes: int, dtype: np.dtype[Any]) -> Matrix:
    """Gives each row's mean: for few classes once for each, which saves a slow broadcast."""
    return np.full((n_classes, n_classes if n_classes <= 8 else 1), 1 / n_classes, dtype)
