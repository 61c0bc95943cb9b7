"""The language in which an encoder restates its arithmetic for export: ONNX's standard operators.

Nodes are plain records here, so the encoders need no ONNX library.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from model_core.arrays import Vector
from model_core.errors import InvalidData, quote_some
from model_core.features.sources import Source
from model_core.table import Schema

Value: TypeAlias = str  # the name of a tensor
_OWN = "softmax-service/"  # which no column's name is likely to start with


class Node(NamedTuple):
    operator: str
    inputs: list[Value]
    output: Value
    attributes: dict[str, Any]


@dataclass
class Graph:
    schema: Schema
    # By category, what other spellings of a level mean; "" is a gap.
    spellings: Mapping[str, Mapping[str, str]]
    first_input: Value
    numbers: Value = ""  # as `Table.numbers`
    nodes: list[Node] = field(default_factory=list)
    constants: dict[Value, NDArray[Any]] = field(default_factory=dict)

    def op(self, operator: str, *inputs: Value | NDArray[Any] | float, **attributes: Any) -> Value:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self.nodes.append(Node(operator, names, output := f"{_OWN}{len(self.nodes)}", attributes))
        return output

    def fold(self, operator: str, values: Iterable[Value]) -> Value:
        return reduce(lambda first, second: self.op(operator, first, second), values)

    def for_each_row(self, values: Vector) -> Value:
        """[n, len(values)]."""
        n_rows = self.op("Shape", self.first_input, end=1)
        return self.op("Expand", values, self.op("Concat", n_rows, np.array([1]), axis=0))

    def number(self, source: Source) -> Value:
        """[n, 1], with NaN for a gap."""
        span = self.schema.spans[source.column]
        return self.op("Slice", self.numbers, *np.array([[span.start], [span.stop], [1]]))

    def slots(self, source: Source, of_level: Mapping[str, int], *, other: int, gap: int) -> Value:
        """[n] integers for a category."""
        known = {**of_level, "": gap}
        spellings = self.spellings.get(source.column, {})
        known |= {text: known[level] for text, level in spellings.items() if level in known}
        slots = self.op(
            "ai.onnx.ml.LabelEncoder",
            source.column,
            keys_strings=list(known),
            values_int64s=list(known.values()),
            default_int64=other,
        )
        return self.op("Reshape", slots, np.array([-1]))

    def _constant(self, value: NDArray[Any] | float) -> Value:
        array = np.asarray(value)
        name = f"{_OWN}constant{len(self.constants)}"
        self.constants[name] = array.astype(np.int64 if array.dtype.kind in "iu" else np.float64)
        return name


def not_exportable(columns: list[str]) -> InvalidData:
    return InvalidData(
        f"Column {quote_some(columns, len(columns))} cannot be exported: ONNX gets only numbers, "
        "categories and vectors. Train with `ignore` for it, or score with service.offline.",
        "not_exportable",
        columns,
    )
