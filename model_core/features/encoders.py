"""From a table to features: all of a model's encoders, side by side."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import block_diag, csr_array, hstack

from model_core.arrays import Indices, Sparse, Vector
from model_core.features import dates
from model_core.features.categories import CategoryEncoder
from model_core.features.encoder import Encoder, Feature
from model_core.features.numbers import NumberEncoder, TrendEncoder
from model_core.features.sources import Source
from model_core.features.sparse import SparseEncoder
from model_core.features.text import TextEncoder
from model_core.loss.design import Design
from model_core.loss.shortcut import Shortcut
from model_core.table import Table

_DENSE_INDICATORS = 256  # in all; the narrowest categories get them, the rest stay sparse


@dataclass(frozen=True)
class Encoders:
    dense: list[Encoder]
    sparse: list[Encoder]
    intercept: bool

    @classmethod
    def fit(
        cls, table: Table, weights: Vector, *, standardize: bool = True, intercept: bool = True
    ) -> Self:
        """Rows with no weight are as good as absent."""
        numbers: list[Encoder] = []
        categories: list[Encoder] = []
        texts: list[Encoder] = []
        scaling = {"standardize": standardize, "centre": intercept}
        if table.schema.n_numbers:
            numbers.append(NumberEncoder.fit(table, weights, **scaling))
        for column in table.schema.columns:
            name = column.name
            if column.type == "category":
                categories.append(CategoryEncoder.fit(table, weights, Source(name)))
            elif column.type == "text":
                texts.append(TextEncoder.fit(table.texts[name], weights, name))
            elif column.type == "date":
                numbers.append(TrendEncoder.fit_to(table, weights, name, **scaling))
                cycles = (Source(name, cycle) for cycle in dates.cycles_in(table.local_dates(name)))
                categories += (CategoryEncoder.fit(table, weights, cycle) for cycle in cycles)
        if table.sparse is not None:
            texts.append(SparseEncoder.fit(table, weights, standardize=standardize))
        widths = sorted(category.width for category in categories)
        fitting = zip(widths, accumulate(widths), strict=True)
        widest = min(
            (width for width, total in fitting if total > _DENSE_INDICATORS), default=np.inf
        )
        return cls(
            numbers + [category for category in categories if category.width < widest],
            [category for category in categories if category.width >= widest] + texts,
            intercept,
        )

    def with_dense(self, encoder: Encoder) -> Self:
        return replace(self, dense=[*self.dense, encoder])

    def for_serving(self) -> Self:
        dense, sparse = ([e.for_serving() for e in side] for side in (self.dense, self.sparse))
        return replace(self, dense=dense, sparse=sparse)

    @cached_property
    def parts(self) -> list[tuple[Encoder, slice]]:
        """Each encoder with its rows of θ. Row 0 is the intercept's, if there is one."""
        encoders = self.dense + self.sparse
        edges = accumulate((encoder.width for encoder in encoders), initial=int(self.intercept))
        return [(e, slice(*span)) for e, span in zip(encoders, pairwise(edges), strict=True)]

    @cached_property
    def n_dense(self) -> int:
        return self.intercept + sum(encoder.width for encoder in self.dense)

    @cached_property
    def width(self) -> int:
        return self.n_dense + sum(encoder.width for encoder in self.sparse)

    @cached_property
    def row_cost(self) -> int:
        return sum(encoder.row_cost for encoder, _ in self.parts)

    @cached_property
    def features(self) -> list[Feature]:
        """One per row of θ."""
        intercept = [Feature("", "intercept", "intercept")] * self.intercept
        return intercept + [feature for encoder, _ in self.parts for feature in encoder.features]

    @property
    def keys(self) -> list[Hashable]:
        return [*[None] * self.intercept, *(key for e, _ in self.parts for key in e.keys)]

    @cached_property
    def scales(self) -> Vector:
        """What the design matrix multiplies each feature by."""
        return np.concatenate([[1.0] * self.intercept, *(e.scales for e, _ in self.parts)])

    @cached_property
    def origins(self) -> Vector:
        """What is subtracted from each feature before that."""
        return np.concatenate([[0.0] * self.intercept, *(e.origins for e, _ in self.parts)])

    def n_values(self, table: Table) -> int:
        """About how many entries the design matrix will hold."""
        return len(table) * self.n_dense + sum(encoder.n_values(table) for encoder in self.sparse)

    def constant_columns(self) -> list[str]:
        """Those with no feature that varies. The one level of a category repeats the intercept."""
        varies: dict[str, bool] = {}
        for encoder, _ in self.parts:
            if encoder.width > 1 and encoder.scales.all():  # with no need to name its features
                varies |= dict.fromkeys(encoder.columns, True)
                continue
            for feature, scale in zip(encoder.features, encoder.scales.tolist(), strict=True):
                is_sole_level = feature.kind == "level" and encoder.width == 1 and self.intercept
                does = scale > 0 and not is_sole_level
                varies[feature.column] = varies.get(feature.column, False) or does
        return [column for column, does in varies.items() if not does]

    def design(
        self, table: Table, rows: Indices | None = None, dtype: DTypeLike = np.float32
    ) -> Design:
        """The matrix that training sees, of the given rows or of all."""
        dense = np.zeros((len(table if rows is None else rows), self.n_dense), dtype)
        dense[:, : self.intercept] = 1
        for encoder, span in self.parts[: len(self.dense)]:
            encoder.fill(dense[:, span], table, rows)
        sparse = []
        for encoder in self.sparse:
            encoded = encoder.encode(table if rows is None else table.take(rows, encoder.columns))
            matrix = csr_array(encoded) if isinstance(encoded, np.ndarray) else encoded.to_csr()
            if ((scales := encoder.scales) != 1).any():
                matrix.data = matrix.data * scales[matrix.indices]
            # SciPy's own `astype` would first sort each row.
            matrix.data = matrix.data.astype(dense.dtype, copy=False)
            sparse.append(matrix)
        return Design(dense, _side_by_side(sparse) if sparse else None)

    def shortcut(self, table: Table, rows: Indices | None, design: Design) -> Shortcut | None:
        """For the design of these rows, if it would make their products much quicker."""
        if design.sparse is None or not table.texts:
            return None
        whole: Any = design.sparse
        shared = []
        for encoder, span in self.parts[len(self.dense) :]:
            encoded = whole[:, span.start - self.n_dense : span.stop - self.n_dense]
            own_rows = table if rows is None else table.take(rows, encoder.columns)
            shared.append(encoder.shared_parts(own_rows, encoded))
        uses, parts = zip(*shared, strict=True)
        shortcut = Shortcut.of(whole, _side_by_side(uses), block_diag(parts, "csr"))
        return shortcut if shortcut.n_values < 0.75 * whole.nnz else None


def _side_by_side(matrices: Sequence[Sparse]) -> Sparse:
    return matrices[0] if len(matrices) == 1 else hstack(matrices, format="csr")
