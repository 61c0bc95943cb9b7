"""A cheap stand-in for the inverse Hessian, as close as the problem's shape can afford.

The dense features get one of three treatments:

    "coupled"    the whole Hessian, from one weighted Gram matrix per pair of classes
    "per_class"  one Gram matrix per class, which ignores how classes compete
    "diagonal"   one number per feature and class

Sparse features always get the last, as do dense ones whose penalty outweighs the rows. Gram
matrices come from a sample of the rows, drawn where the curvature is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.cores import in_chunks, side_by_side
from model_core.loss.block import Block, row_curvatures
from model_core.loss.objective import Objective, Point, contrasts, hessian_in_contrasts
from model_core.loss.penalty import centred
from model_core.loss.rows import Shape
from model_core.solvers.cholesky import Cholesky

Kind: TypeAlias = Literal["coupled", "per_class", "diagonal"]

_MOST_GRAM_VALUES = 24_000_000
_MOST_SAMPLE_VALUES = 2**24
_WORTH_THREADS = 2**19  # entries of all the Gram matrices
# Of `_strengths`. A strong feature is worth a Gram matrix, and a stiff one cannot do without.
_STRONG, _STIFF = 0.3, 5
_ALWAYS_STRONG = 32  # features; so few are not worth sorting
_CALL_COST = 3e6  # of a few dozen small NumPy calls, in the units of `Shape.pass_cost`


@dataclass(frozen=True)
class Plan:
    kind: Kind
    head: Indices  # the dense features that get it; the rest get the diagonal
    rows_per_gram: int
    cost: float  # of one build, in passes over the data
    n_values: int  # that the result keeps


def plan_for(objective: Objective, point: Point) -> Plan:
    """The closest treatment whose build costs no more than the passes it is likely to save."""
    shape, strengths = objective.rows.shape, _strengths(objective, point)
    order = np.argsort(-strengths, kind="stable")
    n_strong, n_stiff = (int(np.count_nonzero(strengths > least)) for least in (_STRONG, _STIFF))
    if n_strong > 0.75 * shape.n_dense:  # the few others would cost more apart
        n_strong = shape.n_dense
    options: list[tuple[Kind, int]] = [("coupled", n_stiff), ("per_class", 0)]
    for kind, fewest in options:
        n_head = n_strong
        while n_head >= max(fewest, 2):
            weakest, middle = strengths[order[[n_head - 1, n_head // 2]]]
            # To leave strong features out only helps if most of those taken are far stronger.
            is_apt = n_head == n_strong or middle > 1.5 * weakest
            if is_apt and (plan := _affordable(shape, kind, np.sort(order[:n_head]))):
                return plan
            n_head = int(np.count_nonzero(strengths > 2 * weakest))
    return diagonal_plan(shape)


def diagonal_plan(shape: Shape) -> Plan:
    return Plan("diagonal", np.arange(0), 0, 4, 2 * shape.n_features * shape.n_classes)


def _strengths(objective: Objective, point: Point) -> Vector:
    """Roughly, the curvature that each dense feature gets from the rows, over its penalty's."""
    shape = objective.rows.shape
    if shape.n_dense <= _ALWAYS_STRONG:
        return np.full(shape.n_dense, np.inf)

    def squares(block: Block) -> tuple[Vector, int]:
        some = block.design.dense[:: len(block) // 128 + 1]
        return np.einsum("ij,ij->j", some, some) + np.float64(1e-30), len(some)

    total, n_rows = objective.rows.total(squares)
    curvatures = total / n_rows * (point.value / shape.n_classes + 1e-30)
    with np.errstate(divide="ignore"):
        return curvatures / objective.penalty.ridge[: shape.n_dense]


def _affordable(shape: Shape, kind: Kind, head: Indices) -> Plan | None:
    n_classes, n_head = shape.n_classes, len(head)
    if kind == "coupled":
        size, n_grams = (n_classes - 1) * n_head, n_classes * (n_classes - 1) // 2
        n_values, factor_cost = size**2, size**2 * (size / 3 + 400)
        most_cost, most_values = 12, _MOST_GRAM_VALUES / 4
    else:
        n_grams, n_values = n_classes, n_classes * n_head**2
        factor_cost = n_values * (n_head / 3 + 100)
        most_cost, most_values = 30 if n_head == shape.n_dense else 15, _MOST_GRAM_VALUES
    one_pass, per_row = shape.pass_cost + 2 * _CALL_COST, n_head * (n_head / 2 + 40)
    # About one pass's worth of rows: fewer than six per feature mislead, and many add little.
    rows = int(min(max(one_pass / (n_grams * per_row + 1), 6 * n_head), 64 * n_head, shape.n_rows))
    cost = 1 + (n_grams * (rows * per_row + _CALL_COST) + factor_cost) / one_pass
    if cost > most_cost or n_values > most_values:
        return None
    cost += 3 * (n_head < shape.n_dense)
    return Plan(kind, head, rows, cost, n_values + 2 * shape.n_features * n_classes)


class Preconditioner:
    """Maps a gradient to roughly H⁻¹ times it, for the Hessian at one θ."""

    def __init__(
        self, objective: Objective, theta: Matrix, plan: Plan, rng: np.random.Generator
    ) -> None:
        self._head = plan.head
        if len(plan.head):
            sample = _draw_sample(objective, theta, plan, rng)
            build = _coupled if plan.kind == "coupled" else _per_class
            is_cold = (sample.probabilities[0] == sample.probabilities[0, 0]).all()
            self._solve_head = (_shared if is_cold else build)(sample, objective)
        is_whole = len(plan.head) == len(theta)
        self._diagonal = None if is_whole else _Diagonal(objective, theta, plan.head)

    def __call__(self, gradient: Matrix) -> Matrix:
        if self._diagonal is None:
            return centred(np.ascontiguousarray(self._solve_head(gradient), gradient.dtype))
        step = self._diagonal(gradient)
        if len(self._head):
            step[self._head] += centred(self._solve_head(gradient[self._head]))
        return step


class _Diagonal:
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


@dataclass(frozen=True)
class _Sample:
    dense: Matrix
    probabilities: Matrix
    weights: Vector  # raised to stand for the rows left out
    norms: Vector
    luck: Vector  # uniform draws, for thinning further
    rows_per_gram: int
    ridge: Vector

    def gram(self, curvature: Vector) -> Matrix:
        """About Σ curvature · x xᵀ."""
        importance = curvature * self.norms
        rows, chances = _draw(
            importance * (self.rows_per_gram / (importance.sum() + 1e-30)), self.luck
        )
        scaled = self.dense.take(rows, axis=0)
        scaled *= np.sqrt(curvature[rows] / chances)[:, None]
        return scaled.T @ scaled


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
    )


