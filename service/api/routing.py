"""Routes that read their own body and write their own reply, and still have full OpenAPI pages.

FastAPI's usual handling costs ten times the arithmetic of a prediction, and takes only JSON.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

from fastapi import APIRouter, Depends, Request
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.types import Receive, Scope, Send

from model_core.errors import InvalidData
from service.api.errors import RESPONSES
from service.api.exchange import Exchange, Reply
from service.api.options import unknown_option
from service.api.scheduler import Call, Work
from service.formats import MEDIA_TYPES
from service.jobs import Spool

Schema: TypeAlias = dict[str, Any]
Endpoint: TypeAlias = Callable[[Exchange], Awaitable[Reply]]
Handler = TypeVar("Handler", bound=Callable[..., Any])

FILE = {"type": "string", "format": "binary"}
MAX_OPTIONS_BYTES = 4096  # of a body that holds no data


class DirectRoute(APIRoute):
    work_at_once: Work[Reply] | None = None

    def __init__(self, path: str, endpoint: Endpoint, **description: Any) -> None:
        super().__init__(path, endpoint, **description)

        async def app(scope: Scope, receive: Receive, send: Send) -> None:
            exchange = scope["exchange"]
            await exchange.answer(await endpoint(exchange))

        self.app = app


class Router(APIRouter):
    def __init__(self, tag: str) -> None:
        super().__init__(
            tags=[tag],
            responses=RESPONSES,
            dependencies=[Depends(_refuse_unknown_options)],
            generate_unique_id_function=lambda route: route.name,
        )

    def direct(
        self,
        method: str,
        path: str,
        *,
        reply: Any,
        options: type[BaseModel] | None = None,
        body: Schema | None = None,
        also: Sequence[bytes] = (),
        status: int = 200,
        responses: Mapping[int | str, Schema] = {},
    ) -> Callable[[Handler], Handler]:
        """Add an `Endpoint`. `reply` is the model of its JSON, and `also` its other formats."""
        other_formats = {kind.decode().partition(";")[0]: {"schema": FILE} for kind in also}
        extra: Schema = {"parameters": _parameters(path, options)}

        def add(endpoint: Handler) -> Handler:
            self.add_api_route(
                path,
                endpoint,
                methods=[method],
                status_code=status,
                response_model=reply,
                responses={status: {"content": other_formats}, **responses},
                openapi_extra=extra | ({"requestBody": body} if body else {}),
                route_class_override=DirectRoute,
            )
            return endpoint

        return add

    def work(
        self, method: str, path: str, *, at_once: bool = False, **description: Any
    ) -> Callable[[Handler], Handler]:
        """Add a `Work` function, which the scheduler runs wherever suits each request.

        With `at_once`, the gateway may run it as soon as a short request has been read.
        """

        def add(work: Handler) -> Handler:
            self.direct(method, path, **description)(_scheduled(work))
            route = self.routes[-1]
            assert isinstance(route, DirectRoute)
            route.work_at_once = work if at_once else None
            return work

        return add


def call_of(exchange: Exchange, max_bytes: int) -> Call:
    scope = exchange.scope
    return Call(scope["query_string"], exchange.fields, scope.get("path_params", {}), max_bytes)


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
        k: _inline(v, s.get("$defs", {})) for s in schemas for k, v in s["properties"].items()
    }
    required = [name for schema in schemas for name in schema.get("required", [])]
    title = models[0].__name__
    return {"title": title, "type": "object", "properties": fields | more, "required": required}


def _scheduled(work: Work[Reply]) -> Endpoint:
    async def endpoint(exchange: Exchange) -> Reply:
        services = exchange.services
        call = call_of(exchange, services.settings.max_predict_bytes)
        body = await exchange.read(call.max_bytes)
        try:
            return await services.scheduler.run(work, body, call)
        finally:
            if isinstance(body, Spool):
                body.close()

    endpoint.__name__, endpoint.__doc__ = work.__name__, work.__doc__
    return endpoint


async def _refuse_unknown_options(request: Request) -> None:
    known = [field.alias for field in request.scope["route"].dependant.query_params]
    for name in request.query_params:
        if name not in known:
            raise unknown_option(name, known)
    # As if {"version": 2} made a rollback or a deletion about that version alone.
    if request.method != "GET":
        upload = await request.scope["exchange"].read(MAX_OPTIONS_BYTES)
        if upload.body.strip() not in (b"", b"{}", b"null"):
            raise InvalidData(
                "This route takes no body: its address says what it acts on. See /docs.",
                "unknown_option",
            )


def _parameters(path: str, options: type[BaseModel] | None) -> list[Schema]:
    in_path = {
        "model": {"type": "string", "default": "default"},
        "version": {"type": "integer", "minimum": 1, "default": 1},
    }
    fields = object_of(options)["properties"] if options else {}
    return [
        {"name": name, "in": "path", "required": True, "schema": schema}
        for name, schema in in_path.items()
        if f"{{{name}}}" in path
    ] + [
        {"name": name, "in": "query", "description": field["description"], "schema": _flat(field)}
        for name, field in fields.items()
    ]


def _flat(field: Schema) -> Schema:
    """A field as a query can say it: with no null, and a map as a list of `key:value`."""
    pairs = {"type": "array", "items": {"type": "string"}}
    sides = [side for side in field.get("anyOf", [field]) if side.get("type") != "null"]
    if any(side.get("type") == "object" for side in sides):
        return pairs
    default = {} if field.get("default") in (None, []) else {"default": field["default"]}
    return (sides[0] if len(sides) == 1 else {"anyOf": sides}) | default


def _inline(node: Any, definitions: Schema) -> Any:
    if isinstance(node, list):
        return [_inline(item, definitions) for item in node]
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return _inline(definitions[node["$ref"].rpartition("/")[2]], definitions)
    return {key: _inline(value, definitions) for key, value in node.items()}
