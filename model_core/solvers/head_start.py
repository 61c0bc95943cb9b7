"""For very tall or very wide dense data: solve a smaller problem first, and start from its answer.

The real problem is then solved and certified as ever, so a poor start costs time and no more.
"""

import numpy as np

from model_core.arrays import Matrix
from model_core.loss.block import Block
from model_core.loss.design import Design
from model_core.loss.objective import Objective
from model_core.loss.penalty import Penalty
from model_core.loss.rows import LocalRows
from model_core.solvers import auto
from model_core.solvers.cholesky import Cholesky
from model_core.solvers.result import Run

_ROWS_PER_PARAMETER = 20
_FEWEST_ROWS = 4000
_FEWEST_OF_A_CLASS = 200
_LARGEST_ROW_SPACE = 2000


def head_start(
    objective: Objective, rows: Block, tol: float, rng: np.random.Generator, spare: auto.Spare
) -> Matrix:
    """A sample's preconditioner suits all the rows too, and is left in `spare`."""
    shape = objective.rows.shape
    if rows.design.sparse is None and objective.penalty.weakest > 0:
        sample_size = max(_ROWS_PER_PARAMETER * shape.n_features * shape.n_classes, _FEWEST_ROWS)
        if 8 * sample_size <= len(rows):
            return _from_sample(objective, rows, sample_size, rng, spare)
        if 50 <= len(rows) <= min(shape.n_features / 4, _LARGEST_ROW_SPACE):
            return _from_row_space(objective, rows, tol, rng)
    return objective.null_model()


def _from_sample(
    objective: Objective, rows: Block, size: int, rng: np.random.Generator, spare: auto.Spare
) -> Matrix:
    class_sizes = np.bincount(rows.targets)
    chances = np.clip(_FEWEST_OF_A_CLASS / class_sizes, size / len(rows), 1)[rows.targets]
    drawn = np.flatnonzero(rng.random(len(rows)) < chances)
    sample = Block(
        rows.design.take(drawn), rows.targets[drawn], rows.weights[drawn] / chances[drawn]
    )
    return _solve(objective, sample, objective.penalty, 1e-3, rng, spare)


def _from_row_space(
    objective: Objective, rows: Block, tol: float, rng: np.random.Generator
) -> Matrix:
    """Each λⱼθⱼ of the optimum is one mix of the rows, so a basis of them loses nothing."""
    penalty, n_free = objective.penalty, int(objective.penalty.intercept)
    ones, features = np.hsplit(rows.design.dense, [n_free])
    evening = np.sqrt(penalty.weakest / penalty.ridge[n_free:]).astype(features.dtype)
    features = features * evening  # on this scale, every feature has the weakest λ
    gram = features @ features.T
    to_basis = Cholesky(gram).whitener().T
    narrow = Block(Design(np.hstack([ones, gram @ to_basis])), rows.targets, rows.weights)
    even = penalty.with_ridge(np.full(n_free + len(gram), penalty.weakest))
    intercept, mix = np.vsplit(_solve(objective, narrow, even, tol / 1000, rng), [n_free])
    return np.vstack([intercept, evening[:, None] * (features.T @ (to_basis @ mix))])


def _solve(
    objective: Objective,
    rows: Block,
    penalty: Penalty,
    tol: float,
    rng: np.random.Generator,
    spare: auto.Spare | None = None,
) -> Matrix:
    local = LocalRows(rows, objective.rows.shape.n_classes, objective.rows.n_threads)
    smaller = Objective(local, penalty)
    start = smaller.null_model()
    return auto.minimise(smaller, start, Run(tol, 200), rng, prove=False, spare=spare).theta
