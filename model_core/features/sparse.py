"""A wide sparse matrix, such as a vectorizer's. Only Python callers can give one."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.features.encoded import Notes, SparseRows
from model_core.features.encoder import Encoder, Feature, State
from model_core.table import Table

COLUMN = "X"  # it counts as one, as a text does


@dataclass(frozen=True)
class SparseEncoder(Encoder):
    kind: ClassVar = "sparse"
    factors: Vector

    @classmethod
    def fit(cls, table: Table, weights: Vector, *, standardize: bool) -> Self:
        """Columns only ever shrink, into ±1: scaled to one deviation, the rarest would dominate."""
        assert table.sparse is not None
        rows, largest = table.sparse[np.flatnonzero(weights)], np.ones(table.sparse.shape[1])
        if standardize:
            np.maximum.at(largest, rows.indices, np.abs(rows.data))
        return cls(1 / largest)

    def state(self) -> State:
        return {"scales": self.factors}

    @classmethod
    def restore(cls, state: State) -> Self:
        return cls(state["scales"])

    @property
    def columns(self) -> list[str]:
        return [COLUMN]

    @property
    def width(self) -> int:
        return len(self.factors)

    @property
    def scales(self) -> Vector:
        return self.factors

    @property
    def row_cost(self) -> int:
        return 1

    @cached_property
    def features(self) -> list[Feature]:
        return [Feature(COLUMN, f"x{at}", "number", COLUMN) for at in range(self.width)]

    def n_values(self, table: Table) -> int:
        return len(self.encode(table).values)

    def encode(self, table: Table, notes: Notes | None = None) -> SparseRows:
        assert table.sparse is not None
        return SparseRows(table.sparse.data, table.sparse.indices, table.sparse.indptr, self.width)

    def words(
        self, table: Table, weights: Matrix, winners: Indices, rivals: Indices
    ) -> dict[str, list[dict[str, float]]]:
        found = self.encode(table)
        rows, features = found.rows, found.features
        parts = found.values * (weights[features, winners[rows]] - weights[features, rivals[rows]])
        named = list(zip((f"x{at}" for at in features.tolist()), parts.tolist(), strict=True))
        return {COLUMN: [dict(named[start:end]) for start, end in pairwise(found.starts)]}
