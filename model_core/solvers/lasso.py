"""The solver for a penalty with a lasso. Most rows of θ are zero, and most work leaves them out.

Each round screens the features by their gradient, and solves the problem of those that pass.
There, a proximal step decides which rows are zero, and a Newton step moves the others, on which
the objective is smooth. The first makes it converge, and the second makes it quick.
"""

from dataclasses import replace

import numpy as np

from model_core.arrays import Mask, Matrix, Vector, inner
from model_core.loss.block import Block
from model_core.loss.objective import Objective, Point
from model_core.loss.penalty import centred, row_lengths
from model_core.solvers import certificate
from model_core.solvers.newton import conjugate_gradients
from model_core.solvers.preconditioner import Preconditioner, diagonal_plan, plan_for
from model_core.solvers.result import Fit, Run

_NEAR = 0.9  # of μ: a gradient this steep may soon exceed it
_FEWEST_NEWCOMERS = 32
_FLAT_ROUNDS = 12  # that gain nothing: rounding hides what is left


def minimise(
    objective: Objective,
    rows: Block,
    start: Matrix,
    run: Run,
    rng: np.random.Generator,
    *,
    prove: bool = True,
) -> Fit:
    """With `prove` off, "converged" is only the solver's own estimate, which is cheaper."""
    point = objective.at(start.astype(objective.rows.shape.dtype))
    run.record(point)
    n_flat = 0
    while not (prove and certificate.is_within(objective, point, run.allowed_gap(point))):
        if run.exhausted or n_flat == _FLAT_ROUNDS:
            return run.finish(point, "iteration_limit" if run.exhausted else "stalled")
        kept, is_crowded = _screen(objective, point)
        if not kept.any():  # θ is zero, with no intercept, and no slope is steep enough to move it
            break
        part = Point(point.theta[kept], point.value, point.gradient[kept])
        part = _solve(objective.on(rows, kept)[0], part, run, rng, roughly=is_crowded)
        n_flat = n_flat + 1 if point.value - part.value <= _noise(point) else 0
        theta = np.zeros_like(point.theta)
        theta[kept] = part.theta
        point = part if kept.all() else objective.at(theta)
        steepest = row_lengths(point.gradient[~kept]).max(initial=0)
        if not prove and not is_crowded and steepest <= 1.02 * objective.penalty.lasso:
            break
    return run.finish(point, "converged")


def _screen(objective: Objective, point: Point) -> tuple[Mask, bool]:
    """The rows in use and the steepest others, and whether any that should enter had no room."""
    kept = (row_lengths(point.theta) > 0) | (objective.penalty.thresholds == 0)
    steepness = np.where(kept, 0, row_lengths(point.gradient)) / objective.penalty.lasso
    near = np.flatnonzero(steepness > _NEAR)
    newcomers, others = np.split(
        near[np.argsort(-steepness[near])], [max(int(kept.sum()), _FEWEST_NEWCOMERS)]
    )
    kept[newcomers] = True
    return kept, bool((steepness[others] > 1).any())


def _solve(
    objective: Objective, point: Point, run: Run, rng: np.random.Generator, *, roughly: bool
) -> Point:
    first_value = point.value
    while not run.exhausted:
        curvatures = objective.curvatures(point.theta).max(axis=1) + objective.penalty.ridge
        before = point
        point = _proximal_step(objective, point, curvatures)
        step = _newton_step(objective, point, curvatures, rng)
        promised = -inner(objective.penalty.slopes(point.theta, point.gradient), step) / 2
        promised += before.value - point.value
        point = _descend(objective, point, step)
        run.record(point)
        enough = (first_value - point.value) / 3 if roughly else 0
        if promised <= max(run.allowed_gap(point), enough) or point.value >= before.value:
            break
    return point


def _proximal_step(objective: Objective, point: Point, curvatures: Vector) -> Point:
    rates = 1 / (curvatures + 1e-6 * curvatures.max() + 1e-20)
    for _ in range(30):
        moved = point.theta - rates.astype(point.theta.dtype)[:, None] * point.gradient
        trial = objective.at(objective.penalty.prox(moved, rates))
        step = trial.theta - point.theta
        # Near the optimum the values drown in rounding, but the bend along the step does not.
        is_short = inner(trial.gradient - point.gradient, step) <= np.vecdot(step, step) @ (
            1 / rates
        )
        if is_short or trial.value < point.value - _noise(point):
            return trial
        rates /= 4
    return point


def _newton_step(
    objective: Objective, point: Point, curvatures: Vector, rng: np.random.Generator
) -> Matrix:
    """In the rows that are not zero.

    The lasso curves by μ / ‖θⱼ‖ across a row and not at all along it. Along it, a row is given
    the curvature at which its slope would just take it to zero, so that few steps overshoot the
    corner. That fades at the optimum (Coleman and Li's affine scaling).
    """
    penalty, theta = objective.penalty, point.theta
    lengths = row_lengths(theta)
    moves = ((lengths > 0) | (penalty.thresholds == 0))[:, None]
    slopes = centred(penalty.slopes(theta, point.gradient) * moves)
    lengths[lengths == 0] = np.inf
    outward = theta / lengths[:, None]
    damping = 0.1 * np.sqrt(inner(slopes, slopes)) / (1 + np.sqrt(inner(theta, theta)))
    across = (penalty.thresholds / lengths).astype(theta.dtype)
    along = np.minimum(np.abs(np.vecdot(slopes, outward)) / lengths, across)
    isotropic = (penalty.ridge + damping + across).astype(theta.dtype)[:, None]

    def lengthwise(factors: Vector, step: Matrix) -> Matrix:
        part: Matrix = (factors * np.vecdot(outward, step))[:, None] * outward
        return part

    def curve(step: Matrix) -> Matrix:
        product = objective.loss_curvature_along(theta, step)[0] + isotropic * step
        product += lengthwise(along - across, step)
        return np.where(moves, product, 0)

    # The preconditioner takes one curvature for a row, so its length gets a correction apart.
    typical = across if theta.shape[1] > 2 else along
    ridge = np.where(moves[:, 0], penalty.ridge + damping + typical, 1e6 * curvatures.max())
    stiffened = replace(objective, penalty=penalty.with_ridge(ridge))
    shape = objective.rows.shape
    # With so few rows, a pass costs too little to be worth factorising for at every step.
    is_short = shape.n_rows < 4 * shape.n_dense and shape.n_classes > 2
    plan = diagonal_plan(shape) if is_short else plan_for(stiffened, point)
    preconditioner = Preconditioner(stiffened, theta, plan, rng)
    base = curvatures + damping + 1e-20
    correction = (1 / (base + along) - 1 / (base + typical)).astype(theta.dtype)

    def precondition(gradient: Matrix) -> Matrix:
        return np.where(moves, preconditioner(gradient) + lengthwise(correction, gradient), 0)

    return conjugate_gradients(curve, precondition, -slopes, rtol=0.1, max_iter=50)[0]


def _descend(objective: Objective, point: Point, step: Matrix) -> Point:
    """A row that the step would carry past zero stops there."""
    for _ in range(20):
        theta = point.theta + step
        theta[(np.vecdot(theta, point.theta) <= 0) & (objective.penalty.thresholds > 0)] = 0
        trial = objective.at(theta)
        if trial.value <= point.value + _noise(point):
            return trial
        step = step / 2
    return point


def _noise(point: Point) -> float:
    return 4 * float(np.finfo(point.theta.dtype).eps) * point.value
