"""Open Inference Protocol tensors, as JSON or in Triton's binary form, to raw data and back."""

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    TypeAdapter,
    ValidationError,
)

from model_core.errors import InvalidData, quote
from service.columns import Layout
from service.errors import Unreadable
from service.formats import RawMatrix, RawTable, json_quick
from service.formats.raw import no_rows, pack, require_distinct

Datatype: TypeAlias = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip
Parameters: TypeAlias = dict[str, Any] | None

HEADER = b"inference-header-content-length"
DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype("?"),
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
_LONG_JSON = 2000  # bytes; for fewer, the schema alone is the quicker
_LENGTH = struct.Struct("<I")
_ELEMENTS: dict[str, TypeAdapter[Any]] = {
    "B": TypeAdapter(Annotated[list[StrictStr | None], Field(fail_fast=True)]),
    "b": TypeAdapter(Annotated[list[StrictBool | None], Field(fail_fast=True)]),
    "f": TypeAdapter(Annotated[list[StrictFloat | None], Field(fail_fast=True)]),
    "i": TypeAdapter(Annotated[list[StrictInt | None], Field(fail_fast=True)]),
}


class Tensor(BaseModel):
    name: str
    shape: list[Annotated[int, Field(ge=0, lt=2**31)]] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: Parameters = None
    data: list[Any] | None = Field(None, description="Row by row, flat or nested.")


class WantedOutput(BaseModel):
    name: Literal["predict", "predict_proba", "classes"]
    parameters: Parameters = None


class InferenceRequest(BaseModel):
    id: str | None = None
    parameters: Parameters = None
    inputs: list[Tensor] = Field(min_length=1, fail_fast=True)
    outputs: Annotated[list[WantedOutput], Field(max_length=3)] | None = None


@dataclass(frozen=True)
class Output:
    name: str
    datatype: str
    values: NDArray[Any]  # of Python strings for BYTES
    binary: bool


def read_request(
    body: bytes, json_length: bytes | None
) -> tuple[InferenceRequest, dict[str, NDArray[Any]]]:
    """The request, and each input as an array of its shape."""
    if json_length is not None and not (
        json_length.isdigit() and len(json_length) < 20 and 0 < int(json_length) <= len(body)
    ):
        raise Unreadable(
            "Inference-Header-Content-Length must be the length of the JSON that starts the body.",
            "invalid_tensor",
        )
    split = int(json_length or len(body))
    text = body[:split]
    text, floats = (split > _LONG_JSON and json_quick.split_tensor(text)) or (text, None)
    try:
        request = InferenceRequest.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors(include_url=False, include_input=False)[0]
        if fault["type"] == "json_invalid":
            raise Unreadable(f"{fault['msg']}.", "invalid_json") from None
        place = ".".join(map(str, fault["loc"])) or "the body"
        raise InvalidData(f"In {place}: {fault['msg']}.", "invalid_body") from None

    require_distinct([tensor.name for tensor in request.inputs])
    arrays, rest = {}, memoryview(body)[split:]
    for tensor in request.inputs:
        size = (tensor.parameters or {}).get("binary_data_size")
        if size is None:
            flat = _from_json(tensor) if floats is None else floats
        elif isinstance(size, int) and 0 <= size <= len(rest):
            flat, rest = _from_bytes(tensor, rest[:size]), rest[size:]
        else:
            raise _fault(
                tensor, f"has binary_data_size {quote(size)}, but {len(rest):,} bytes follow"
            )
        if len(flat) != math.prod(tensor.shape):
            raise _fault(tensor, f"has {len(flat):,} values, but its shape is {tensor.shape}")
        if not len(flat):
            raise no_rows()
        arrays[tensor.name] = flat.reshape(tensor.shape)
    if len(rest):
        raise Unreadable(f"{len(rest):,} bytes of the body belong to no input.", "invalid_tensor")
    return request, arrays


