"""What training minimises:  L(θ) = −Σ w log softmax(θᵀx)[y] + penalty(θ).

With an intercept, the first column of X is all ones. θ is kept centred over classes.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from model_core.arrays import Mask, Matrix, Vector
from model_core.loss.block import Block
from model_core.loss.penalty import Penalty, centred
from model_core.loss.rows import LocalRows, Rows


@dataclass(frozen=True)
class Point:
    theta: Matrix
    value: float
    gradient: Matrix


@dataclass(frozen=True)
class Objective:
    rows: Rows
    penalty: Penalty

    def on(self, rows: Block, features: Mask) -> tuple["Objective", Block]:
        """The objective of some features alone, and its rows. `rows` are these, in one piece."""
        if features.all():
            return self, rows
        block = replace(rows, design=rows.design.select(features))
        local = LocalRows(block, self.rows.shape.n_classes, self.rows.n_threads)
        return Objective(local, self.penalty.with_ridge(self.penalty.ridge[features])), block

    def null_model(self) -> Matrix:
        """The best θ that ignores the features: it answers with the class shares."""
        shape = self.rows.shape
        theta = np.zeros((shape.n_features, shape.n_classes))
        if self.penalty.intercept:
            theta[0] = np.log(shape.class_weights)
        return centred(theta)

    def at(self, theta: Matrix) -> Point:
        loss, gradient = self.rows.total(lambda block: block.loss_and_gradient(theta))
        gradient = np.ascontiguousarray(gradient)
        return Point(theta, loss + self.penalty.add_gradient(theta, gradient), gradient)

    def loss_curvature_along(self, theta: Matrix, step: Matrix) -> tuple[Matrix, bool]:
        """The loss's Hessian times `step`, and whether the step is short enough to trust that."""
        product, n_halved = self.rows.total(lambda block: block.curvature_along(theta, step))
        return product, n_halved == 0

    def curvatures(self, theta: Matrix) -> Matrix:
        """The diagonal of the loss's Hessian, shaped like θ."""
        return self.rows.total(lambda block: block.curvatures(theta))[0]

    def intercept_hessian(self, theta: Matrix) -> Matrix:
        (coupling,) = self.rows.total(lambda block: block.class_coupling(theta))
        return hessian_in_contrasts(coupling[:, None, :, None].astype(float), np.zeros(1))

    def hessian(self, theta: Matrix) -> Matrix:
        n_features, n_classes = theta.shape
        (coupling,) = self.rows.total(lambda block: block.feature_coupling(theta))
        coupling = coupling.reshape(n_classes, n_features, n_classes, n_features)
        return hessian_in_contrasts(coupling, self.penalty.ridge)


@cache
def contrasts(n_classes: int) -> Matrix:
    """An orthonormal basis, (n_classes, n_classes − 1), of the vectors that sum to zero.

    A centred θ is Uᵀ @ contrasts.T for a U of (n_classes − 1, n_features). In U, flattened,
    the Hessian is not singular.
    """
    basis: Matrix = np.linalg.qr(np.ones((n_classes, 1)), mode="complete").Q[:, 1:]
    return basis


def hessian_in_contrasts(coupling: Matrix, penalties: Vector) -> Matrix:
    """The Hessian, given coupling[k, :, l, :] = Σ w pₖ pₗ x xᵀ for all k ≠ l."""
    n_classes, n_features = coupling.shape[:2]
    hessian = -coupling
    own = np.arange(n_classes)
    # pₖ(1 − pₖ) is the sum of pₖ pₗ over the other classes, and that sum loses no digits.
    hessian[own, :, own, :] = 0
    hessian[own, :, own, :] = -hessian.sum(axis=2)
    basis = contrasts(n_classes).T
    half = (basis @ hessian.reshape(n_classes, -1)).reshape(-1, n_classes, n_features)
    reduced: Matrix = (basis @ half).reshape(len(half), len(half))
    reduced.reshape(-1)[:: len(half) + 1] += np.tile(penalties, n_classes - 1)
    return reduced
