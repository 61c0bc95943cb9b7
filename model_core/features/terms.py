"""The option `terms`: products of columns and whole powers, such as `ses:write` and `age^2`."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.errors import InvalidData, TooLarge, did_you_mean, quote
from model_core.features.axes import Axis
from model_core.features.categories import MISSING, RARE, CategoryEncoder
from model_core.features.encoder import Factor, Feature, State, name_of_product
from model_core.features.products import ProductEncoder
from model_core.features.sources import Source
from model_core.table import Schema, Table

_MOST_FACTORS = 6
_MOST_FEATURES = 2000
_REACH = 1e6  # a shape is flat beyond its knots, so a number's lie this many times its size away
_CHUNK_VALUES = 2**18
_AFTER_NAME = re.compile(r"\s*(\^\s*(?P<power>[1-9]\d?))?\s*(:|$)")


@dataclass(frozen=True, eq=False)
class TermEncoder(ProductEncoder):
    """A number's one shape is the number itself, and a category's are its levels' indicators."""

    kind: ClassVar = "terms"
    levels: list[list[str]]  # by axis: the level of each shape, or "" for a number's
    centres: Vector

    @classmethod
    def fit(
        cls, table: Table, weights: Vector, terms: list[str], *, standardize: bool, centre: bool
    ) -> Self:
        products: dict[tuple[str, ...], list[str]] = {}  # a:b and b:a are one
        for names in (_columns_of(term, table.schema) for term in terms):
            products.setdefault(tuple(sorted(names)), names)
        columns = list(dict.fromkeys(name for names in products for name in names))
        columns.sort(key=lambda column: column not in table.schema.spans)
        axes, shapes, levels = zip(*(_axis(table, weights, name) for name in columns), strict=True)
        ends = np.cumsum([1, *map(len, levels)]).tolist()
        shapes_of = dict(zip(columns, map(range, ends, ends[1:]), strict=True))
        width = sum(math.prod(len(shapes_of[name]) for name in names) for names in products)
        if width > _MOST_FEATURES:
            raise TooLarge(
                f"The terms make {width:,} features; the limit is {_MOST_FEATURES:,}. "
                "Use fewer, or merge some levels.",
                "model_too_large",
            )
        depth = max(map(len, products))
        factors = [
            (*factors, *[0] * (depth - len(factors)))
            for names in products.values()
            for factors in product(*(shapes_of[name] for name in names))
        ]
        plain = cls(
            [*axes], [*shapes], np.array(factors).T, np.ones(width), [*levels], np.zeros(width)
        )
        return plain._scaled(table, weights, standardize=standardize, centre=centre)

    def state(self) -> State:
        return super().state() | {"levels": self.levels, "origins": self.centres}

    @classmethod
    def restore(cls, state: State) -> Self:
        base = ProductEncoder.restore(state)
        own = state["levels"], state["origins"]
        return cls(base.axes, base.shapes, base.factors, base.spreads, *own)

    @property
    def origins(self) -> Vector:
        return self.centres

    @cached_property
    def features(self) -> list[Feature]:
        features = []
        for shapes in self._shapes_by_feature:
            factors = [Factor(self.axes[a].source.column, self.levels[a][s]) for a, s in shapes]
            group = name_of_product([Factor(factor.group) for factor in factors])
            term = name_of_product(factors)
            features.append(Feature(factors[0].group, term, "product", group, "", (*factors,)))
        return features

    def sizes(self, weights: Matrix) -> dict[tuple[Source, ...], Vector]:
        return {}  # nothing of their form was learned

    def definitions(self) -> dict[str, Any]:
        return {}  # their names say what they are

    def _products(self, numbers: Matrix, level_slots: Indices) -> Matrix:
        return super()._products(numbers, level_slots) - self.centres[:, None]

    @np.errstate(over="ignore", invalid="ignore")
    def _scaled(self, table: Table, weights: Vector, *, standardize: bool, centre: bool) -> Self:
        """As numbers are. A product of levels alone is an indicator, and stays 0 or 1."""
        rows = np.flatnonzero(weights)
        chunks = np.array_split(rows, -(-len(rows) * self.width // _CHUNK_VALUES))

        def mean_of(origins: Vector, power: int) -> Vector:
            parts = (
                weights[chunk] @ (self.encode(table.take(chunk, self.columns)) - origins) ** power
                for chunk in chunks
            )
            return np.array(sum(parts) / weights.sum())

        is_number = np.array([not all(f.level for f in one.factors) for one in self.features])
        origins = mean_of(self.centres, 1) * (is_number & centre)
        sizes = np.sqrt(mean_of(origins, 2))
        for position in np.flatnonzero(~(sizes < 1e100))[:1]:
            raise InvalidData(
                f"Term {quote(self.features[position].term)} has values too large to train on. "
                "Rescale its columns.",
                "value_too_large",
            )
        varies = sizes > 1e-13 * np.abs(origins)
        scales = varies / np.where(varies & is_number & standardize, sizes, 1)
        return replace(self, spreads=scales, centres=origins)


def _axis(table: Table, weights: Vector, column: str) -> tuple[Axis, Matrix, list[str]]:
    """Gaps and unknown levels are treated as the column's own features treat them."""
    source = Source(column)
    if column in table.schema.spans:
        values = source.numbers(table).astype(float)
        known = (weights > 0) & ~np.isnan(values)
        mean = np.average(values[known], weights=weights[known]) if known.any() else 0
        values = np.where(known, values, mean)
        least, reach = float(values.min()), _REACH * (float(np.abs(values).max()) or 1)
        knots = [least - reach, least, least + reach]
        shape = np.array([mean, *knots])
        return Axis(source, knots, []), shape[:, None], [""]
    own = CategoryEncoder.fit(table, weights, source)
    slots = {level: slot for slot, level in enumerate(own.levels, 1)}
    levels = [feature.level for feature in own.features]
    slots = {MISSING: 0, RARE: len(slots) + 1} | slots
    shapes = np.equal.outer(np.arange(len(own.levels) + 2), [slots[level] for level in levels])
    return Axis(source, [], own.levels), shapes.astype(float), levels


def _columns_of(term: str, schema: Schema) -> list[str]:
    """The factors, with a power written out. A column's name may itself hold `:` or `^`."""
    types, columns, rest = {column.name: column.type for column in schema.columns}, [], term

    def refusal(reason: str) -> InvalidData:
        return InvalidData(f"Option terms has {quote(term)}, but {reason}", "invalid_option")

    while rest := rest.lstrip():
        starts = sorted((name for name in types if rest.startswith(name)), key=len, reverse=True)
        ends = ((name, _AFTER_NAME.match(rest, len(name))) for name in starts)
        name, end = next(((name, end) for name, end in ends if end), (rest, None))
        if end is None:
            name = re.split(r"[:^]", rest)[0].strip()
            if name in types:
                raise refusal("a power must be a whole number, as in age^2.")
            raise refusal(f"no input is named {quote(name)}.{did_you_mean(name, types)}")
        if types[name] not in ("number", "category"):
            raise refusal(f"{quote(name)} is a {types[name]}. Use numbers and categories.")
        columns += [name] * int(end["power"] or 1)
        if types[name] == "category" and columns.count(name) > 1:
            raise refusal(f"{quote(name)} is a category, which has no powers. Set its type.")
        rest = rest[end.end() :]
    if not 2 <= len(columns) <= _MOST_FACTORS:
        raise refusal(f"a term has 2 to {_MOST_FACTORS} factors, as ses:write and age^2 do.")
    return sorted(columns, key=columns.index)
