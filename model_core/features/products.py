"""Features that are products of shapes, each a function of one column. Curves and pairs are."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from model_core.arrays import Indices, Matrix, Vector
from model_core.cores import in_chunks
from model_core.features.axes import Axis, Places, Point
from model_core.features.encoded import Notes
from model_core.features.encoder import Encoder, Feature, State
from model_core.features.graph import Graph, Value
from model_core.features.lines import Lines
from model_core.features.sources import Source
from model_core.table import Table


@dataclass(frozen=True, eq=False)
class ProductEncoder(Encoder):
    kind: ClassVar = "products"
    axes: list[Axis]  # those of numbers first
    # By axis, (n_slots, n_shapes). A shape is straight between knots, and flat beyond them.
    shapes: list[Matrix]
    # (n_factors, n_features). Shapes are numbered from 1, through all the axes; 0 is the number 1.
    factors: Indices
    spreads: Vector  # of each feature's θ before the data, against that of a linear feature

    def state(self) -> State:
        return {
            "axes": [axis.state() for axis in self.axes],
            "shapes": np.concatenate([shapes.ravel() for shapes in self.shapes]),
            "n_shapes": [shapes.shape[1] for shapes in self.shapes],
            "factors": self.factors,
            "scales": self.spreads,
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        axes = [Axis.restore(axis) for axis in state["axes"]]
        n_slots = np.array([axis.n_slots for axis in axes])
        flat = np.split(state["shapes"], np.cumsum(n_slots * state["n_shapes"])[:-1])
        shapes = [values.reshape(n, -1) for values, n in zip(flat, n_slots, strict=True)]
        return cls(axes, shapes, state["factors"], state["scales"])

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(axis.source.column for axis in self.axes))

    @property
    def width(self) -> int:
        return len(self.spreads)

    @property
    def scales(self) -> Vector:
        return self.spreads

    @cached_property
    def features(self) -> list[Feature]:
        features = [Feature("", "", "curve")] * self.width
        for sources, rows in self._by_sources.items():
            kind: Literal["curve", "pair"] = "curve" if len(sources) == 1 else "pair"
            group = " × ".join(source.name for source in sources)
            for row in rows:
                features[row] = Feature(sources[0].column, ":".join(self._names[row]), kind, group)
        return features

    def encode(self, table: Table, notes: Notes | None = None) -> Matrix:
        return self._products(*self._places.read(table)).T

    def fill(self, out: Matrix, table: Table, rows: Indices | None) -> None:
        numbers, slots = self._places.read(table)

        def fill_chunk(out: Matrix, some: Indices) -> None:
            np.multiply(self._products(numbers[:, some], slots[:, some]).T, self.spreads, out=out)

        in_chunks(fill_chunk, out, np.arange(len(out)) if rows is None else rows)

    def contributions(
        self, table: Table, weights: Matrix, winners: Indices, rivals: Indices
    ) -> dict[tuple[str, ...], Vector]:
        products = self.encode(table).T
        effects = weights.take(winners, axis=1)
        effects -= weights.take(rivals, axis=1)
        effects *= products
        return {columns: effects[rows].sum(axis=0) for columns, rows in self._by_columns.items()}

    def points(self, source: Source) -> list[Any]:
        return [p for axis in self.axes if axis.source == source for p in axis.knots or axis.levels]

    def effect(self, at: dict[Source, list[Point]], weights: Matrix) -> Matrix:
        rows = [row for s, rows in self._by_sources.items() if {*s} == {*at} for row in rows]
        nowhere: list[Point] = [None] * len(next(iter(at.values())))
        numbers = [at.get(axis.source, nowhere) for axis in self.axes if axis.knots]
        slots = [a.slots_of_points(at.get(a.source, nowhere)) for a in self.axes if not a.knots]
        products = self._products(
            np.array(numbers, float).reshape(-1, len(nowhere)),
            np.array(slots, np.intp).reshape(-1, len(nowhere)),
        )
        return products[rows].T @ weights[rows]

    def sizes(self, weights: Matrix) -> dict[tuple[Source, ...], Vector]:
        """Shapes are uncorrelated, with variance 1. So are products, if their columns are apart."""
        return {s: np.linalg.norm(weights[rows], axis=0) for s, rows in self._by_sources.items()}

    def definitions(self) -> dict[str, Any]:
        used = sorted({shape for shapes in self._shapes_by_feature for shape in shapes})
        shapes = {}
        for at, shape in used:
            axis, (gap, *values) = self.axes[at], self.shapes[at][:, shape].tolist()
            along = {"knots": axis.knots} if axis.knots else {"levels": axis.levels}
            ends = {"gap": gap} if axis.knots else {"gap": gap, "other": values.pop()}
            name = self._name(at, shape)
            shapes[name] = {"column": axis.source.name, **along, "values": values, **ends}
        terms = (feature.term for feature in self.features)
        return {"shapes": shapes, "products": dict(zip(terms, self._names, strict=True))}

    def export(self, graph: Graph, weights: Matrix) -> Value:
        by_axis = (
            a.export(graph, s) for a, s in zip(self.axes, self.shapes, strict=True) if s.size
        )
        ones = graph.for_each_row(np.ones(1))
        shapes = graph.op("Transpose", graph.op("Concat", ones, *by_axis, axis=1))
        products = graph.fold("Mul", (graph.op("Gather", shapes, at) for at in self.factors))
        return graph.op("Gemm", products, weights, -self.origins @ weights, transA=1)

    @cached_property
    def _shapes_by_feature(self) -> list[list[tuple[int, int]]]:
        """The axis of each factor, and which of its shapes."""
        every = [(a, s) for a, shapes in enumerate(self.shapes) for s in range(shapes.shape[1])]
        return [[every[at - 1] for at in factors if at] for factors in self.factors.T.tolist()]

    def _name(self, axis: int, shape: int) -> str:
        return f"{self.axes[axis].source.name}~{shape + 1}"

    @cached_property
    def _names(self) -> list[list[str]]:
        """Of each feature's shapes."""
        name = cache(self._name)
        return [[name(*shape) for shape in shapes] for shapes in self._shapes_by_feature]

    @cached_property
    def _by_sources(self) -> dict[tuple[Source, ...], list[int]]:
        """The features of each curve and pair."""
        features = defaultdict(list)
        for row, shapes in enumerate(self._shapes_by_feature):
            features[tuple([self.axes[axis].source for axis, _ in shapes])].append(row)
        return features

    @cached_property
    def _by_columns(self) -> dict[tuple[str, ...], list[int]]:
        features: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for sources, rows in self._by_sources.items():
            features[tuple(sorted({source.column for source in sources}))] += rows
        return features

    @cached_property
    def _places(self) -> Places:
        return Places(self.axes)

    @cached_property
    def _lines(self) -> Lines:
        return Lines.of(self.shapes, self.factors)

    def _products(self, numbers: Matrix, level_slots: Indices) -> Matrix:
        """(n_features, n_rows)."""
        return self._lines.products(*self._places(numbers, level_slots))
