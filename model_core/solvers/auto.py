"""The default solver: preconditioned L-BFGS in the data's precision, then Newton if it must."""

import math
from dataclasses import dataclass, replace

import numpy as np

from model_core.arrays import Matrix, inner
from model_core.loss.objective import Objective, Point
from model_core.loss.penalty import centred
from model_core.solvers import certificate, newton
from model_core.solvers.lbfgs import Memory
from model_core.solvers.line_search import descend
from model_core.solvers.preconditioner import Preconditioner, plan_for
from model_core.solvers.result import Fit, Run

_TINY_HESSIAN_COST = 2e6  # multiplications; below this, Newton's steps are the cheaper ones
_TINY_ROWS = 2000  # with more, a Hessian waits on memory however narrow it is
_HOPELESS = {4: 1e-5, 8: 1e-11}  # estimated gap over allowed gap, by bytes per number
_PATIENCE = 200  # iterations, after which an exact Hessian is worth its price
SPARE_VALUES = 2**23  # of the preconditioners that one training keeps between fits


@dataclass
class Spare:
    """A fit's last preconditioner, with which a fit of the same rows at a nearby λ can begin."""

    room: int = 0  # for this many values; a larger one is not kept
    preconditioner: Preconditioner | None = None


def minimise(
    objective: Objective,
    start: Matrix,
    run: Run,
    rng: np.random.Generator,
    *,
    prove: bool = True,
    spare: Spare | None = None,
) -> Fit:
    """With `prove` off, "converged" is only the solver's own estimate, which is cheaper."""
    penalty, spare = objective.penalty, spare or Spare()
    merged = objective.rows.merged()
    if merged is None or np.ptp(penalty.ridge[objective.rows.shape.n_dense :]):
        return _minimise(objective, start, run, rng, prove, spare)
    rows, twins = merged
    smaller = Objective(rows, penalty.with_ridge(penalty.ridge[twins.firsts]))
    fit = _minimise(smaller, twins.gather(start), run, rng, prove, spare)
    return replace(fit, theta=twins.spread(fit.theta))


def _minimise(
    objective: Objective,
    start: Matrix,
    run: Run,
    rng: np.random.Generator,
    prove: bool,
    spare: Spare,
) -> Fit:
    shape = objective.rows.shape
    hessian_cost = (shape.n_rows + start.size) * start.size**2
    is_tiny = hessian_cost <= _TINY_HESSIAN_COST and shape.n_rows <= _TINY_ROWS
    point = objective.at(start.astype(np.float64 if is_tiny else shape.dtype))
    run.record(point)
    if not is_tiny:
        point, is_converged = _quasi_newton(objective, point, run, rng, prove, spare)
        if is_converged:
            return run.finish(point, "converged")
        if run.exhausted:
            return run.finish(point, "iteration_limit")
        # Newton's steps are centred, so they would leave any shift that rounding has made.
        point = objective.at(centred(point.theta.astype(np.float64)))
    return newton.minimise(objective, point, run, rng)


def _quasi_newton(
    objective: Objective,
    point: Point,
    run: Run,
    rng: np.random.Generator,
    prove: bool,
    spare: Spare,
) -> tuple[Point, bool]:
    """The best point that L-BFGS can reach, and whether it is near enough."""
    plan = plan_for(objective, point)
    patience = _PATIENCE if point.theta.size <= newton.LARGEST_HESSIAN else math.inf
    # The certificate is blind without a penalty, and needs ever more digits as λ shrinks.
    hopeless = _HOPELESS[point.theta.itemsize] if objective.penalty.weakest else 0.1
    memory = Memory(point, 10 if point.theta.size < 2**20 else 3)
    interval = max(3, 0.6 * plan.cost)  # iterations between builds
    while len(run.values) <= patience:
        preconditioner = spare.preconditioner or Preconditioner(
            _damped(objective, point), point.theta, plan, rng
        )
        spare.preconditioner = preconditioner if plan.n_values <= spare.room else None
        memory.restart(preconditioner, point)
        value_at_build = point.value
        for age in range(round(2 * interval)):
            # The curvature changes only as much as the fit does.
            if age >= round(interval) and point.value < 0.98 * value_at_build:
                break
            step = memory.step()
            estimated_gap = -inner(point.gradient, step) / 2
            if not prove and age and estimated_gap <= run.allowed_gap(point):
                return point, True
            if run.exhausted or newton.separates(objective, point):
                return point, False
            if age and estimated_gap <= hopeless * run.allowed_gap(point):
                return point, False
            lower = descend(objective, point, step)
            if lower is None:
                return point, False
            point = lower
            run.record(point)
            if prove and certificate.is_within(objective, point, run.allowed_gap(point)):
                return point, True
            memory.move_to(point)
        del preconditioner, memory.preconditioner  # its factors are among the largest things held
        spare.preconditioner = None
        interval = min(2 * interval, 30 + 2 * plan.cost)
    return point, False


def _damped(objective: Objective, point: Point) -> Objective:
    """More λ for the preconditioner alone, fading with the gradient (Levenberg and Marquardt).

    A rare feature has little curvature here but a wall nearby, which an undamped step runs into.
    """
    gradient_size, theta_size = (math.sqrt(inner(v, v)) for v in (point.gradient, point.theta))
    ridge = objective.penalty.ridge + 0.4 * gradient_size / (1 + theta_size)
    return replace(objective, penalty=objective.penalty.with_ridge(ridge))
