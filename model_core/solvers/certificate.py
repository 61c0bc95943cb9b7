"""A proof that a point is near the optimum, whatever solver found it.

Any probabilities q whose class totals equal the targets' give a lower bound on the optimal
objective, by duality. Take q = p + the first-order change in p along a step d. If no q is
negative and d zeroes the intercept's gradient, the distance to the optimum is at most

    dᵀHd + the penalty's `dual_gap` at the gradient g + Hd,

where g is the gradient and H the Hessian of the loss. No preconditioner enters the bound, and
rounding in the logits enters it only squared.
"""

import math

import numpy as np

from model_core.arrays import inner
from model_core.loss.objective import Objective, Point, contrasts
from model_core.solvers.cholesky import Cholesky


def is_within(objective: Objective, point: Point, allowed_gap: float) -> bool:
    """True only if the objective here is at most `allowed_gap` above the optimum."""
    return objective.penalty.dual_gap(point.theta, point.value, point.gradient) <= allowed_gap and (
        not objective.penalty.intercept or _gap_with_intercept(objective, point) <= allowed_gap
    )


def _gap_with_intercept(objective: Objective, point: Point) -> float:
    basis = contrasts(point.theta.shape[1])
    hessian = Cholesky(objective.intercept_hessian(point.theta))
    step = np.zeros_like(point.theta)
    step[0] = -basis @ hessian.solve(point.gradient[0] @ basis)
    product, is_short = objective.loss_curvature_along(point.theta, step)
    if not is_short:
        return math.inf
    rest = objective.penalty.dual_gap(point.theta, point.value, point.gradient + product)
    return inner(step[0], product[0]) + rest
