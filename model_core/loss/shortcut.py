"""A sparse matrix whose rows share parts, as texts share words: X = own + uses @ parts.

A word's fragments then meet θ once, and not once for each text that has the word.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, vstack

from model_core.arrays import Matrix, Sparse


@dataclass(frozen=True)
class Shortcut:
    own: Sparse  # (n_rows, n_features)
    uses: Sparse  # (n_rows, n_parts)
    parts: Sparse  # (n_parts, n_features)

    @classmethod
    def of(cls, whole: Sparse, uses: Sparse, parts: Sparse) -> Self:
        """Whatever the parts are, `own` makes up the difference."""
        uses, parts = uses.astype(whole.dtype), parts.astype(whole.dtype)
        own = whole - uses @ parts
        own.data[np.abs(own.data) < 4 * np.finfo(whole.dtype).eps] = 0
        own.eliminate_zeros()
        return cls(own, uses, parts)

    @property
    def n_values(self) -> int:
        return self.own.nnz + self.uses.nnz + self.parts.nnz

    def take(self, rows: slice) -> "Shortcut":
        uses: Any = self.uses[rows]
        used = np.unique(uses.indices)
        return Shortcut(self.own[rows], uses[:, used], self.parts[used])

    @cached_property
    def stacked(self) -> Sparse:
        return csr_array(vstack([self.own, self.parts]))

    def product(self, theta: Matrix) -> Matrix:
        """X θ."""
        by_row, by_part = np.split(self.stacked @ theta, [self.own.shape[0]])
        by_row += self.uses @ by_part
        return by_row

    def stack(self, by_row: Matrix) -> Matrix:
        """For R, what `stacked`'s transpose turns into Xᵀ R."""
        return np.concatenate([by_row, self.uses.T @ by_row])
