"""What an encoder produces: its features' values, and notes on doubtful rows."""

from dataclasses import dataclass
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from model_core.arrays import Indices, Mask, Matrix, Vector
from model_core.notices import MOST_NAMED_ROWS, Notice
from model_core.table import Table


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


Encoded: TypeAlias = Matrix | SparseRows


class Notes:
    """Rows whose answer deserves a warning."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str], Mask] = {}

    def add(self, column: str, doubt: str, rows: Mask) -> None:
        """`doubt` is a key of `notices.DOUBTS`."""
        if rows.any():
            self._found[column, doubt] = rows | self._found.get((column, doubt), False)

    def notices(self, table: Table, most: int = 20) -> list[Notice]:
        notices = [*table.notices]
        for (column, doubt), mask in islice(self._found.items(), most):
            rows = np.flatnonzero(mask)
            first = list(map(table.row_number, rows[:MOST_NAMED_ROWS]))
            notices.append(Notice.of_doubt(doubt, column, first, len(rows)))
        if (n_more := len(self._found) - most) > 0:
            notices.append(
                Notice("more_notices", f"There are {n_more:,} more warnings like these.")
            )
        return notices
