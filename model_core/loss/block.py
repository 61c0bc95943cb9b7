"""The loss of a block of rows, and its derivatives. Everything here adds up across blocks.

With one-hot targets t, weights w and p = softmax(θᵀx), a row contributes

    loss       −w log p[y]
    gradient   w x (p − t)ᵀ
    curvature  w (diag(p) − p pᵀ) ⊗ x xᵀ

θ is (n_features, n_classes), and its precision is the precision of the arithmetic. Logits,
probabilities and residuals are class-major: (n_classes, n_rows).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from model_core.arrays import Indices, Mask, Matrix, Vector
from model_core.loss.design import Design

# Lower logits would give denormal products, which are a hundred times as slow and add nothing.
_LOWEST_LOGIT = {4: -35.0, 8: -300.0}  # by bytes per number


@dataclass(frozen=True)
class Block:
    design: Design
    targets: Indices
    weights: Vector  # float64

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: slice | Indices) -> "Block":
        return Block(self.design.take(rows), self.targets[rows], self.weights[rows])

    def only(self, features: Mask) -> "Block":
        return Block(self.design.only(features), self.targets, self.weights)

    @cached_property
    def row_norms(self) -> Vector:
        return self.design.row_norms()

    @cached_property
    def _target_cells(self) -> Indices:
        """Where each row's own class lies in a flattened class-major array."""
        return self.targets.astype(np.intp) * len(self) + np.arange(len(self))

    def probabilities(self, theta: Matrix) -> Matrix:
        scores = _exp(self._shifted_logits(theta))
        scores /= scores.sum(axis=0)
        return scores

    def loss_and_gradient(self, theta: Matrix) -> tuple[float, Matrix]:
        logits = self._shifted_logits(theta)
        cells = logits.ravel("K")  # a view, of `scores` too
        if logits.flags.c_contiguous:
            places = self._target_cells
        else:
            places = self.targets + np.arange(0, logits.size, len(logits))
        own_logit = cells.take(places)
        scores = _exp(logits)
        own = cells.take(places)
        # Summing the rivals apart keeps 1 − p exact when p is nearly 1.
        cells[places] = 0
        rivals = scores.sum(axis=0)
        loss = self.weights.dot(np.log1p(rivals + (own - 1)) - own_logit)
        cells[places] = -rivals
        scores *= (self.weights / (own + rivals)).astype(scores.dtype, copy=False)
        return float(loss), self._pull_back(scores)

    def curvature_along(self, theta: Matrix, step: Matrix) -> tuple[Matrix, int]:
        """The Hessian times `step`, and how many probabilities the step would more than halve."""
        probabilities = self.probabilities(theta)
        change = self._logits(step)
        change -= np.einsum("kn,kn->n", probabilities, change)  # now the change in log p
        n_halved = int(np.count_nonzero(change < -0.5))
        change *= probabilities
        change *= self.weights.astype(change.dtype)
        return self._pull_back(change), n_halved

    def curvatures(self, theta: Matrix) -> tuple[Matrix]:
        """Σ w p (1 − p) x², the Hessian's diagonal."""
        by_row = row_curvatures(self.probabilities(theta), self.weights)
        return (self.design.squared().pull_back(by_row),)

    def class_coupling(self, theta: Matrix) -> tuple[Matrix]:
        """Σ w p pᵀ, from which the intercept's own Hessian follows."""
        probabilities = self.probabilities(theta)
        probabilities *= np.sqrt(self.weights).astype(theta.dtype)
        return (probabilities @ probabilities.T,)

    def feature_coupling(self, theta: Matrix) -> tuple[Matrix]:
        """Σ w (p ⊗ x)(p ⊗ x)ᵀ, from which the whole Hessian follows."""
        scaled = (self.probabilities(theta) * np.sqrt(self.weights))[:, None]
        coupling = np.zeros((theta.size, theta.size))
        size = max(256, 2**20 // theta.size)
        for start in range(0, len(self), size):
            rows = slice(start, start + size)
            by_feature = np.ascontiguousarray(self.design.take(rows).to_array().T)
            products = (scaled[..., rows] * by_feature).reshape(theta.size, -1)
            coupling += products @ products.T
        return (coupling,)

    def _shifted_logits(self, theta: Matrix) -> Matrix:
        logits = self._logits(theta)
        logits -= logits.max(axis=0)
        return logits

    def _logits(self, theta: Matrix) -> Matrix:
        """Up to a shift in each row. So two classes need only a product with one vector."""
        if theta.shape[1] > 2:
            return self.design.logits(theta)
        logits = np.zeros((2, len(self)), theta.dtype)
        logits[1:] = self.design.logits(theta[:, 1:] - theta[:, :1])
        return logits

    def _pull_back(self, residuals: Matrix) -> Matrix:
        """They sum to zero over classes, so with two, one is the other's negative."""
        if len(residuals) > 2:
            return self.design.pull_back(residuals)
        second = self.design.pull_back(residuals[1:])
        return np.concatenate([-second, second], axis=1)


def row_curvatures(probabilities: Matrix, weights: Vector) -> Matrix:
    curvature: Matrix = 1 - probabilities
    curvature *= probabilities
    curvature *= weights.astype(curvature.dtype, copy=False)
    return curvature


def _exp(logits: Matrix) -> Matrix:
    logits.clip(_LOWEST_LOGIT[logits.itemsize], 0, out=logits)
    np.exp(logits, out=logits)
    return logits
