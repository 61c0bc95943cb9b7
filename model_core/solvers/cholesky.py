"""Solving with a matrix that is positive definite, or would be but for rounding."""

from typing import Any

import numpy as np
from scipy.linalg import get_lapack_funcs

from model_core.arrays import Matrix, Vector


class Cholesky:
    def __init__(self, matrix: Matrix) -> None:
        # On a unit diagonal, one small ridge suits columns of any scale.
        precision = np.finfo(matrix.dtype)
        self._scale = np.maximum(matrix.diagonal(), precision.tiny**0.5) ** -0.5
        routines: Any = get_lapack_funcs(("potrf", "trtrs", "trtri"), (matrix,))
        factorise, self._substitute, self._invert = routines
        ridge = 8 * float(precision.eps)
        while True:
            scaled = matrix * self._scale
            scaled *= self._scale[:, None]
            np.fill_diagonal(scaled, 1 + ridge)
            self._factor, failed = factorise(scaled.T, lower=True, overwrite_a=True)
            if not failed or ridge > len(matrix):
                return
            ridge *= 16

    def solve(self, right: Vector) -> Vector:
        half, _ = self._substitute(self._factor, right * self._scale, lower=True)
        whole, _ = self._substitute(self._factor, half, lower=True, trans=1)
        solution: Vector = whole * self._scale
        return solution

    def whitener(self) -> Matrix:
        """W such that WᵀW is the inverse: a form that no rounding can make indefinite."""
        inverse: Matrix = self._invert(self._factor, lower=True)[0]
        return inverse * self._scale
