"""The design matrix X: dense columns first, then sparse ones, and its two products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csc_array, csr_array

from model_core.arrays import Indices, Mask, Matrix, Sparse, Vector
from model_core.loss.shortcut import Shortcut

# OpenBLAS multiplies without first repacking its operands, two or three times as fast for a
# thin θ, while a product has at most this many multiplications.
_UNPACKED_PRODUCT = 1_000_000
_FEWEST_IN_A_TILE = 8  # rows
_WIDE = 100  # dense columns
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
        is_thin = n_classes <= (4 if self.n_dense < _WIDE else 6)
        if (tiles := self._tiles(n_classes, _FEWEST_IN_A_TILE)) is None:
            logits: Matrix = self.dense.dot(head).T if is_thin else head.T.dot(self.dense.T)
        else:
            logits = np.empty((n_classes, len(self)), theta.dtype, "F" if is_thin else "C")
            whole, rest = _like(tiles, logits.T)
            np.matmul(tiles, head, out=whole)
            np.matmul(self.dense[len(self) - len(rest) :], head, out=rest)
        return np.ascontiguousarray(logits)

    def pull_back(self, by_class: Matrix) -> Matrix:
        """Xᵀ Rᵀ for a class-major R: from a value per class and row to one shaped like θ."""
        # Each tile gives a product of θ's size, which must be small beside the tile.
        if (tiles := self._tiles(len(by_class), 2 * len(by_class))) is None:
            head: Matrix = by_class.dot(self.dense)
        else:
            whole, rest = _like(tiles, by_class.T)
            head = np.add.reduce(whole.mT @ tiles)
            head += rest.T @ self.dense[len(self) - len(rest) :]
        if self.sparse is None:
            return head.T
        by_row = self.shortcut.uses.T @ by_class.T if self.shortcut else by_class.T
        pulled: Matrix = self._padded_transpose @ by_row
        pulled[: self.n_dense] = head.T
        return pulled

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

    def _tiles(self, n_classes: int, fewest_rows: int) -> Matrix | None:
        """The dense rows as a stack of small matrices, less a few at the end; if that helps.

        One call then multiplies them all, and leaves the interpreter to other threads meanwhile.
        """
        n_rows, n_dense = self.dense.shape
        n_tiles = n_rows * n_dense * n_classes // _UNPACKED_PRODUCT + 1
        if n_tiles == 1 or n_classes == 1 or (size := n_rows // n_tiles) < fewest_rows:
            return None
        return self.dense[: n_tiles * size].reshape(n_tiles, size, n_dense)


def _like(tiles: Matrix, by_row: Matrix) -> tuple[Matrix, Matrix]:
    """Views of the rows that match the tiles, and of those that are left."""
    n_tiles, size, _ = tiles.shape
    return by_row[: n_tiles * size].reshape(n_tiles, size, -1), by_row[n_tiles * size :]


def _squares(matrix: Sparse) -> Sparse:
    """SciPy's own `power` would first sort each row."""
    return csr_array((matrix.data**2, matrix.indices.copy(), matrix.indptr), shape=matrix.shape)
