"""What an encoder produces: its features' values, and notes on doubtful rows."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from model_core.arrays import Indices, Mask, Matrix, Vector
from model_core.notices import MOST_NAMED_ROWS, Notice
from model_core.table import Table

_MOST_NOTICES = 20


@dataclass(frozen=True)
class SparseRows:
    """Compressed rows. SciPy's own take longer to construct than one row takes to score."""

    values: Vector
    features: Indices
    starts: Indices
    width: int

    @property
    def rows(self) -> Indices:
        """The row of each value."""
        return np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))

    def to_csr(self) -> "csr_array[Any, tuple[int, int]]":
        shape = (len(self.starts) - 1, self.width)
        return csr_array((self.values, self.features, self.starts), shape=shape)

    def dot(self, theta: Matrix) -> Matrix:
        if len(self.starts) == 2:
            product: Matrix = self.values[None].dot(theta.take(self.features, axis=0))
        else:
            product = self.to_csr() @ theta
        return product


class Indicators(SparseRows):
    """One value in each row, so a product is a look-up."""

    def dot(self, theta: Matrix) -> Matrix:
        product: Matrix = theta.take(self.features, axis=0) * self.values[:, None]
        return product


Encoded: TypeAlias = Matrix | SparseRows


class Notes:
    """Rows whose answer deserves a warning."""

    def __init__(self) -> None:
        self.start = 0  # of the block of rows that is being encoded
        self._found: dict[tuple[str, str], list[Indices]] = {}

    def add(self, column: str, doubt: str, rows: Mask) -> None:
        """`doubt` is a key of `notices.DOUBTS`."""
        if rows.any():
            found = self._found.setdefault((column, doubt), [])
            if found or len(self._found) <= _MOST_NOTICES:  # the rest are only counted
                found.append(self.start + np.flatnonzero(rows))

    def notices(self, table: Table) -> list[Notice]:
        notices = [*table.notices]
        for (column, doubt), found in self._found.items():
            if not found:
                return [*notices, Notice.of_others(len(self._found) - _MOST_NOTICES)]
            rows = np.unique(np.concatenate(found)) if len(found) > 1 else found[0]
            first = list(map(table.row_number, rows[:MOST_NAMED_ROWS]))
            notices.append(Notice.of_doubt(doubt, column, first, len(rows)))
        return notices
