"""Typed columns: what the encoders read, whatever file the data came from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from model_core.arrays import Indices, Matrix, Vector
from model_core.errors import InvalidData, did_you_mean, quote, quote_some
from model_core.notices import Notice

if TYPE_CHECKING:
    from scipy.sparse import csr_array

ColumnType: TypeAlias = Literal["number", "category", "text", "date", "vector"]
Label: TypeAlias = str | int | bool
Values = TypeVar("Values")


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    width: int = 1  # more than 1 for a vector only


@dataclass(frozen=True)
class Schema:
    """A model's inputs, in the caller's order."""

    columns: tuple[Column, ...]
    named: bool = True  # false for a bare matrix, whose names are ours

    @classmethod
    def of_matrix(cls, n_columns: int, names: list[str] | None = None) -> Self:
        shown = names or [f"x{position}" for position in range(n_columns)]
        return cls(tuple(Column(name, "number") for name in shown), named=bool(names))

    @cached_property
    def spans(self) -> dict[str, slice]:
        """Where each number and vector column lies in `Table.numbers`."""
        spans, start = {}, 0
        for column in self.columns:
            if column.type in ("number", "vector"):
                spans[column.name] = slice(start, start + column.width)
                start += column.width
        return spans

    @cached_property
    def n_numbers(self) -> int:
        return max((span.stop for span in self.spans.values()), default=0)


@dataclass(frozen=True)
class Categories:
    codes: Indices  # (n_rows,) positions in `levels`; -1 is a gap
    levels: list[str]  # distinct, in any order


@dataclass(slots=True)
class Table:
    """Rows of a schema's columns.

    Numbers and vectors share one float32 or float64 matrix, so that a wide table costs one
    operation and not one per column. It has no columns when the schema has no numbers.
    """

    schema: Schema
    numbers: Matrix  # (n_rows, schema.n_numbers); NaN is a gap
    categories: dict[str, Categories] = field(default_factory=dict)
    dates: dict[str, Vector] = field(default_factory=dict)  # float64 days since 1970; NaN is a gap
    texts: dict[str, list[str]] = field(default_factory=dict)  # "" is a gap
    origin: Indices | None = None  # each row's place in the caller's data, if some were dropped
    notices: Sequence[Notice] = ()  # about how the rows were read, for any reply about them
    # For dates that name a zone: the days by which each row's local time is ahead of UTC.
    offsets: dict[str, Vector] = field(default_factory=dict)
    sparse: "csr_array[Any, tuple[int, int]] | None" = None  # a wide matrix, in place of columns

    @classmethod
    def of_matrix(cls, X: ArrayLike, schema: Schema | None = None) -> Self:
        """A data frame's columns go by their names, unless the schema has none."""
        if names := _names_of(X):
            schema = schema or Schema.of_matrix(len(names), names)
            X = _columns_of(X, names, list(schema.spans)) if schema.named else X
        try:
            numbers = np.asarray(X)
            numbers = numbers.astype(np.result_type(numbers, np.float32), copy=False)
            numbers = numbers if numbers.dtype.kind == "f" else numbers.astype(float)
        except (TypeError, ValueError):
            numbers = np.zeros(0)
        if numbers.ndim != 2 or not numbers.size or np.isinf(numbers).any():
            raise InvalidData(
                "X must be a matrix of finite numbers, with NaN for a gap.", "bad_matrix"
            )
        schema = schema or Schema.of_matrix(numbers.shape[1])
        if numbers.shape[1] != schema.n_numbers or len(schema.spans) != len(schema.columns):
            raise InvalidData(
                f"X has {numbers.shape[1]} columns; the model takes {schema.n_numbers} numbers "
                f"and {len(schema.columns) - len(schema.spans)} other columns.",
                "wrong_feature_count",
            )
        return cls(schema, numbers)

    def __len__(self) -> int:
        return len(self.numbers)

    def row_number(self, row: int) -> int:
        """As the caller counts, from 1."""
        return int(row if self.origin is None else self.origin[row]) + 1

    def only(self, names: Collection[str]) -> "Table":
        """A table of these columns alone."""
        columns = tuple(column for column in self.schema.columns if column.name in names)
        spans = (span for name, span in self.schema.spans.items() if name in names)
        numbers = self.numbers[:, [at for span in spans for at in range(span.start, span.stop)]]
        rest = self.take(np.arange(len(self)), list(names))
        schema = Schema(columns, self.schema.named)
        return replace(rest, schema=schema, numbers=numbers, origin=self.origin)

    def local_dates(self, name: str) -> Vector:
        if name not in self.offsets:
            return self.dates[name]
        # Rounded, so that a midnight stays in its day.
        return np.round((self.dates[name] + self.offsets[name]) * 86_400, 3) / 86_400

    def take(self, rows: Indices, columns: list[str] | None = None) -> "Table":
        """With `columns`, the others are not copied, and must not be read."""

        def wanted(by_name: dict[str, Values]) -> list[tuple[str, Values]]:
            return [(name, by_name[name]) for name in columns or by_name if name in by_name]

        return Table(
            self.schema,
            self.numbers[rows, : None if wanted(self.schema.spans) else 0],
            {name: Categories(c.codes[rows], c.levels) for name, c in wanted(self.categories)},
            {name: days[rows] for name, days in wanted(self.dates)},
            {name: [texts[row] for row in rows.tolist()] for name, texts in wanted(self.texts)},
            offsets={name: ahead[rows] for name, ahead in wanted(self.offsets)},
            sparse=None if self.sparse is None else self.sparse[rows],
        )