def _shared(sample: _Sample, objective: Objective) -> Callable[[Matrix], Matrix]:
    """While all rows have the same probabilities, one Gram matrix serves every class."""
    shares = sample.probabilities[:, 0]
    gram = sample.gram(sample.weights / len(shares))
    decay = np.diag(sample.ridge).astype(gram.dtype)
    whitener = Cholesky(gram + decay).whitener()
    return lambda gradient: whitener.T @ (whitener @ gradient) / (len(shares) * shares)


def _coupled(sample: _Sample, objective: Objective) -> Callable[[Matrix], Matrix]:
    n_classes, n_dense = len(sample.probabilities), sample.dense.shape[1]
    coupling = np.zeros((n_classes, n_dense, n_classes, n_dense), sample.dense.dtype)
    weighted = sample.probabilities * sample.weights
    for one, other in combinations(range(n_classes), 2):
        gram = sample.gram(weighted[one] * sample.probabilities[other])
        coupling[one, :, other, :] = coupling[other, :, one, :] = gram
    hessian = hessian_in_contrasts(coupling, sample.ridge)
    factor = Cholesky(hessian)
    basis = contrasts(n_classes).astype(coupling.dtype)
    return lambda gradient: (
        factor.solve((gradient @ basis).T.ravel()).reshape(-1, n_dense).T @ basis.T
    )


def _per_class(sample: _Sample, objective: Objective) -> Callable[[Matrix], Matrix]:
    curvature = row_curvatures(sample.probabilities, sample.weights)
    n_classes, n_dense = len(curvature), sample.dense.shape[1]
    decay = np.diag(sample.ridge).astype(curvature.dtype)
    whiteners = np.empty((n_classes, n_dense, n_dense), curvature.dtype)
    n_threads = objective.rows.n_threads if whiteners.size > _WORTH_THREADS else 1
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
    rows = np.flatnonzero(luck < chances)
    return rows, np.minimum(chances[rows], 1)
