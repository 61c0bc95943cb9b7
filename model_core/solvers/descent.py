"""Plain gradient descent, on all rows at once or on random batches. Both step on L / Σw."""

import math

import numpy as np
from scipy.sparse import csr_array

from model_core.arrays import Matrix, inner
from model_core.errors import InvalidData
from model_core.loss.block import Block
from model_core.loss.design import Design
from model_core.loss.objective import Objective, Point
from model_core.solvers import certificate, newton
from model_core.solvers.line_search import descend
from model_core.solvers.result import Fit, Run


def full_batch(objective: Objective, start: Matrix, run: Run, learning_rate: float | None) -> Fit:
    """Without a learning rate, each step's length comes from the last one (Barzilai–Borwein)."""
    point = objective.at(start.astype(objective.rows.shape.dtype))
    run.record(point)
    total_weight = float(objective.rows.shape.class_weights.sum())
    rate = learning_rate / total_weight if learning_rate else _safe_rate(objective, point)
    while not _is_converged(objective, point, run):
        if run.exhausted:
            return run.finish(point, "iteration_limit")
        step = -rate * point.gradient
        if learning_rate:
            lower = _finite(objective.at(point.theta + step), learning_rate)
        elif found := descend(objective, point, step):
            lower, change = found, found.gradient - point.gradient
            if (bend := inner(lower.theta - point.theta, change)) > 0:
                rate = bend / (inner(change, change) or math.inf)
        else:
            is_near = newton.is_within(objective, point, run.allowed_gap(point))
            return run.finish(point, "converged" if is_near else "stalled")
        point = lower
        run.record(point)
    return run.finish(point, "converged")


def stochastic(
    objective: Objective,
    rows: Block,
    start: Matrix,
    run: Run,
    rng: np.random.Generator,
    *,
    learning_rate: float | None,
    batch_size: int,
) -> Fit:
    """Without a learning rate, steps shrink each time that a pass makes things worse (Kesten)."""
    point = objective.at(start.astype(objective.rows.shape.dtype))
    run.record(point)
    total_weight = float(rows.weights.sum())
    batch_size = min(batch_size, len(rows))
    # A small batch is as curved as its own rows, a large one as the whole objective.
    row_curvature = float(rows.weights @ rows.row_norms) / (2 * batch_size)
    rate = learning_rate or total_weight / (1 / _safe_rate(objective, point) + row_curvature)
    n_setbacks = 0
    while not _is_converged(objective, point, run):
        if run.exhausted:
            return run.finish(point, "iteration_limit")
        shrunk = rate / (1 + n_setbacks / 2) / total_weight
        trial = objective.at(_one_pass(objective, rows, point.theta, shrunk, batch_size, rng))
        if learning_rate:
            point = _finite(trial, learning_rate)
        elif trial.value < point.value:
            point, rate = trial, rate * (1 if n_setbacks else 1.5)
        elif trial.value < 1.5 * point.value:
            point, n_setbacks = trial, n_setbacks + 1
        else:  # not noise but an overshoot
            rate, n_setbacks = rate / 2, n_setbacks + 1
        run.record(point)
    return run.finish(point, "converged")


def _one_pass(
    objective: Objective,
    rows: Block,
    start: Matrix,
    rate: float,
    batch_size: int,
    rng: np.random.Generator,
) -> Matrix:
    theta = start.copy()
    order = rng.permutation(len(rows))
    # Batches of equal size, so that every row counts the same in a pass.
    batches = np.array_split(order, -(-len(rows) // batch_size))
    batch_rate = rate * len(batches)
    # Each batch carries its share of λ. Dividing by 1 + rate·λ is stable at any rate.
    decay = (1 / (1 + rate * objective.penalty.ridge[:, None])).astype(theta.dtype)
    # A sparse feature's decay waits until a batch uses it, so a step costs only what it touches.
    decayed_to = np.zeros((len(theta), 1), np.int32)
    for number, members in enumerate(batches):
        batch = rows.take(members)
        if batch.design.sparse is None:
            theta -= batch_rate * batch.loss_and_gradient(theta)[1]
            theta *= decay
            continue
        used, batch = _without_unused_features(batch)
        part = theta[used] * (decay[used] ** (number - decayed_to[used])).astype(theta.dtype)
        theta[used] = part - batch_rate * batch.loss_and_gradient(part)[1]
        decayed_to[used] = number
    if rows.design.sparse is not None:
        theta *= decay ** (len(batches) - decayed_to)
    return theta


def _without_unused_features(batch: Block) -> tuple[np.ndarray, Block]:
    dense, sparse = batch.design.dense, batch.design.sparse
    assert sparse is not None
    used, positions = np.unique(sparse.indices, return_inverse=True)
    narrow = csr_array((sparse.data, positions, sparse.indptr), shape=(len(batch), len(used)))
    features = np.concatenate([np.arange(dense.shape[1]), dense.shape[1] + used])
    return features, Block(Design(dense, narrow), batch.targets, batch.weights)


def _safe_rate(objective: Objective, point: Point) -> float:
    """One over the greatest curvature, which a few rounds of power iteration find."""
    direction, curvature = point.gradient, 0.0
    for _ in range(5):
        length = math.sqrt(inner(direction, direction))
        if length == 0:
            break
        direction, _ = objective.loss_curvature_along(point.theta, direction / length)
        curvature = math.sqrt(inner(direction, direction))
    return 1 / (curvature + float(objective.penalty.ridge.max()) or 1)


def _is_converged(objective: Objective, point: Point, run: Run) -> bool:
    allowed_gap = run.allowed_gap(point)
    # The tight certificate is dear, so it is tried ever more rarely.
    is_due = run.exhausted or (len(run.values) >= 32 and len(run.values).bit_count() == 1)
    return certificate.is_within(objective, point, allowed_gap) or (
        is_due and newton.is_within(objective, point, allowed_gap)
    )


def _finite(point: Point, learning_rate: float) -> Point:
    if not math.isfinite(point.value):
        raise InvalidData(
            f"Gradient descent diverged with learning_rate={learning_rate:g}. "
            "Lower it, or leave it out to have it chosen from the data.",
            "diverged",
        )
    return point
