"""What every encoder offers. A new kind of feature is one class that follows this protocol."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from model_core.arrays import Indices, Matrix, Sparse, Vector
from model_core.features.encoded import Encoded, Notes, SparseRows
from model_core.features.graph import Graph, Value, not_exportable
from model_core.table import Table

State: TypeAlias = dict[str, Any]  # each value is JSON, or an array of numbers
LEARNED = "curve", "pair"  # the kinds of feature that mean little one at a time


class Factor(NamedTuple):
    """A number, or one level of a category, as a part of a product."""

    group: str
    level: str = ""


def name_of_product(factors: Iterable[Factor]) -> str:
    """Such as `ses=low:age^2`."""
    powers = Counter(f"{group}={level}" if level else group for group, level in factors)
    return ":".join(f"{name}^{power}" if power > 1 else name for name, power in powers.items())


class Feature(NamedTuple):
    """What one row of θ weighs."""

    column: str  # the caller's column that it comes from
    term: str  # its name in replies
    kind: Literal[
        "intercept",
        "number",
        "gap",
        "level",
        "word",
        "fragment",
        "embedding",
        "curve",
        "pair",
        "product",
    ]
    group: str = ""  # the column, or the part of one, such as `signup.month`
    level: str = ""
    factors: tuple[Factor, ...] = ()  # of a product that the caller asked for

    @property
    def columns(self) -> list[str]:
        return [factor.group for factor in self.factors] or [self.column] * bool(self.column)


def factors_of(features: list[Feature]) -> list[list[int]]:
    """For each feature, the positions of those that it is the product of; or else its own."""
    positions = {
        Factor(feature.group, feature.level): at
        for at, feature in enumerate(features)
        if feature.kind in ("number", "level")
    }
    return [[positions[f] for f in feature.factors] or [at] for at, feature in enumerate(features)]


class Encoder(Protocol):
    """Fitted once on the training rows, and stored with the model."""

    kind: ClassVar[str]  # its name in the store

    @property
    def columns(self) -> list[str]:
        """The caller's columns that it reads, each once."""

    @property
    def width(self) -> int:
        """The number of its features."""

    @property
    def features(self) -> list[Feature]: ...

    def encode(self, table: Table, notes: Notes | None = None) -> Encoded:
        """The features in the caller's units, less `origins`. Doubtful rows go in `notes`."""

    def state(self) -> State:
        """Its keys are part of the stored format, and its fields' names are not."""

    @classmethod
    def restore(cls, state: State) -> Self: ...

    @property
    def keys(self) -> Sequence[Hashable]:
        """For each feature, what finds it again in a model of other rows."""
        return self.features

    @property
    def origins(self) -> Vector:
        return np.zeros(self.width)

    @property
    def scales(self) -> Vector:
        """What training multiplies each feature by, so that one penalty suits them all."""
        return np.ones(self.width)

    @property
    def row_cost(self) -> int:
        """The values that it computes for one row, besides any that grow with a text's length."""
        return self.width

    def n_values(self, table: Table) -> int:
        return len(table) * self.row_cost

    def for_serving(self) -> Self:
        """Without anything that it kept of the training rows, to encode them sooner."""
        return self

    def fill(self, out: Matrix, table: Table, rows: Indices | None) -> None:
        """Write its dense columns of the design matrix, which start as zeros."""
        encoded = self.encode(table if rows is None else table.take(rows, self.columns))
        if isinstance(encoded, SparseRows):
            out[encoded.rows, encoded.features] = encoded.values
        else:
            np.multiply(encoded, self.scales, out=out)

    def shared_parts(self, table: Table, encoded: Sparse) -> tuple[Sparse, Sparse]:
        """Two sparser matrices whose product is most of `encoded`, if rows share parts."""
        return csr_array((len(table), 0)), csr_array((0, self.width))

    def contributions(
        self, table: Table, weights: Matrix, winners: Indices, rivals: Indices
    ) -> dict[tuple[str, ...], Vector]:
        """Each row's log-odds of its winner over its rival, by the columns that they come from."""
        logits, rows = self.encode(table).dot(weights), np.arange(len(table))
        return {tuple(self.columns): logits[rows, winners] - logits[rows, rivals]}

    def words(
        self, table: Table, weights: Matrix, winners: Indices, rivals: Indices
    ) -> dict[str, list[dict[str, float]]]:
        """For a column of prose, the same by row and word."""
        return {}

    def range_of(self, name: str) -> list[float] | None:
        """The least and the most that a number of its own was in training."""
        return None

    def inputs(self) -> dict[str, dict[str, Any]]:
        """What it knows of each column that would help a caller to fill in a row."""
        return {}

    def export(self, graph: Graph, weights: Matrix) -> Value:
        """`encode(table) @ weights`, as nodes of an ONNX graph."""
        raise not_exportable(self.columns)
