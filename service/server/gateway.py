"""What every request passes: access, routing, errors, metrics and the log, each in one place."""

import logging
from asyncio import CancelledError
from functools import lru_cache
from time import perf_counter

from fastapi import FastAPI
from fastapi.middleware.asyncexitstack import AsyncExitStackMiddleware
from starlette.types import Receive, Scope, Send

from service.formats import Upload
from service.monitoring.metrics import OTHER
from service.server.access import Access, Client
from service.server.errors import reply_to, reply_to_unparsed
from service.server.exchange import Exchange, Reply, kind_of_body
from service.server.routing import DirectRoute
from service.server.scheduler import Call, Work
from service.server.services import Services

logger = logging.getLogger(__name__)


class Gateway:
    """Takes the place of FastAPI's middleware. Exact paths skip the search through the routes."""

    def __init__(self, api: FastAPI, access: Access) -> None:
        self._access = access
        self._router = AsyncExitStackMiddleware(api.router)
        self._exact = {
            (method, route.path): route
            for route in api.routes
            if isinstance(route, DirectRoute) and not route.param_convertors
            for method in route.methods or ()
        }
        self._predictions = [
            (route, route.work_at_once)
            for route in api.routes
            if isinstance(route, DirectRoute) and route.work_at_once
        ]
        self._find_prediction = lru_cache(maxsize=1024)(self._match_prediction)

    def answer_at_once(
        self,
        services: Services,
        url: bytes,
        fields: dict[bytes, bytes],
        client: Client,
        body: bytes,
    ) -> Reply | None:
        """The reply to a POST, if it is a prediction that succeeds with no waiting.

        A prediction changes nothing, so any other outcome is left for `__call__` to reach again.
        """
        started = perf_counter()
        path, _, query = url.partition(b"?")
        if not (found := self._find_prediction(path)) or logger.isEnabledFor(logging.DEBUG):
            return None
        route, work, parameters = found
        call = Call(query, fields, parameters, services.settings.max_predict_bytes)
        try:
            self._access.check(route, fields, client)
            reply = work(Upload(body, *kind_of_body(fields)), call, services.scheduler.on_loop)
        except Exception:
            return None
        services.metrics.count_request(route, reply.status, perf_counter() - started, reply)
        return reply

    def refuse_unparsed(self, services: Services) -> Reply:
        reply, code = reply_to_unparsed()
        services.metrics.count_request(OTHER, reply.status, 0, reply)
        logger.info("request", extra={"fields": {"status": reply.status, "code": code}})
        return reply

    def _match_prediction(self, path: bytes) -> tuple[str, Work[Reply], dict[str, str]] | None:
        for route, work in self._predictions:
            if b"%" not in path and (found := route.path_regex.fullmatch(path.decode("latin-1"))):
                return route.path, work, found.groupdict()
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._router(scope, receive, send)
            return
        started = perf_counter()
        exchange = scope["exchange"] = Exchange(scope, receive, send)
        route = scope["route"] = self._exact.get((scope["method"], exchange.path))
        code = fault = None
        try:
            self._access.check(exchange.path, exchange.fields, scope.get("client"))
            await (route.app if route else self._router)(scope, receive, exchange.send)
        except (Exception, CancelledError) as error:
            reply, code = reply_to(error, exchange)
            fault = error if reply.status == 500 else None
            if not exchange.status:
                await exchange.answer(reply)
        finally:
            del scope["exchange"]  # a cycle would keep the reply until the next collection
        seconds = perf_counter() - started
        # The route's pattern, and never the path, which is the caller's to make up.
        pattern = getattr(scope["route"], "path", OTHER)
        exchange.services.metrics.count_request(pattern, exchange.status, seconds, exchange.reply)
        level = _level(exchange)
        if logger.isEnabledFor(level):
            fields = _describe(exchange, pattern, seconds) | {"code": code}
            logger.log(level, "request", exc_info=fault, extra={"fields": fields})


def _level(exchange: Exchange) -> int:
    """Refusals and changes are worth a line. Reads and predictions are left to the metrics."""
    if exchange.status >= 400:
        return logging.ERROR if exchange.status >= 500 else logging.INFO
    may_change = exchange.path.startswith(("/train", "/models", "/jobs"))
    return logging.INFO if may_change and exchange.method not in ("GET", "HEAD") else logging.DEBUG


def _describe(exchange: Exchange, pattern: str, seconds: float) -> dict[str, object]:
    fields: dict[str, object] = {
        "request_id": exchange.id.decode(),
        "method": exchange.method,
        "route": pattern,
        "status": exchange.status,
        "ms": round(1000 * seconds, 2),
    }
    if exchange.status < 400:  # only then are these known to be names, and not any text
        fields |= exchange.path_params
    if exchange.reply and exchange.reply.model:
        fields |= {"model": exchange.reply.model, "version": exchange.reply.version}
    return fields
