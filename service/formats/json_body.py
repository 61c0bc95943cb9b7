"""JSON bodies: a matrix or records, with options beside them."""

import json
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import simdjson
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from model_core.arrays import Matrix
from model_core.errors import InvalidData, quote, quote_some
from service.errors import Unreadable
from service.formats import json_quick
from service.formats.json_shapes import MatrixData, RowsData
from service.formats.raw import Payload, RawMatrix, RawTable, in_all, no_rows, pack

Shape = TypeVar("Shape", bound=BaseModel)

MATRIX_KEYS = frozenset(MatrixData.model_fields)
DATA_KEYS = MATRIX_KEYS | {"rows", "validation"}


def read(body: bytes) -> Payload:
    return to_payload(json_quick.load(body) or load(body))


def read_options(body: bytes) -> dict[str, Any]:
    """The options alone, without building the data's Python objects where that can be avoided."""
    try:
        document: Any = simdjson.Parser().parse(body)
        if not isinstance(document, simdjson.Object):
            return {}
        keys = json_quick.plain_keys(document)
        if "X" not in keys and "rows" not in keys:  # then its keys are no options either
            raise _no_data(list(keys))
        return {key: json_quick.to_python(document[key]) for key in keys if key not in DATA_KEYS}
    except json_quick.DECLINED:
        document = load(body)
        return _options(document) if isinstance(document, dict) else {}


def load(body: bytes) -> Any:
    """Python's dialect of JSON, in which NaN is a value. The parser bounds nesting at 200."""
    try:
        return from_json(body if body.startswith(b'{"') else as_text(body))
    except ValueError as error:
        raise Unreadable(f"The body is not valid JSON: {error}.", "invalid_json") from None


def as_text(body: bytes) -> str:
    return body.decode(json.detect_encoding(body))


def to_payload(document: Any) -> Payload:
    data = _data(document)
    if isinstance(document, list) or len(document) == 1:
        return Payload(data)
    if (validation := document.get("validation")) is not None:
        try:
            held_out, validation = validation, _data(validation)
        except InvalidData as error:
            raise InvalidData(f"In validation: {error}", error.code, error.details) from None
        if isinstance(held_out, dict) and (extra := held_out.keys() - MATRIX_KEYS - {"rows"}):
            raise InvalidData(
                f"validation holds data only. Move {quote_some(sorted(extra), len(extra))} "
                "out of it.",
                "invalid_body",
            )
    return Payload(data, validation, _options(document))


def _options(document: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in document.items() if key not in DATA_KEYS}


def _data(document: Any) -> RawTable | RawMatrix:
    if isinstance(document, list):
        document = {"rows": document}
    if not isinstance(document, dict) or ("X" not in document and "rows" not in document):
        raise _no_data(list(document) if isinstance(document, dict) else [])
    if "rows" not in document:
        return _matrix(document)
    if not MATRIX_KEYS.isdisjoint(document):
        raise InvalidData(
            f'"rows" cannot go with "{min(MATRIX_KEYS & document.keys())}". Send either a matrix, '
            "or rows whose label and weight are fields, named by the options target and weight.",
            "invalid_body",
        )
    rows = document["rows"]
    # Plain rows skip the schema, which would copy them.
    if not (isinstance(rows, list) and set(map(type, rows)) == {dict}):
        rows = _validate(RowsData, document).rows
    return RawTable.of_records(rows, {"format": "json"})


def _no_data(keys: list[str]) -> InvalidData:
    found = f" It has {quote_some(keys, len(keys))}." if keys else ""
    return InvalidData(
        'The body needs "X", as in {"X": [[1, 2]]}, or "rows", as in {"rows": [{"age": 31}]}.'
        f'{found} From pandas, send to_json(orient="records"). One line of JSON Lines needs '
        "Content-Type: application/x-ndjson.",
        "invalid_body",
    )


def _matrix(document: dict[str, Any]) -> RawMatrix:
    matrix = document["X"]
    if not isinstance(matrix, np.ndarray):
        data = _validate(MatrixData, document)
        matrix = _stack(data.X)
    elif len(MATRIX_KEYS.intersection(document)) == 1:
        return RawMatrix(matrix, source={"format": "json"})
    else:
        data = _validate(MatrixData, document | {"X": []})
    y, weights = (None if cells is None else pack(cells) for cells in (data.y, data.sample_weight))
    return RawMatrix(matrix, y, data.feature_names, weights, {"format": "json"})


def _stack(rows: list[list[float | None]]) -> Matrix:
    if not rows:
        raise no_rows()
    for number, row in enumerate(rows, 1):
        if len(row) != len(rows[0]):
            raise InvalidData(
                f"Row {number} of X has {len(row):,} values, but row 1 has {len(rows[0]):,}. "
                "Give every row the same length, with null for a missing value.",
                "wrong_feature_count",
            )
    return np.array(rows, dtype=np.float64)


def _validate(shape: type[Shape], document: dict[str, Any]) -> Shape:
    try:
        validated: Shape = shape.__pydantic_validator__.validate_python(document)
    except ValidationError as error:
        fault = error.errors(include_url=False)[0]
    else:
        return validated
    key, *indices = fault["loc"]
    place = [index + 1 for index in indices if isinstance(index, int)]
    value = quote(fault["input"])
    if key == "X" and len(place) == 2:
        raise _not_numbers(document["X"], f"Row {place[0]}, column {place[1]} of X: {value}")
    expected = {
        "X": "a list of rows, each a list of numbers: send a single row as [[…]]",
        "y": "a list of strings, integers or booleans",
        "feature_names": "a list of strings",
        "sample_weight": "a list of numbers",
        "rows": 'a list of objects, such as [{"age": 31}]; lists of numbers go in "X"',
    }[str(key)]
    where = f"Item {place[0]} of {key}" if place else key
    raise InvalidData(f"{where} is {value}, but {key} must be {expected}.", "invalid_body")


def _not_numbers(rows: list[Any], first: str) -> InvalidData:
    faults = (
        (row, column, cell)
        for row, cells in enumerate(rows, 1)
        if isinstance(cells, list)
        for column, cell in enumerate(cells, 1)
        if cell is not None and type(cell) not in (int, float)
    )
    details = [f"Row {r}, column {c}: {quote(cell)}" for r, c, cell in islice(faults, 5)]
    return InvalidData(
        f"{first} is not a number{in_all(len(details) + sum(1 for _ in faults))}. "
        'X takes numbers and null; send other values in "rows".',
        "not_a_number",
        details,
    )
