"""A sparse matrix whose rows share parts, as texts share words: X = uses @ parts.

A word's fragments then meet θ once, and not once for each text that has the word.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import eye_array, hstack, vstack

from model_core.arrays import Sparse


@dataclass(frozen=True)
class Shortcut:
    uses: Sparse  # (n_rows, n_parts)
    parts: Sparse  # (n_parts, n_features)

    @classmethod
    def of(cls, whole: Sparse, uses: Sparse, parts: Sparse) -> Self:
        """Whatever the shared parts are, each row gets one of its own to make up the difference."""
        uses, parts = uses.astype(whole.dtype), parts.astype(whole.dtype)
        own = whole - uses @ parts
        own.data[np.abs(own.data) < 4 * np.finfo(whole.dtype).eps] = 0
        own.eliminate_zeros()
        each: Any = eye_array(whole.shape[0], dtype=whole.dtype, format="csr")
        return cls(hstack([each, uses], "csr"), vstack([own, parts], "csr"))

    @property
    def n_values(self) -> int:
        return self.uses.nnz + self.parts.nnz

    def take(self, rows: slice) -> "Shortcut":
        uses: Any = self.uses[rows]
        used = np.flatnonzero(np.bincount(uses.indices))
        return Shortcut(uses[:, used], self.parts[used])
