"""The design matrix X: dense columns first, then sparse ones, and its two products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from scipy.sparse import csc_array, csr_array

from model_core.arrays import Indices, Mask, Matrix, Sparse, Vector
from model_core.loss.shortcut import Shortcut

# OpenBLAS multiplies without first repacking its operands, two or three times as fast for a
# thin θ, while a product has at most this many multiplications.
_UNPACKED_PRODUCT = 1_000_000
_LONG_ROW = 32  # classes; NumPy reduces so many as quickly along a row as across rows


@dataclass(frozen=True)
class Design:
    dense: Matrix  # (n_rows, n_dense), row-major
    sparse: "Sparse | None" = None  # (n_rows, n_sparse)
    shortcut: Shortcut | None = None  # the sparse columns again, in a form with quicker products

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
        sparse = None if self.sparse is None else self.sparse[rows]
        shortcut = self.shortcut.take(rows) if self.shortcut and isinstance(rows, slice) else None
        return Design(self.dense[rows], sparse, shortcut)

    def select(self, features: Mask) -> "Design":
        sparse: Any = (
            None
            if self.sparse is None
            else self.sparse[:, np.flatnonzero(features[self.n_dense :])]
        )
        return Design(self.dense.compress(features[: self.n_dense], axis=1), sparse)

    def only(self, features: Mask) -> "Design":
        """With zeros for the other features, so that θ keeps its shape."""
        dense, sparse = np.split(features, [self.n_dense])
        kept = None if self.sparse is None else csr_array(self.sparse * sparse)
        if kept is not None:
            kept.eliminate_zeros()
        return Design(self.dense * dense, kept)

    def squared(self) -> "Design":
        return Design(self.dense**2, None if self.sparse is None else _squares(self.sparse))

    def to_array(self) -> Matrix:
        return self.dense if self.sparse is None else np.hstack([self.dense, self.sparse.toarray()])

    def row_norms(self) -> Vector:
        """‖x‖² of each row."""
        norms: Vector = np.einsum("ij,ij->i", self.dense, self.dense)
        return norms if self.sparse is None else norms + _squares(self.sparse).sum(axis=1)

    def logits(self, theta: Matrix) -> Matrix:
        """(Xθ)ᵀ, in an order in which the softmax reduces over long runs of memory."""
        head, n_classes = theta[: self.n_dense], theta.shape[1]
        if self.sparse is not None:
            by_row = theta[self.n_dense :]
            for factor in self._factors:
                by_row = factor @ by_row
            by_row += self.dense.dot(head)
            return by_row.T if n_classes >= _LONG_ROW else np.ascontiguousarray(by_row.T)
        # BLAS is quickest with a very thin θ on the right.
        order: Literal["C", "F"] = "F" if n_classes <= 4 else "C"
        logits = np.empty((n_classes, len(self)), theta.dtype, order)
        for rows in self._tiles(n_classes):
            if order == "F":
                np.matmul(self.dense[rows], head, out=logits.T[rows])
            else:
                np.matmul(head.T, self.dense[rows].T, out=logits[:, rows])
        return np.ascontiguousarray(logits)

    def pull_back(self, by_class: Matrix) -> Matrix:
        """Xᵀ Rᵀ for a class-major R: from a value per class and row to one shaped like θ."""
        first, *others = self._tiles(len(by_class))
        head = by_class[:, first] @ self.dense[first]
        for rows in others:
            head += by_class[:, rows] @ self.dense[rows]
        if self.sparse is None:
            return head.T
        by_row = self.shortcut.uses.T @ by_class.T if self.shortcut else by_class.T
        whole: Matrix = self._padded_transpose @ by_row
        whole[: self.n_dense] = head.T
        return whole

    @cached_property
    def _factors(self) -> list[Any]:
        """Of the sparse part. By columns, θ is read in order and no sum waits on the last."""
        if self.shortcut:
            return [self.shortcut.parts.tocsc(), self.shortcut.uses.tocsc()]
        return [self.sparse]

    @cached_property
    def _padded_transpose(self) -> "csc_array[Any]":
        """The sparse part's transpose below empty rows, so that its product is all of θ's size."""
        sparse = self.shortcut.parts if self.shortcut else self.sparse
        assert sparse is not None
        # A copy, since SciPy may sort the other's values in place.
        arrays = (sparse.data.copy(), sparse.indices + self.n_dense, sparse.indptr)
        return csc_array(arrays, shape=(self.n_features, sparse.shape[0]))

    def _tiles(self, n_classes: int) -> list[slice]:
        size = _UNPACKED_PRODUCT // max(self.n_dense * n_classes, 1)
        if size < max(2 * n_classes, 8):
            return [slice(None)]
        return [slice(start, start + size) for start in range(0, len(self), size)]


def _squares(matrix: Sparse) -> Sparse:
    """SciPy's own `power` would first sort each row."""
    return csr_array((matrix.data**2, matrix.indices.copy(), matrix.indptr), shape=matrix.shape)
