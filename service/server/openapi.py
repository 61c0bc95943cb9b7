"""OpenAPI descriptions of the bodies and options that routes read for themselves."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import orjson
from pydantic import BaseModel

from service.formats import MEDIA_TYPES

Schema: TypeAlias = dict[str, Any]

FILE = {"type": "string", "format": "binary"}


def json_body(*shapes: Schema, examples: Mapping[str, Any]) -> Schema:
    named = {name: {"value": value} for name, value in examples.items()}
    schema = {"anyOf": list(shapes)} if len(shapes) > 1 else shapes[0]
    return {
        "required": True,
        "content": {"application/json": {"schema": schema, "examples": named}},
    }


def data_body(
    *shapes: Schema, examples: Mapping[str, Any], csv: str, files: Sequence[str] = ("file",)
) -> Schema:
    """A request body of rows, in any format."""
    body = json_body(*shapes, examples=examples)
    form = {"type": "object", "properties": dict.fromkeys(files, FILE), "required": ["file"]}
    body["content"] |= {
        kind: {"schema": FILE} for kind in MEDIA_TYPES if kind not in body["content"]
    }
    body["content"]["text/csv"] = {"schema": {"type": "string"}, "example": csv}
    body["content"]["multipart/form-data"] = {"schema": form}
    return body


def object_of(*models: type[BaseModel], **more: Schema) -> Schema:
    """The schema of one object that has the fields of all these models."""
    schemas = [model.model_json_schema() for model in models]
    fields = {
        k: _default_in_words(_inline(v, s.get("$defs", {})))
        for s in schemas
        for k, v in s["properties"].items()
    }
    required = [name for schema in schemas for name in schema.get("required", [])]
    title = models[0].__name__
    return {"title": title, "type": "object", "properties": fields | more, "required": required}


def parameters(
    path: str, options: type[BaseModel] | None, headers: Mapping[str, str]
) -> list[Schema]:
    in_path = {
        "model": {"type": "string", "examples": ["default"]},
        "version": {"type": "integer", "minimum": 1, "examples": [1]},
    }
    fields = object_of(options)["properties"] if options else {}
    return (
        [
            {"name": name, "in": "path", "required": True, "schema": schema}
            for name, schema in in_path.items()
            if f"{{{name}}}" in path
        ]
        + [
            {
                "name": name,
                "in": "query",
                "description": field["description"],
                "schema": _flat(field),
            }
            for name, field in fields.items()
        ]
        + [
            {"name": name, "in": "header", "description": text, "schema": {"type": "string"}}
            for name, text in headers.items()
        ]
    )


def _flat(field: Schema) -> Schema:
    """A field as a query can say it: with no null, and a map as a list of `key:value`."""
    pairs = {"type": "array", "items": {"type": "string"}}
    sides = [side for side in field.get("anyOf", [field]) if side.get("type") != "null"]
    if any(side.get("type") == "object" for side in sides):
        return pairs
    side = sides[0] if len(sides) == 1 else {"anyOf": sides}
    return {key: value for key, value in side.items() if key != "description"}


def _default_in_words(field: Schema) -> Schema:
    """Generated clients send every `default`, which would contradict the options they are given."""
    if (default := field.pop("default", None)) not in (None, [], {}):
        text = default if isinstance(default, str) else orjson.dumps(default).decode()
        field["description"] = f"{field.get('description', '')} Default: `{text}`.".lstrip()
    return field


def _inline(node: Any, definitions: Schema) -> Any:
    if isinstance(node, list):
        return [_inline(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _inline(definitions[node["$ref"].rpartition("/")[2]], definitions)
    return {key: _inline(value, definitions) for key, value in node.items()}
