"""Features that are equal in every row, as most fragments of a rare word are.

Under one ridge, m such twins get equal rows of θ. So they can be fitted as one feature that is
√m times as large, with the same objective.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array

from model_core.arrays import Indices, Matrix, Sparse
from model_core.loss.design import Design
from model_core.loss.shortcut import Shortcut


@dataclass(frozen=True)
class Twins:
    firsts: Indices  # the first feature of each set, in order
    basis: Sparse  # (n_features, n_sets), orthonormal: 1/√m where a feature is in a set of m

    @classmethod
    def among(cls, design: Design) -> Self:
        """Only sparse features are compared, by one random sum of their values."""
        assert design.sparse is not None
        sums = np.random.default_rng(0).random(len(design)) @ design.sparse
        _, firsts, sets = np.unique(sums, return_index=True, return_inverse=True)
        leaders = np.concatenate([np.arange(design.n_dense), design.n_dense + firsts[sets]])
        firsts, sets, sizes = np.unique(leaders, return_inverse=True, return_counts=True)
        return cls(firsts, csr_array((sizes[sets] ** -0.5, sets, np.arange(len(sets) + 1))))

    def merge(self, design: Design) -> Design:
        assert design.shortcut
        kept = self.firsts[design.n_dense :] - design.n_dense
        roots = (1 / self.basis.data[self.firsts[design.n_dense :]]).astype(design.dense.dtype)

        def narrow(matrix: Any) -> Any:
            matrix = matrix[:, kept]
            matrix.data *= roots.take(matrix.indices)
            return matrix

        shortcut = Shortcut(design.shortcut.uses, narrow(design.shortcut.parts))
        return Design(design.dense, narrow(design.sparse), shortcut)

    def gather(self, theta: Matrix) -> Matrix:
        """The nearest θ of the merged features."""
        merged: Matrix = self.basis.T.astype(theta.dtype) @ theta
        return merged

    def spread(self, merged: Matrix) -> Matrix:
        theta: Matrix = self.basis.astype(merged.dtype) @ merged
        return theta
