"""A cheap stand-in for the inverse Hessian, as close as the problem's shape can afford.

The dense features get one of three treatments:

    "coupled"    the whole Hessian, from one weighted Gram matrix per pair of classes
    "per_class"  one Gram matrix per class, which ignores how classes compete
    "diagonal"   one number per feature and class

Sparse features always get the last. Gram matrices come from a sample of the rows, drawn where
the curvature is.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.block import Block
from model_core.cores import side_by_side
from model_core.objective import Objective, centred, contrasts, hessian_in_contrasts
from model_core.rows import Shape
from model_core.solvers.cholesky import Cholesky

import os

T = lambda k, v: float(os.environ.get(k, v))
_MOST_GRAM_VALUES = 2**24 + 2**23
_MOST_SAMPLE_VALUES = 2**24
_CALL_COST = 3e6  # of a few dozen small NumPy calls, in the units of `Shape.pass_cost`


@dataclass(frozen=True)
class Plan:
    kind: Literal["coupled", "per_class", "diagonal"]
    rows_per_gram: int
    cost: float  # of one build, in passes over the data


def plan_for(shape: Shape) -> Plan:
    """The closest treatment whose build costs no more than the passes it is likely to save."""
    n_classes, n_dense = shape.n_classes, shape.n_dense
    one_pass = shape.pass_cost + 2 * _CALL_COST
    per_row = n_dense * (n_dense / 2 + 40)
    options: list[tuple[Literal["coupled", "per_class"], int, int, int, float]] = [
        ("coupled", n_classes * (n_classes - 1) // 2, 1, (n_classes - 1) * n_dense, T("C1", 12)),
        ("per_class", n_classes, n_classes, n_dense, T("C2", 30)),
    ]
    for kind, n_grams, n_factors, size, affordable in options:
        rows = min(
            shape.n_rows,
            max(T("PER", 6) * n_dense, T("BUD", 1) * one_pass / (n_grams * per_row + 1)),
        )
        factors = n_factors * size**2 * (size / 3 + (400 if kind == "coupled" else 100))
        cost = 1 + (n_grams * (rows * per_row + _CALL_COST) + factors) / one_pass
        if n_dense > 1 and cost <= affordable and n_factors * size**2 <= _MOST_GRAM_VALUES:
            return Plan(kind, int(rows), cost)
    return Plan("diagonal", 0, 2)


class Preconditioner:
    """Maps a gradient to roughly H⁻¹ times it, for the Hessian at one θ."""

    def __init__(
        self, objective: Objective, theta: Matrix, plan: Plan, rng: np.random.Generator
    ) -> None:
        shape = objective.rows.shape
        self._n_head = 0 if plan.kind == "diagonal" else shape.n_dense
        if self._n_head:
            sample = _draw_sample(objective, theta, plan, rng)
            build = _coupled if plan.kind == "coupled" else _per_class
            self._solve_head = build(sample, objective)
        self._diagonal = (
            _Diagonal(objective, theta, self._n_head) if self._n_head < len(theta) else None
        )

    def __call__(self, gradient: Matrix) -> Matrix:
        step = np.zeros_like(gradient) if self._diagonal is None else self._diagonal(gradient)
        if self._n_head:
            step[: self._n_head] += self._solve_head(gradient[: self._n_head])
        return centred(step)


class _Diagonal:
    """Each class's diagonal, after moving the origin to the mean of the rows that it is unsure of.

    That mean is the direction of greatest curvature by far, and the intercept absorbs it.
    """

    def __init__(self, objective: Objective, theta: Matrix, n_skipped: int) -> None:
        def moments(block: Block) -> tuple[Matrix, Matrix]:
            curvature = _curvature(block.probabilities(theta), block.weights)
            return block.design.pull_back(curvature), block.design.squared().pull_back(curvature)

        first, spread = map(np.ascontiguousarray, objective.rows.total(moments))
        floor = 1e-6 * spread + 1e-10
        self._means = None
        if objective.intercept:
            self._means = first / (first[0] + floor[0])
            self._means[: max(n_skipped, 1)] = 0
            spread -= first * self._means
        spread += floor
        spread[objective.penalised] += objective.l2
        self._inverse = np.reciprocal(spread, out=spread)
        self._inverse[:n_skipped] = 0

    def __call__(self, gradient: Matrix) -> Matrix:
        if self._means is None:
            return gradient * self._inverse
        step = self._means * -gradient[0]
        step += gradient
        step *= self._inverse
        step[0] -= np.einsum("fk,fk->k", self._means, step)
        return step


@dataclass(frozen=True)
class _Sample:
    dense: Matrix
    probabilities: Matrix
    weights: Vector  # raised to stand for the rows left out
    norms: Vector
    luck: Vector  # uniform draws, for thinning further
    rows_per_gram: int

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
        _MOST_SAMPLE_VALUES // (shape.n_dense + shape.n_classes),
    )
    seed = int(rng.integers(2**32))

    def importance(block: Block) -> tuple[Matrix, Matrix]:
        probabilities = block.probabilities(theta)
        return probabilities, _curvature(probabilities, block.weights * block.row_norms)

    # Every class gets an equal part of the sample, however rare it is.
    rates = None
    if shape.n_rows > 2 * size or shape.n_rows * shape.n_dense > _MOST_SAMPLE_VALUES:
        (totals,) = objective.rows.total(lambda block: (importance(block)[1].sum(axis=1),))
        rates = size / shape.n_classes / (totals + 1e-20)

    def draw(block: Block) -> tuple[list[tuple[Matrix, Matrix, Vector]]]:
        if rates is None:
            return ([(block.design.dense, block.probabilities(theta), block.weights)],)
        probabilities, by_class = importance(block)
        luck = np.random.default_rng([seed, len(block), int(block.targets.sum())]).random(
            len(block)
        )
        rows, chances = _draw(rates @ by_class, luck)
        return (
            [(block.design.dense[rows], probabilities[:, rows], block.weights[rows] / chances)],
        )

    parts, probabilities, weights = zip(*objective.rows.total(draw)[0], strict=True)
    dense = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return _Sample(
        dense,
        np.concatenate(probabilities, axis=1),
        np.concatenate(weights, dtype=theta.dtype),
        np.einsum("ij,ij->i", dense, dense),
        rng.random(len(dense), np.float32),
        plan.rows_per_gram,
    )


def _coupled(sample: _Sample, objective: Objective) -> Callable[[Matrix], Matrix]:
    n_classes, n_dense = len(sample.probabilities), sample.dense.shape[1]
    coupling = np.zeros((n_classes, n_dense, n_classes, n_dense), sample.dense.dtype)
    weighted = sample.probabilities * sample.weights
    for one, other in combinations(range(n_classes), 2):
        gram = sample.gram(weighted[one] * sample.probabilities[other])
        coupling[one, :, other, :] = coupling[other, :, one, :] = gram
    hessian = hessian_in_contrasts(coupling, objective.penalties(n_dense))
    factor = Cholesky(hessian.astype(coupling.dtype))
    basis = contrasts(n_classes).astype(coupling.dtype)
    return lambda gradient: (
        factor.solve((gradient @ basis).T.ravel()).reshape(-1, n_dense).T @ basis.T
    )


def _per_class(sample: _Sample, objective: Objective) -> Callable[[Matrix], Matrix]:
    curvature = _curvature(sample.probabilities, sample.weights)
    penalties = objective.penalties(sample.dense.shape[1])

    def factorise(classes: Matrix) -> list[Cholesky]:
        grams = map(sample.gram, classes)
        return [Cholesky(gram + np.diag(penalties.astype(gram.dtype))) for gram in grams]

    shares = side_by_side(factorise, np.array_split(curvature, objective.rows.n_threads))
    factors = [factor for share in shares for factor in share]
    return lambda gradient: np.array(list(map(Cholesky.solve, factors, gradient.T))).T


def _curvature(probabilities: Matrix, weights: Vector) -> Matrix:
    curvature: Matrix = 1 - probabilities
    curvature *= probabilities
    curvature *= weights.astype(curvature.dtype, copy=False)
    return curvature


def _draw(chances: Vector, luck: Vector) -> tuple[Indices, Vector]:
    rows = np.flatnonzero(luck < chances)
    return rows, np.minimum(chances[rows], 1)
