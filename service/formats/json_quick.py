"""A quick way to load `X` or a tensor, with no Python object for each number.

It gives the values that the schema would give, or it declines. It never refuses.
"""

from typing import Any

import numpy as np
import simdjson
from pydantic_core import from_json, to_json

from model_core.arrays import Vector
from service.formats.raw import count_byte

DECLINED = (ValueError, TypeError, RuntimeError)
FLOAT_TYPES = ("FP16", "FP32", "FP64")


def load(body: bytes) -> dict[str, Any] | None:
    """The document, with each `X` as an array; or None."""
    if body.startswith(b'{"rows"') or b'"X"' not in body:
        return None
    try:
        document, n_arrays = _load_object(simdjson.Parser().parse(body), depth=1)
    except DECLINED:
        return None
    # simdjson flattens nested rows without a word. Any array not yet counted has a bracket.
    return document if count_byte(body, b"[") == n_arrays else None


def split_tensor(body: bytes) -> tuple[bytes, Vector] | None:
    """An inference request without the flat floats of its one input, and those; or None."""
    if b"\\" in body:  # an escape may hide a bracket from the count
        return None
    try:
        root: Any = simdjson.Parser().parse(body)
        (tensor,) = root["inputs"]
        rest, fields = _without(root, "inputs", depth=1), _without(tensor, "data", depth=3)
        if fields.get("datatype") not in FLOAT_TYPES:
            return None
        values = np.frombuffer(tensor["data"].as_buffer(of_type="d"))
    except (*DECLINED, KeyError, AttributeError):
        return None
    text = to_json(rest | {"inputs": [fields | {"data": []}]})
    return (text, values) if count_byte(body, b"[") == text.count(b"[") else None


def _without(node: simdjson.Object, skipped: str, depth: int) -> dict[str, Any]:
    return {key: to_python(node[key], depth) for key in plain_keys(node) if key != skipped}


def plain_keys(node: simdjson.Object) -> list[str]:
    """Of a repeated key simdjson takes the first, and the schema the last."""
    keys = list(node.keys())
    if len(keys) > 100 or len(set(keys)) < len(keys) or "\0" in "".join(keys):
        raise ValueError("keys that simdjson cannot look up exactly and quickly")
    return keys


def to_python(node: Any, depth: int = 1) -> Any:
    if not isinstance(node, simdjson.Array | simdjson.Object):
        return node
    # The schema's own parser, at the node's own depth, so that the same limits apply.
    text: Any = node.mini
    value = from_json(b"[" * depth + text + b"]" * depth)
    for _ in range(depth):
        (value,) = value
    return value


def _load_object(node: Any, depth: int) -> tuple[dict[str, Any], int]:
    if not isinstance(node, simdjson.Object):
        raise TypeError("not an object")
    document: dict[str, Any] = {}
    n_arrays = 0
    for key in plain_keys(node):
        value: Any = node[key]
        if key == "X" and isinstance(value, simdjson.Array):
            rows: Any = value  # a row that is no array raises TypeError, here or below
            (width,) = set(map(len, rows))
            flat = np.frombuffer(value.as_buffer(of_type="d"))
            document[key] = flat.reshape(len(value), width)
            n_arrays += 1 + len(value)
        elif key == "validation" and depth == 1 and isinstance(value, simdjson.Object):
            document[key], n_inner = _load_object(value, depth + 1)
            n_arrays += n_inner
        else:
            document[key] = to_python(value, depth)
            n_arrays += isinstance(value, simdjson.Array)
    return document, n_arrays
