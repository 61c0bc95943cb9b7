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
from model_core.options import unknown_option
from service.jobs import Spool
from service.server.errors import RESPONSES
from service.server.exchange import Exchange, Reply
from service.server.openapi import FILE, Schema, parameters
from service.server.scheduler import Work

Endpoint: TypeAlias = Callable[[Exchange], Awaitable[Reply]]
Handler = TypeVar("Handler", bound=Callable[..., Any])

MAX_OPTIONS_BYTES = 4096  # of a body that holds no data


class DirectRoute(APIRoute):
    work: Work[Reply] | None = None
    at_once = False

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
        headers: Mapping[str, str] = {},
        also: Sequence[bytes] = (),
        status: int = 200,
        responses: Mapping[int | str, Schema] = {},
    ) -> Callable[[Handler], Handler]:
        """Add an `Endpoint`. `reply` is the model of its JSON, and `also` its other formats."""
        other_formats = {kind.decode().partition(";")[0]: {"schema": FILE} for kind in also}
        extra: Schema = {"parameters": parameters(path, options, headers)}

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

        With `at_once`, a short request may take the quick path.
        """

        def add(work: Handler) -> Handler:
            self.direct(method, path, **description)(_scheduled(work))
            route = self.routes[-1]
            assert isinstance(route, DirectRoute)
            route.work, route.at_once = work, at_once
            return work

        return add


async def run_on_body(work: Work[Reply], exchange: Exchange, max_bytes: int) -> Reply:
    body, call = await exchange.read(max_bytes), exchange.call(max_bytes)
    try:
        return await exchange.services.scheduler.run(work, body, call, exchange.while_connected)
    finally:
        if isinstance(body, Spool):
            body.close()


def _scheduled(work: Work[Reply]) -> Endpoint:
    async def endpoint(exchange: Exchange) -> Reply:
        return await run_on_body(work, exchange, exchange.services.settings.max_predict_bytes)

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
