"""What the objective charges for θ:  ½ Σⱼ λⱼ ‖θⱼ‖², over its rows θⱼ."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from model_core.arrays import Matrix, Vector, inner


@dataclass(frozen=True)
class Penalty:
    ridge: Vector  # (n_features,) λⱼ
    intercept: bool  # whether the first row of θ is one, and so is free

    @classmethod
    def of(cls, ridge: float | Vector, n_features: int, *, intercept: bool) -> Self:
        return cls(ridge * (np.arange(n_features) >= intercept).astype(float), intercept)

    def with_ridge(self, ridge: Vector) -> Self:
        return self.of(ridge, len(ridge), intercept=self.intercept)

    @cached_property
    def weakest(self) -> float:
        return float(self.ridge[int(self.intercept) :].min(initial=np.inf))

    def at(self, theta: Matrix) -> tuple[float, Matrix]:
        """The value and the gradient. The gradient at a step is also the Hessian times it."""
        gradient = theta * self.ridge.astype(theta.dtype)[:, None]
        return inner(gradient, theta) / 2, gradient

    def dual_gap(self, gradient: Matrix) -> float:
        """Σⱼ ‖gⱼ‖² / 2λⱼ: the most that moving the penalised rows can gain, given their slopes."""
        slopes, ridge = gradient[int(self.intercept) :], self.ridge[int(self.intercept) :]
        return float(np.vecdot(slopes, slopes) @ (0.5 / ridge)) if self.weakest else np.inf


def centred(theta: Matrix) -> Matrix:
    """Centre θ over classes, in place. That changes no probability, and can only cost less."""
    n_classes = theta.shape[1]
    theta -= theta @ np.full((n_classes, 1), 1 / n_classes, theta.dtype)
    return theta