def as_rows(arrays: Mapping[str, NDArray[Any]], layout: Layout) -> RawTable | RawMatrix:
    """Either one [n, d] tensor under any name, or one input for each column."""
    (name, first), *others = arrays.items()
    wide = first.ndim == 2 and first.shape[1] > 1
    if not others and (name not in layout.names or (wide and layout.only_numbers)):
        if first.dtype.kind in "iuf" and (layout.only_numbers or (wide and layout.positions)):
            return RawMatrix(first)
        if first.size == len(first) * len(layout.names):
            arrays = dict(zip(layout.names, first.reshape(len(first), -1).T, strict=True))
    for other, array in others:
        if len(array) != len(first):
            raise InvalidData(
                f"Input {quote(name)} has {len(first):,} rows, but {quote(other)} has "
                f"{len(array):,}. Give every input the same first dimension.",
                "wrong_length",
            )
    return RawTable({name: pack(_cells(array)) for name, array in arrays.items()})


def write_reply(document: dict[str, Any], outputs: list[Output]) -> tuple[bytes, int | None]:
    """The body, and the length of its JSON if binary tensors follow it."""
    described, blocks = [], []
    for output in outputs:
        flat = output.values.ravel()
        tensor: dict[str, Any] = {
            "name": output.name,
            "datatype": output.datatype,
            "shape": output.values.shape,
        }
        if not output.binary:
            tensor["data"] = flat.tolist() if output.datatype == "BYTES" else flat
        else:
            blocks.append(_join(flat.tolist()) if output.datatype == "BYTES" else flat.tobytes())
            tensor["parameters"] = {"binary_data_size": len(blocks[-1])}
        described.append(tensor)
    text = orjson.dumps(document | {"outputs": described}, option=orjson.OPT_SERIALIZE_NUMPY)
    return b"".join([text, *blocks]), len(text) if blocks else None


def _from_json(tensor: Tensor) -> NDArray[Any]:
    if (values := tensor.data) is None:
        raise _fault(tensor, "has neither data nor binary_data_size")
    if values and isinstance(values[0], list):
        if any(not isinstance(row, list) or [len(row)] != tensor.shape[1:] for row in values):
            raise _fault(tensor, f"has rows that do not fit its shape, {tensor.shape}")
        values = list(chain.from_iterable(values))
    kind = DTYPES[tensor.datatype].kind.replace("u", "i") if tensor.datatype in DTYPES else "B"
    try:
        values = _ELEMENTS[kind].validate_python(values)
    except ValidationError as error:
        fault = error.errors()[0]
        place = f"{quote(fault['input'])} as value {int(fault['loc'][0]) + 1}"
        raise _fault(tensor, f"has {place}, which is not {tensor.datatype}") from None
    # An integer may be a category's code, which a float could round.
    exact = kind == "f" or (kind == "i" and all(abs(value or 0) < 2**53 for value in values))
    return np.array(values, dtype=np.float64 if exact else object)


def _from_bytes(tensor: Tensor, block: memoryview) -> NDArray[Any]:
    try:
        if tensor.datatype != "BYTES":
            return np.frombuffer(block, DTYPES[tensor.datatype])
        texts, end = [], 0
        while end < len(block):
            start = end + _LENGTH.size
            end = start + _LENGTH.unpack_from(block, end)[0]
            texts.append(str(block[start:end], "utf-8"))
        if end == len(block):
            return np.array(texts, dtype=object)
    except (ValueError, struct.error):
        pass
    raise _fault(tensor, f"has bytes that are not whole {tensor.datatype} values (text is UTF-8)")


def _cells(array: NDArray[Any]) -> list[Any]:
    """One value for each row, or one list for each row of a vector."""
    cells: list[Any] = (array.ravel() if array.size == len(array) else array).tolist()
    return cells


def _join(texts: list[str]) -> bytes:
    framed = {text: _LENGTH.pack(len(data := text.encode())) + data for text in set(texts)}
    return b"".join(map(framed.__getitem__, texts))


def _fault(tensor: Tensor, what: str) -> InvalidData:
    return InvalidData(f"Input {quote(tensor.name)} {what}.", "invalid_tensor")
