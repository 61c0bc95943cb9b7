"""A model as an ONNX file. Each encoder gives its own logits, and this adds them up."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from model_core.arrays import Matrix
from model_core.errors import InvalidData, quote
from model_core.features import Encoders
from model_core.features.graph import Graph, Node, Value, not_exportable
from model_core.table import Schema

MATRIX, OUTPUT = "X", "probabilities"
OPERATOR_SETS, FILE_VERSION = {"": 17, "ai.onnx.ml": 3}, 8  # those of ONNX Runtime 1.13
_ELEMENTS = {
    "number": TensorProto.DOUBLE,
    "vector": TensorProto.DOUBLE,
    "category": TensorProto.STRING,
}


def to_onnx(
    schema: Schema,
    encoders: Encoders,
    weights: Matrix,
    *,
    positions: Sequence[str] = (),
    spellings: Mapping[str, Mapping[str, str]] = {},
    gaps: Mapping[str, Sequence[float]] = {},
    metadata: Mapping[str, str] = {},
) -> bytes:
    """`positions` are the columns of a bare matrix, if the model takes only some of them.

    By column, `spellings` are other ways to write its levels, and `gaps` numbers that mean a gap.
    """
    if others := [column.name for column in schema.columns if column.type not in _ELEMENTS]:
        raise not_exportable(others)
    is_matrix = not schema.named and len(schema.spans) == len(schema.columns)
    graph = Graph(schema, spellings, MATRIX if is_matrix else schema.columns[0].name)
    inputs = _matrix(graph, schema, positions) if is_matrix else _columns(graph, schema)
    _blank(graph, gaps)
    parts = [encoder.export(graph, weights[at]) for encoder, at in encoders.parts if encoder.width]
    logits = graph.fold("Add", [graph.for_each_row(weights[0] * encoders.intercept), *parts])

    nodes = map(_node, [*graph.nodes, Node("Softmax", [logits], OUTPUT, {"axis": 1})])
    output = _tensor(OUTPUT, TensorProto.DOUBLE, weights.shape[1])
    constants = [numpy_helper.from_array(array, name) for name, array in graph.constants.items()]
    model = helper.make_model(
        helper.make_graph(list(nodes), "softmax", inputs, [output], constants),
        producer_name="softmax-service",
        ir_version=FILE_VERSION,
        opset_imports=[helper.make_opsetid(*pair) for pair in OPERATOR_SETS.items()],
    )
    helper.set_model_props(model, dict(metadata))
    file: bytes = model.SerializeToString()
    return file


def _matrix(graph: Graph, schema: Schema, positions: Sequence[str]) -> list[ValueInfoProto]:
    places = {name: at for at, name in enumerate(positions or schema.spans)}
    taken = np.array([places[name] for name in schema.spans], int)
    is_whole = np.array_equal(taken, np.arange(len(places)))
    graph.numbers = MATRIX if is_whole else graph.op("Gather", MATRIX, taken, axis=1)
    return [_tensor(MATRIX, TensorProto.DOUBLE, len(places))]


def _columns(graph: Graph, schema: Schema) -> list[ValueInfoProto]:
    if any(column.name == OUTPUT for column in schema.columns):
        message = f"Column {quote(OUTPUT)} has the name of the output. Rename it, and train again."
        raise InvalidData(message, "not_exportable", [OUTPUT])
    if schema.spans:
        graph.numbers = graph.op("Concat", *schema.spans, axis=1)
    return [_tensor(c.name, _ELEMENTS[c.type], c.width) for c in schema.columns]


def _blank(graph: Graph, gaps: Mapping[str, Sequence[float]]) -> None:
    for values in zip_longest(*gaps.values(), fillvalue=np.nan):
        marks = np.full(graph.schema.n_numbers, np.nan)
        for column, value in zip(gaps, values, strict=True):
            marks[graph.schema.spans[column]] = value
        is_gap = graph.op("Equal", graph.numbers, marks)
        graph.numbers = graph.op("Where", is_gap, np.nan, graph.numbers)


def _tensor(name: Value, element: int, width: int) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, element, ["n", width])


def _node(node: Node) -> NodeProto:
    domain, _, operator = node.operator.rpartition(".")
    return helper.make_node(operator, node.inputs, [node.output], domain=domain, **node.attributes)
