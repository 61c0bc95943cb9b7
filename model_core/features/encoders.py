"""From a table to features: one encoder per column, fitted once and stored with the model."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import hstack

from model_core.arrays import Indices, Matrix, Vector
from model_core.features import dates
from model_core.features.categories import CategoryEncoder
from model_core.features.encoded import Encoded, Feature, Notes
from model_core.features.numbers import NumberEncoder, share_chunks
from model_core.features.text import TextEncoder
from model_core.loss.design import Design
from model_core.table import Categories, Table

Encoder: TypeAlias = NumberEncoder | CategoryEncoder | TextEncoder
Source: TypeAlias = Literal["numbers", "category", "text", "trend", "month", "weekday"]

_DENSE_INDICATORS = 256  # in all; the narrowest categories get them, the rest stay sparse
_LARGEST_VALUE = 1e15  # of a held-out outlier, once scaled, so that float32 logits stay finite


@dataclass(frozen=True)
class Part:
    """An encoder, and what it reads from a table."""

    source: Source
    column: str
    encoder: Encoder

    def encode(self, table: Table, notes: Notes | None = None) -> Encoded:
        return self.encoder.encode(_read(table, self.source, self.column), notes)


@dataclass(frozen=True)
class Encoders:
    parts: list[Part]  # the dense ones first
    n_dense_parts: int
    intercept: bool

    @classmethod
    def fit(
        cls, table: Table, weights: Vector, *, standardize: bool = True, intercept: bool = True
    ) -> Self:
        """Rows with no weight are as good as absent."""
        numbers, categories, texts = [], [], []
        scaling = {"standardize": standardize, "centre": intercept}
        if table.schema.n_numbers:
            columns, terms = _name_numbers(table)
            encoder = NumberEncoder.fit(
                table.numbers,
                weights,
                columns,
                terms,
                may_be_embedding=not table.schema.named,
                **scaling,
            )
            numbers.append(Part("numbers", "", encoder))

        def add_category(source: Source, name: str, factor: str) -> None:
            encoder = CategoryEncoder.fit(_read(table, source, name), weights, name, factor)
            categories.append(Part(source, name, encoder))

        for column in table.schema.columns:
            name = column.name
            if column.type == "category":
                add_category("category", name, name)
            elif column.type == "text":
                texts.append(Part("text", name, TextEncoder.fit(table.texts[name], weights, name)))
            elif column.type == "date":
                days = _read(table, "trend", name)
                encoder = NumberEncoder.fit(days, weights, [name], [f"{name}.days"], **scaling)
                numbers.append(Part("trend", name, encoder))
                add_category("month", name, f"{name}.month")
                add_category("weekday", name, f"{name}.weekday")
        widths = sorted(part.encoder.width for part in categories)
        fitting = zip(widths, accumulate(widths), strict=True)
        widest = min(
            (width for width, total in fitting if total > _DENSE_INDICATORS), default=np.inf
        )
        dense = numbers + [part for part in categories if part.encoder.width < widest]
        sparse = [part for part in categories if part.encoder.width >= widest] + texts
        return cls(dense + sparse, len(dense), intercept)

    @cached_property
    def spans(self) -> list[slice]:
        """Each part's rows of θ. Row 0 is the intercept's, if there is one."""
        edges = accumulate((part.encoder.width for part in self.parts), initial=int(self.intercept))
        return [slice(start, stop) for start, stop in pairwise(edges)]

    @property
    def width(self) -> int:
        return int(self.spans[-1].stop)

    @property
    def n_dense(self) -> int:
        return (
            self.spans[self.n_dense_parts - 1].stop if self.n_dense_parts else int(self.intercept)
        )

    @cached_property
    def features(self) -> list[Feature]:
        """One per row of θ."""
        intercept = [Feature("", "intercept", "number")] * self.intercept
        return intercept + [feature for part in self.parts for feature in part.encoder.features]

    @cached_property
    def scales(self) -> Vector:
        """What the design matrix multiplies each feature by."""
        return self._per_feature("scales", 1)

    @cached_property
    def origins(self) -> Vector:
        """What is subtracted from each feature before that."""
        return self._per_feature("origins", 0)

    def design(
        self, table: Table, rows: Indices | None = None, dtype: DTypeLike = np.float32
    ) -> Design:
        """The matrix that training sees, of the given rows or of all."""
        dense = np.zeros((len(table if rows is None else rows), self.n_dense), dtype)
        dense[:, : self.intercept] = 1
        sparse = []
        for position, (part, span) in enumerate(zip(self.parts, self.spans, strict=True)):
            values = _read(table, part.source, part.column)
            if isinstance(part.encoder, NumberEncoder):
                fill = partial(_fill, dense[:, span], part.encoder, self.scales[span], values, rows)
                share_chunks(fill, len(dense), part.encoder.width)
                continue
            encoded = part.encoder.encode(values if rows is None else _take(values, rows))
            if position < self.n_dense_parts:
                dense[np.arange(len(dense)), span.start + encoded.features] = encoded.values
            else:
                sparse.append(encoded.to_csr().astype(dense.dtype, copy=False))
        return Design(dense, hstack(sparse, format="csr") if sparse else None)

    def _per_feature(self, attribute: str, default: float) -> Vector:
        values = np.full(self.width, float(default))
        for part, span in zip(self.parts, self.spans, strict=True):
            if isinstance(part.encoder, NumberEncoder):
                values[span][: len(part.encoder.terms)] = getattr(part.encoder, attribute)
        return values


def _fill(
    out: Matrix,
    encoder: NumberEncoder,
    scales: Vector,
    values: Matrix,
    rows: Indices | None,
    chunks: list[slice],
) -> None:
    """A chunk at a time, so that no float64 copy of the whole is ever made."""
    for chunk in chunks:
        scaled = encoder.encode(values[chunk if rows is None else rows[chunk]])
        scaled *= scales
        if rows is not None and out.itemsize == 4:
            scaled.clip(-_LARGEST_VALUE, _LARGEST_VALUE, out=scaled)
        out[chunk] = scaled


def _read(table: Table, source: Source, column: str) -> Any:
    match source:
        case "numbers":
            return table.numbers
        case "category":
            return table.categories[column]
        case "text":
            return table.texts[column]
        case "trend":
            return table.dates[column][:, None]
        case "month":
            return dates.months(table.dates[column])
        case "weekday":
            return dates.weekdays(table.dates[column])


def _take(values: Categories | list[str], rows: Indices) -> Any:
    if isinstance(values, Categories):
        return Categories(values.codes[rows], values.levels)
    return [values[row] for row in rows.tolist()]


def _name_numbers(table: Table) -> tuple[list[str], list[str]]:
    """The column and the term of each input in `table.numbers`."""
    columns, terms = [], []
    for column in table.schema.columns:
        if column.type == "number":
            columns.append(column.name)
            terms.append(column.name)
        elif column.type == "vector":
            columns += [column.name] * column.width
            terms += [f"{column.name}[{position}]" for position in range(column.width)]
    return columns, terms
