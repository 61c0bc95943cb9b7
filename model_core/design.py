"""The design matrix X: dense columns first, then sparse ones, and its two products."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from model_core.arrays import Indices, Mask, Matrix, Vector

# OpenBLAS multiplies without first repacking its operands, two or three times as fast for a
# thin θ, while a product has at most this many multiplications.
_UNPACKED_PRODUCT = 1_000_000
_FEWEST_TILE_ROWS = 48


@dataclass(frozen=True)
class Design:
    dense: Matrix  # (n_rows, n_dense), row-major
    sparse: "csr_array[Any, tuple[int, int]] | None" = None  # (n_rows, n_sparse)

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def n_dense(self) -> int:
        return int(self.dense.shape[1])

    @property
    def n_features(self) -> int:
        return self.n_dense + (0 if self.sparse is None else self.sparse.shape[1])

    @property
    def n_values(self) -> int:
        return self.dense.size + (0 if self.sparse is None else self.sparse.nnz)

    def take(self, rows: slice | Indices) -> "Design":
        return Design(self.dense[rows], None if self.sparse is None else self.sparse[rows])

    def select(self, features: Mask) -> "Design":
        sparse = None if self.sparse is None else self.sparse[:, features[self.n_dense :]]
        return Design(np.ascontiguousarray(self.dense[:, features[: self.n_dense]]), sparse)

    def squared(self) -> "Design":
        return Design(self.dense**2, None if self.sparse is None else self.sparse.power(2))

    def to_array(self) -> Matrix:
        return self.dense if self.sparse is None else np.hstack([self.dense, self.sparse.toarray()])

    def row_norms(self) -> Vector:
        """‖x‖² of each row."""
        norms: Vector = np.einsum("ij,ij->i", self.dense, self.dense)
        return norms if self.sparse is None else norms + self.sparse.power(2).sum(axis=1)

    def logits(self, theta: Matrix) -> Matrix:
        """(Xθ)ᵀ. It is class-major, so that the softmax reduces across long vectors."""
        head = theta[: self.n_dense]
        if self.sparse is not None:
            by_row = self.sparse @ theta[self.n_dense :]
            by_row += self.dense @ head
        elif tiles := self._tiles(theta.shape[1]):
            by_row = np.empty((len(self), theta.shape[1]), theta.dtype)
            for rows in tiles:
                np.matmul(self.dense[rows], head, out=by_row[rows])
        else:
            return head.T @ self.dense.T
        return np.ascontiguousarray(by_row.T)

    def pull_back(self, by_class: Matrix) -> Matrix:
        """Xᵀ Rᵀ for a class-major R: from a value per class and row to one shaped like θ."""
        first, *others = self._tiles(len(by_class)) or [slice(None)]
        head = by_class[:, first] @ self.dense[first]
        for rows in others:
            head += by_class[:, rows] @ self.dense[rows]
        if self.sparse is None:
            return head.T
        return np.concatenate([head.T, self.sparse.T @ by_class.T])

    def _tiles(self, n_classes: int) -> list[slice]:
        size = _UNPACKED_PRODUCT // max(self.n_dense * n_classes, 1)
        if size < _FEWEST_TILE_ROWS or n_classes > 16:
            return []
        return [slice(start, start + size) for start in range(0, len(self), size)]
