"""What an encoder produces: named features, their values, and notes on doubtful rows."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from model_core.arrays import Indices, Mask, Matrix, Vector
from model_core.errors import MOST_NAMED_ROWS, name_rows
from model_core.table import Table

Doubt: TypeAlias = Literal["gap", "unseen", "far", "no_words"]


class Feature(NamedTuple):
    column: str  # the caller's column that it comes from
    term: str
    kind: Literal["number", "gap", "level", "gram"]
    factor: str = ""  # a level's category, as in the term `factor=level`


@dataclass(frozen=True)
class SparseRows:
    """Compressed rows. SciPy's own take longer to construct than one row takes to score."""

    values: Vector
    features: Indices
    starts: Indices
    width: int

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

_DOUBTS: dict[Doubt, str] = {
    "gap": "a gap where training had none, so a typical value was assumed",
    "unseen": "a category that training never saw, or saw too rarely to learn from",
    "far": "a value far outside the training data, so the confidence means little",
    "no_words": "no word that the model knows",
}


class Notes:
    """Rows whose answer deserves a warning."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, Doubt], Mask] = {}

    def add(self, column: str, doubt: Doubt, rows: Mask) -> None:
        if rows.any():
            self._found[column, doubt] = rows | self._found.get((column, doubt), False)

    def warnings(self, table: Table, most: int = 20) -> list[str]:
        if not self._found:
            return [*table.warnings]
        found = list(self._found.items())
        warnings = [
            f"{_rows_of(table, np.flatnonzero(rows))}, column {column[:60]!r}: {_DOUBTS[doubt]}."
            for (column, doubt), rows in found[:most]
        ]
        if len(found) > most:
            warnings.append(f"There are {len(found) - most:,} more warnings like these.")
        return [*table.warnings, *warnings]


def _rows_of(table: Table, rows: Indices) -> str:
    return name_rows([table.row_number(row) for row in rows[:MOST_NAMED_ROWS].tolist()], len(rows))