@dataclass(frozen=True)
class Dataset:
    """A table with a label and a weight for each row."""

    table: Table
    classes: list[Label]  # sorted, distinct, and all of one type
    targets: Indices  # (n_rows,) positions in `classes`
    weights: Vector  # (n_rows,) float64
    aside: Table | None = None  # ids and dates that are not inputs, for holding rows out by

    @classmethod
    def of(
        cls, table: Table, classes: list[Label], targets: Indices, weights: ArrayLike | None
    ) -> Self:
        weights = np.ones(len(table)) if weights is None else np.asarray(weights, float)
        if not targets.shape == weights.shape == (len(table),):
            raise InvalidData("X, y and sample_weight must have one entry per row.", "wrong_length")
        return cls(table, classes, targets, weights)

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Indices) -> "Dataset":
        table, aside = self.table.take(rows), None if self.aside is None else self.aside.take(rows)
        table.origin = rows if self.table.origin is None else self.table.origin[rows]
        return Dataset(table, self.classes, self.targets[rows], self.weights[rows], aside)


def _names_of(frame: object) -> list[str]:
    names = list(getattr(frame, "columns", ()))
    if not all(isinstance(name, str) for name in names):
        return []  # pandas numbers the columns that were given no names
    if len(set(names)) < len(names):
        raise InvalidData("Two columns of X have the same name. Rename one.", "duplicate_column")
    return names


def _columns_of(frame: Any, names: list[str], wanted: list[str]) -> Any:
    if missing := sorted(set(wanted) - set(names)):
        raise InvalidData(
            f"X lacks column {quote_some(missing, len(missing))}, which the model takes."
            f"{did_you_mean(missing[0], set(names) - set(wanted))}",
            "missing_column",
        )
    return frame if names == wanted else frame[wanted]


def are_counts(weights: Vector) -> bool:
    """Whole-number weights stand for repeated rows; any others only say what matters more."""
    return bool((weights == np.floor(weights)).all())


def label_text(label: Label) -> str:
    """As JSON spells it, without the quotes."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def position_of(label: Label, classes: list[Label], option: str) -> int:
    """Which class an option names. Options may be text, so "3" names 3 and "true" names True."""
    wanted = str(label).lower() if isinstance(classes[0], bool) else str(label)
    for position, candidate in enumerate(classes):
        if wanted == label_text(candidate):
            return position
    raise InvalidData(
        f"`{option}` names {quote(label)}, but the classes are "
        f"{quote_some(classes, len(classes), 10)}.{did_you_mean(wanted, map(str, classes))}",
        "unknown_class",
    )
