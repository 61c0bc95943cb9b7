"""Parts of the Hessian as weighted Gram matrices, from rows drawn where the curvature is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations
from typing import TypeAlias

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.cores import side_by_side
from model_core.loss.block import Block, row_curvatures
from model_core.loss.objective import Objective
from model_core.solvers.cholesky import Cholesky
from model_core.solvers.preconditioner.plan import Plan

Solve: TypeAlias = Callable[[Matrix], Matrix]

_MOST_SAMPLE_VALUES = 2**24
_WORTH_THREADS = 2**17  # entries of Gram matrices


def solver_of_head(
    objective: Objective, theta: Matrix, plan: Plan, rng: np.random.Generator
) -> Solve:
    """From the gradient of the plan's head to its step, which is not yet centred."""
    sample = _draw_sample(objective, theta, plan, rng)
    # No row is drawn if none has any curvature.
    if len(sample.dense) and (sample.probabilities[0] == sample.probabilities[0, 0]).all():
        return _shared(sample)
    return _coupled(sample) if plan.kind == "coupled" else _per_class(sample)


@dataclass(frozen=True)
class _Sample:
    dense: Matrix
    probabilities: Matrix
    weights: Vector  # raised to stand for the rows left out
    norms: Vector
    luck: Vector  # uniform draws, for thinning further
    rows_per_gram: int
    ridge: Vector
    n_threads: int

    def threads_for(self, n_grams: int) -> int:
        return self.n_threads if n_grams * len(self.ridge) ** 2 > _WORTH_THREADS else 1

    def gram(self, curvature: Vector, n_threads: int = 1) -> Matrix:
        """About Σ curvature · x xᵀ."""
        importance = curvature * self.norms
        importance *= self.rows_per_gram / (np.add.reduce(importance) + 1e-30)
        rows, chances = _draw(importance, self.luck)
        factors = np.sqrt(curvature.take(rows) / chances)[:, None]

        def of_share(first: int) -> Matrix:
            scaled = self.dense.take(rows[first::n_threads], axis=0)
            scaled *= factors[first::n_threads]
            gram: Matrix = scaled.T.dot(scaled)
            return gram

        return reduce(np.add, side_by_side(of_share, range(n_threads)))


def _draw_sample(
    objective: Objective, theta: Matrix, plan: Plan, rng: np.random.Generator
) -> _Sample:
    shape = objective.rows.shape
    size = min(
        plan.rows_per_gram * shape.n_classes,
        _MOST_SAMPLE_VALUES // (len(plan.head) + shape.n_classes),
    )
    seed = int(rng.integers(2**32))

    def head_of(dense: Matrix) -> Matrix:
        return dense if len(plan.head) == shape.n_dense else dense.take(plan.head, axis=1)

    def draw(block: Block) -> tuple[list[tuple[Matrix, Matrix, Vector]]]:
        dense, probabilities = block.design.dense, block.probabilities(theta)
        if shape.n_rows <= 2 * size and shape.n_rows * len(plan.head) <= _MOST_SAMPLE_VALUES:
            return ([(head_of(dense), probabilities, block.weights)],)
        # Every class gets an equal part of the block's share of the sample, however rare it is.
        by_class = row_curvatures(probabilities, block.weights * block.row_norms)
        rates = size * len(block) / shape.n_rows / shape.n_classes / (by_class.sum(axis=1) + 1e-20)
        luck = np.random.default_rng([seed, len(block), int(block.targets.sum())])
        rows, chances = _draw(rates @ by_class, luck.random(len(block)))
        return ([(head_of(dense[rows]), probabilities[:, rows], block.weights[rows] / chances)],)

    parts, probabilities, weights = zip(*objective.rows.total(draw)[0], strict=True)
    dense = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return _Sample(
        dense,
        np.concatenate(probabilities, axis=1),
        np.concatenate(weights, dtype=theta.dtype),
        np.einsum("ij,ij->i", dense, dense),
        rng.random(len(dense), np.float32),
        plan.rows_per_gram,
        objective.penalty.ridge[plan.head],
        objective.rows.n_threads,
    )


def _shared(sample: _Sample) -> Solve:
    """While all rows have the same probabilities, one Gram matrix serves every class."""
    shares = sample.probabilities[:, 0]
    gram = sample.gram(sample.weights / len(shares), sample.threads_for(1))
    decay = np.diag(sample.ridge).astype(gram.dtype)
    whitener = Cholesky(gram + decay).whitener()
    return lambda gradient: whitener.T @ (whitener @ gradient) / (len(shares) * shares)


def _coupled(sample: _Sample) -> Solve:
    """The likeliest class's θ is held still, so that the Hessian of the others is not singular."""
    order = np.argsort(sample.probabilities @ sample.weights)
    probabilities, n_free, n_dense = sample.probabilities[order], len(order) - 1, len(sample.ridge)
    weighted = probabilities * sample.weights
    hessian = np.zeros((n_free, n_dense, n_free, n_dense), sample.dense.dtype)
    for one, other in combinations(range(n_free + 1), 2):
        gram = sample.gram(weighted[one] * probabilities[other], sample.threads_for(1))
        hessian[one, :, one] += gram
        if other < n_free:
            hessian[other, :, other] += gram
            hessian[one, :, other] = hessian[other, :, one] = -gram
    centring = np.eye(n_free) - 1 / (n_free + 1)  # the penalty is on θ as it is once centred
    np.einsum("kili->kli", hessian)[:] += centring[..., None] * sample.ridge
    factor = Cholesky(hessian.reshape(n_free * n_dense, -1))
    free = np.eye(n_free + 1, dtype=hessian.dtype)[order[:-1]]

    def solve(gradient: Matrix) -> Matrix:
        step: Matrix = factor.solve(free.dot(gradient.T).ravel()).reshape(n_free, -1).T.dot(free)
        return step

    return solve


def _per_class(sample: _Sample) -> Solve:
    curvature = row_curvatures(sample.probabilities, sample.weights)
    n_classes, n_dense = len(curvature), sample.dense.shape[1]
    decay = np.diag(sample.ridge).astype(curvature.dtype)
    whiteners = np.empty((n_classes, n_dense, n_dense), curvature.dtype)
    n_threads = sample.threads_for(n_classes)
    shares = [slice(first, None, n_threads) for first in range(n_threads)]

    def factorise(share: slice) -> None:
        for k in range(n_classes)[share]:
            whiteners[k] = Cholesky(sample.gram(curvature[k]) + decay).whitener()

    side_by_side(factorise, shares)
    return partial(_solve_per_class, whiteners, shares)


def _solve_per_class(whiteners: Matrix, shares: list[slice], gradient: Matrix) -> Matrix:
    by_class = gradient.T.copy()

    def solve(share: slice) -> None:
        half = whiteners[share] @ by_class[share, :, None]
        by_class[share] = (half.mT @ whiteners[share])[:, 0]

    side_by_side(solve, shares)
    return by_class.T


def _draw(chances: Vector, luck: Vector) -> tuple[Indices, Vector]:
    (rows,) = (luck < chances).nonzero()
    return rows, np.minimum(chances.take(rows), 1)
