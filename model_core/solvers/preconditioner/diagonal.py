"""One curvature for each feature and class: all that a very large θ can afford."""

from functools import partial, reduce

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.cores import in_chunks
from model_core.loss.block import Block, row_curvatures
from model_core.loss.objective import Objective
from model_core.loss.penalty import centred


class Diagonal:
    """Each class's diagonal, after moving the origin to the mean of the rows that it is unsure of.

    That mean is the direction of greatest curvature by far, and the intercept absorbs it.
    """

    def __init__(self, objective: Objective, theta: Matrix, skipped: Indices) -> None:
        def moments(block: Block) -> tuple[Matrix, Matrix]:
            curvature = row_curvatures(block.probabilities(theta), block.weights)
            return block.design.pull_back(curvature), block.design.squared().pull_back(curvature)

        shape = objective.rows.shape
        self._means, self._inverse = map(np.ascontiguousarray, objective.rows.total(moments))
        per_total = objective.penalty.intercept / (self._means[0] * (1 + 1e-6) + 1e-10)
        self._means[0] = 0

        def finish(first: Matrix, spread: Matrix, ridge: Vector) -> None:
            """In place, the two moments become the mean and the inverse of the curvature."""
            means = first * per_total
            spread *= 1 + 1e-6
            spread -= first * means
            spread += (ridge + 1e-10).astype(spread.dtype)[:, None]
            np.reciprocal(spread, out=spread)
            first[:] = means

        in_chunks(finish, self._means, self._inverse, objective.penalty.ridge)
        if shape.overlap:
            tail = slice(shape.n_dense, None)
            ridge = objective.penalty.ridge[tail, None].astype(theta.dtype)
            in_chunks(partial(_temper, shape.overlap), self._inverse[tail], ridge)
        self._means[skipped] = self._inverse[skipped] = 0

    def __call__(self, gradient: Matrix) -> Matrix:
        def solve(step: Matrix, slopes: Matrix, means: Matrix, inverse: Matrix) -> Vector:
            np.multiply(means, -gradient[0], out=step)
            step += slopes
            step *= inverse
            absorbed: Vector = np.einsum("fk,fk->k", means, step)
            centred(step)
            return absorbed

        step = np.empty(gradient.shape, gradient.dtype)
        absorbed = reduce(np.add, in_chunks(solve, step, gradient, self._means, self._inverse))
        step[0] -= centred(absorbed)
        return step


def _temper(overlap: float, inverse: Matrix, ridge: Matrix) -> None:
    """The terms of a text repeat one another, so a curvature of d on the diagonal misleads.

    It is up to `overlap` · d along their sum, and 0 along their differences. With λ added to each,
    their geometric mean is the best single guess.
    """
    most = overlap * np.maximum(1 / inverse - ridge, 0) + ridge
    np.power(most * ridge, -0.5, out=inverse, where=ridge > 0)
