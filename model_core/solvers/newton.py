"""Newton's method in float64: slow per step, but untroubled by scale or a vanishing λ."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from model_core.arrays import Matrix, inner
from model_core.loss.objective import Objective, Point, contrasts
from model_core.loss.penalty import centred
from model_core.solvers import certificate
from model_core.solvers.cholesky import Cholesky
from model_core.solvers.line_search import descend
from model_core.solvers.preconditioner import Preconditioner, plan_for
from model_core.solvers.result import Fit, Run

LARGEST_HESSIAN = 2000  # entries of θ; past this, steps come from conjugate gradients
_FLAT_STEPS = 25  # that gain nothing, yet move some logit far: θ is running off to infinity


def minimise(objective: Objective, point: Point, run: Run, rng: np.random.Generator) -> Fit:
    n_flat = 0
    while not separates(objective, point):
        if run.exhausted:
            return run.finish(point, "iteration_limit")
        step, is_solved = newton_step(objective, point, rng)
        allowed_gap = run.allowed_gap(point)
        is_near = is_solved and _is_near(objective, point, step, allowed_gap)
        lower = descend(objective, point, step)
        if lower is not None:  # even when near: this last step doubles the correct digits
            n_flat = n_flat + 1 if point.value - lower.value <= allowed_gap else 0
            point = lower
            run.record(point)
        if is_near or (not is_solved and certificate.is_within(objective, point, allowed_gap)):
            return run.finish(point, "converged")
        if lower is None or n_flat == _FLAT_STEPS:
            is_near = certificate.is_within(objective, point, allowed_gap)
            return run.finish(point, "converged" if is_near else "stalled")
    return run.finish(point, "separated")


def is_within(objective: Objective, point: Point, allowed_gap: float) -> bool:
    """The certificate at its tightest, which needs the whole Hessian but works for λ = 0."""
    if point.theta.size > LARGEST_HESSIAN:
        return False
    point = objective.at(point.theta.astype(np.float64))
    return _is_near(objective, point, _exact_step(objective, point), allowed_gap)


def separates(objective: Objective, point: Point) -> bool:
    """Whether θ gets every row right with no penalty, so that a multiple of it is always better."""
    is_right = point.value < objective.rows.shape.least_weight * np.log(2) / 2
    return is_right and not objective.penalty.ridge.any()


def newton_step(
    objective: Objective, point: Point, rng: np.random.Generator
) -> tuple[Matrix, bool]:
    """The step, and whether its equations were solved and not merely approached."""
    if point.theta.size <= LARGEST_HESSIAN:
        return _exact_step(objective, point), True
    preconditioner = Preconditioner(objective, point.theta, plan_for(objective, point), rng)

    def curve(step: Matrix) -> Matrix:
        product, _ = objective.loss_curvature_along(point.theta, step)
        objective.penalty.add_gradient(step, product)
        return product

    downhill = -centred(point.gradient.copy())
    return conjugate_gradients(curve, preconditioner, downhill, rtol=1e-4, max_iter=300)


def conjugate_gradients(
    curve: Callable[[Matrix], Matrix],
    precondition: Callable[[Matrix], Matrix],
    downhill: Matrix,
    *,
    rtol: float,
    max_iter: int,
) -> tuple[Matrix, bool]:
    """The step that `curve` takes to `downhill`, and whether it was found within `rtol`."""
    operator: Any = partial(LinearOperator, (downhill.size, downhill.size), dtype=downhill.dtype)

    def flat(function: Callable[[Matrix], Matrix]) -> Any:
        return operator(lambda vector: function(vector.reshape(downhill.shape)).ravel())

    step, unfinished = cg(
        flat(curve), downhill.ravel(), M=flat(precondition), rtol=rtol, maxiter=max_iter
    )
    return step.reshape(downhill.shape), not unfinished


def _exact_step(objective: Objective, point: Point) -> Matrix:
    basis = contrasts(point.theta.shape[1])
    solution = Cholesky(objective.hessian(point.theta)).solve((point.gradient @ basis).T.ravel())
    return -solution.reshape(basis.shape[1], -1).T @ basis.T


def _is_near(objective: Objective, point: Point, step: Matrix, allowed_gap: float) -> bool:
    # For Newton's step, the certificate's bound is at most −gᵀd.
    return (
        -inner(point.gradient, step) <= allowed_gap
        and objective.loss_curvature_along(point.theta, step)[1]
    )
