"""How far to go along a direction."""

import math

import numpy as np

from model_core.arrays import Matrix, inner
from model_core.cores import in_chunks
from model_core.loss.objective import Objective, Point


def descend(objective: Objective, point: Point, step: Matrix) -> Point | None:
    """A lower point along `step`, or None if rounding hides all further progress."""
    slope = inner(point.gradient, step)
    if not slope < 0:
        return None
    noise = 16 * float(np.finfo(point.theta.dtype).eps) * point.value
    # The objective is never negative, so a step to the bottom of a parabola cannot be steeper.
    # A longer one may still go down, but to where the probabilities are saturated.
    length = min(1.0, 2 * point.value / -slope)
    for _ in range(30):
        trial = objective.at(_moved(point.theta, step, length))
        rise = trial.value - point.value
        if rise <= 1e-4 * length * slope:
            return trial
        # Near the optimum the values drown in rounding, but slopes still tell the truth
        # (Hager and Zhang's approximate Wolfe condition).
        if rise <= noise and inner(trial.gradient, step) <= -0.8 * slope:
            return trial
        lowest_of_parabola = -slope * length / (2 * (rise - slope * length))
        length *= min(max(lowest_of_parabola, 0.1), 0.5) if math.isfinite(rise) else 1e-3
    return None


def _moved(theta: Matrix, step: Matrix, length: float) -> Matrix:
    moved = np.empty(theta.shape, np.result_type(theta, step))
    in_chunks(np.add, theta, step if length == 1 else length * step, moved)
    return moved
